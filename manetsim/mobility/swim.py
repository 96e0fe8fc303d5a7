"""SWIM, small world in motion (Mei and Stefa, 2009)."""

import heapq
from collections import Counter, deque
from collections.abc import Iterator
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from manetsim.mobility.base import InArea, Member, Waypoint, power_law, wait
from manetsim.units import Length, Period
from predictor.errors import InputError


class Swim(InArea):
    """Go to places that are near home, or that were crowded on the last visit."""

    cells: int = Field(14, ge=1, le=200, description="The area is cut into this many places along each side")
    homing: float = Field(0.75, gt=0, le=1, description="Weight of nearness to home against popularity (the paper's α)")
    reach: Length = Field(50.0, description="Nearness is 1 / (1 + distance / reach)²")
    trip: Period = Field(120.0, description="Every trip takes this long, so longer trips are faster")
    pause_exponent: float = Field(0.45, ge=0.01, description="Pauses have a density ∝ length^−(1 + this)")
    min_pause: Period = Field(60.0, description="Shortest pause")
    max_pause: Period = Field(14400.0, description="Longest pause")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_pause > self.max_pause:
            raise InputError("min_pause cannot exceed max_pause")
        return self

    def tracks(self, members: list[Member]) -> list[Iterator[Waypoint]]:
        crowd: Counter[int] = Counter()
        lives = [self._life(member, crowd) for member in members]
        ready = [deque([next(life)]) for life in lives]
        turns = [(0.0, node) for node in range(len(members))]

        def track(node: int) -> Iterator[Waypoint]:
            while True:
                # All nodes advance in time order, whichever of them is asked for.
                while not ready[node]:
                    due = turns[0][1]
                    ready[due].append(waypoint := next(lives[due]))
                    heapq.heapreplace(turns, (waypoint[0], due))
                yield ready[node].popleft()

        return [track(node) for node in range(len(members))]

    def _life(self, member: Member, crowd: Counter[int]) -> Iterator[Waypoint]:
        """Resumed at the time of its last waypoint, when `crowd` counts who is pausing in each cell."""
        rng = member.own()
        home = self.anywhere(rng)
        width, height = self.area[0] / self.cells, self.area[1] / self.cells
        column, row = np.divmod(np.arange(self.cells**2), self.cells)
        nearness = (1 + np.hypot((column + 0.5) * width - home[0], (row + 0.5) * height - home[1]) / self.reach) ** -2
        nearness /= nearness.sum()
        seen = np.zeros(self.cells**2)
        yield (here := (0.0, *home))
        yield (here := wait(here, rng.random() * self.trip))
        while True:
            weights = np.cumsum(self.homing * nearness + (1 - self.homing) * seen / max(seen.sum(), 1))
            cell = int(np.searchsorted(weights, rng.random() * weights[-1]))
            x, y = (int(column[cell]) + rng.random()) * width, (int(row[cell]) + rng.random()) * height
            yield (here := (here[0] + self.trip, x, y))
            seen[cell] = crowd[cell]
            crowd[cell] += 1
            yield (here := wait(here, power_law(self.pause_exponent, self.min_pause, self.max_pause, rng)))
            crowd[cell] -= 1
