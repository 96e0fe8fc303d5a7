"""A sample of the forecasts of a run, small enough to store for the report's player."""

import math
from typing import Any

from predictor import OnlinePredictor

FORECASTS = 300
LINKS = 150


class ForecastLog:
    def __init__(self, span_s: float) -> None:
        self.entries: list[dict[str, Any]] = []
        self._spacing_s, self._due_s = span_s / FORECASTS, -math.inf

    def add(self, online: OnlinePredictor) -> None:
        """Keep the likeliest links of the forecast just made, unless the last one kept is too recent."""
        if online.slice_s is None or online.time_s < self._due_s:
            return
        self._due_s = online.time_s + self._spacing_s
        links = [[a, b, round(chance, 2)] for a, b, chance, _ in online.overview().links(0.2, most=LINKS)]
        self.entries.append({"time_s": online.time_s, "slice_s": online.slice_s, "links": links})
