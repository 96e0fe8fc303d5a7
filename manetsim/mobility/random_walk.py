"""Random walk with reflection (Camp, Boleng and Davies, 2002). Positions stay uniform."""

import math
from collections.abc import Iterator

from pydantic import Field

from manetsim.mobility.base import InArea, Member, Waypoint
from manetsim.units import Periods, Speeds, Uniform


class RandomWalk(InArea):
    """Take a uniform heading for a while, bouncing off the walls."""

    speed: Speeds = Field(Uniform(1.0, 5.0), description="Drawn for each step")
    interval: Periods = Field(Uniform(30.0, 30.0), description="How long a step lasts")

    def track(self, member: Member) -> Iterator[Waypoint]:
        rng = member.own()
        yield (here := (0.0, *self.anywhere(rng)))
        seconds = self.interval.draw(rng) * (1 - rng.random())  # so that nodes do not turn in step
        while True:
            speed, heading = self.speed.draw(rng), rng.uniform(0, math.tau)
            waypoints, _, _ = self.bounce(here, speed * math.cos(heading), speed * math.sin(heading), seconds)
            yield from waypoints
            here, seconds = waypoints[-1], self.interval.draw(rng)
