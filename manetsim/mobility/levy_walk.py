"""Truncated Lévy walk (Rhee, Shin, Hong, Lee and Chong, 2008), with a drawn speed for each flight."""

import math
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from manetsim.mobility.base import InArea, Member, TravelSpeeds, Waypoint, power_law, wait
from manetsim.units import Length, Period, Uniform
from predictor.errors import InputError


class LevyWalk(InArea):
    """Many short flights and a few long ones, with heavy-tailed pauses."""

    flight_exponent: float = Field(1.0, ge=0.01, le=2, description="Flight lengths have a density ∝ length^−(1 + this)")
    min_flight: Length = Field(10.0, description="Shortest flight")
    max_flight: Length = Field(1000.0, description="Longest flight")
    pause_exponent: float = Field(1.0, ge=0.01, le=2, description="The same for pauses")
    min_pause: Period = Field(10.0, description="Shortest pause")
    max_pause: Period = Field(1000.0, description="Longest pause")
    speed: TravelSpeeds = Field(Uniform(1.0, 2.0), description="Drawn for each flight")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_flight > self.max_flight or self.min_pause > self.max_pause:
            raise InputError("min_flight and min_pause cannot exceed max_flight and max_pause")
        return self

    def track(self, member: Member) -> Iterator[Waypoint]:
        rng = member.own()
        yield (here := (0.0, *self.anywhere(rng)))
        while True:
            length = power_law(self.flight_exponent, self.min_flight, self.max_flight, rng)
            speed, heading = self.speed.draw(rng), rng.uniform(0, math.tau)
            waypoints, _, _ = self.bounce(here, speed * math.cos(heading), speed * math.sin(heading), length / speed)
            yield from waypoints
            yield (here := wait(waypoints[-1], power_law(self.pause_exponent, self.min_pause, self.max_pause, rng)))
