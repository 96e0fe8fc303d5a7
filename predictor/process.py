"""The predictor as a process in any SimPy model whose clock counts seconds."""

from collections.abc import Hashable

import simpy
from simpy.events import ProcessGenerator

from predictor.forecast import Forecast
from predictor.online import OnlinePredictor


class PredictorProcess:
    """Report links with `link_up` and `link_down`. Then read `forecast()`, or `yield` the event `updated`.

    The process never ends by itself, so run the environment with `until`.
    """

    def __init__(self, env: simpy.Environment, online: OnlinePredictor) -> None:
        self.env, self.online = env, online
        self.updated = env.event()
        """Succeeds with the forecast from all past events at the next boundary, and is then replaced."""
        self._process: simpy.Process | None = None

    def link_up(self, a: Hashable, b: Hashable) -> int:
        """Returns the bytes that the two swap in the local view."""
        self.online.observe(self.env.now, a, b, True)
        self._process = self._process or self.env.process(self._close_slices())
        return self.online.exchange(self.env.now, a, b)

    def link_down(self, a: Hashable, b: Hashable) -> None:
        self.online.observe(self.env.now, a, b, False)

    def forecast(self, node: Hashable | None = None) -> Forecast:
        self.online.advance(self.env.now)
        return self.online.forecast(node)

    def _close_slices(self) -> ProcessGenerator:
        while True:
            yield self.env.timeout(max(0.0, self.online.next_boundary_s - self.env.now))
            self.online.advance(self.env.now)
            due, self.updated = self.updated, self.env.event()
            due.succeed(self.online.overview())
