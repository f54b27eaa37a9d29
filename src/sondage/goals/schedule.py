"""Sharing a budget among fidelities: the first runs at each, and which may be run next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, Indices, Mask

FEWEST_FIRST_RUNS = 3
MOST_OPENING_SHARE = 0.5
# A model that trusts the cheap level only learns better from the top one, so that gets at least this share of the cost.
TOP_SHARE = 0.3
# Likewise the cheap levels, until the top has runs enough to show that they do not help.
CHEAP_SHARE = 0.35
# Sums of costs carry rounding.
SLACK = 1e-9


@dataclass(frozen=True)
class Runs:
    X: Array
    levels: Indices  # 0 is the cheapest

    @staticmethod
    def of(X: Array, level: int) -> "Runs":
        return Runs(X, np.full(len(X), level))

    def __len__(self) -> int:
        return len(self.X)

    def __add__(self, more: "Runs") -> "Runs":
        return Runs(np.vstack([self.X, more.X]), np.append(self.levels, more.levels))

    def take(self, rows: Mask | slice) -> "Runs":
        return Runs(self.X[rows], self.levels[rows])

    def at(self, level: int) -> Array:
        return np.asarray(self.X[self.levels == level])

    def counts(self, levels: int) -> Indices:
        return np.bincount(self.levels, minlength=levels)


@dataclass(frozen=True)
class Schedule:
    """Every array has one entry per level, cheapest first."""

    costs: Array
    made: Indices  # runs so far, failed and pending ones included
    left: float  # of the budget

    def after(self, levels: Indices) -> "Schedule":
        more = np.bincount(levels, minlength=len(self.costs))
        return Schedule(self.costs, self.made + more, self.left - float(self.costs @ more))

    def affords(self, cost: float) -> bool:
        return cost <= self.left + SLACK * float(self.costs.min())

    def room(self, level: int, most: int) -> int:
        """How many runs at a level can be paid for, with enough kept for the first two at the top."""
        owed = max(2 - self.made[-1], 0) * (level < len(self.costs) - 1)
        owed = min(owed, (self.left + SLACK * self.costs.min()) // self.costs[-1]) if self.left < np.inf else 0
        return int(np.clip((self.left - owed * self.costs[-1] + SLACK * self.costs.min()) / self.costs[level], 0, most))

    def opening(self, size: int) -> list[int]:
        """The first design's runs at each level, where a study of the top level alone would make `size`."""
        if len(self.costs) == 1:
            return [size]
        top = max(math.ceil(size / 4), FEWEST_FIRST_RUNS)
        counts = np.clip(top * (self.costs[-1] / self.costs) ** 0.6, top, size + 8)
        budget = self.left + self.costs @ self.made
        counts *= min(MOST_OPENING_SHARE * budget / (self.costs @ counts), 1)
        return [max(round(count), 2) for count in counts]

    def allowed(self, levels: Sequence[int], untested: bool = False) -> list[int]:
        """Those of the levels that the next run may be at. `untested`: too few top runs to judge the cheap ones by."""
        top, spent = len(self.costs) - 1, self.costs * self.made
        if top not in levels or not self.affords(self.costs[top]):
            return [level for level in levels if self.affords(self.costs[level])]
        cheap = [level for level in levels if level < top and self.affords(self.costs[level] + self.costs[top])]
        # The last run is at the top, so that it can use all that the cheap ones found.
        if cheap and not self.affords(2 * self.costs[top]):
            return cheap
        if spent[top] + 0.5 * self.costs[top] < TOP_SHARE * (spent.sum() + 0.5 * self.costs[top]):
            return [top]
        is_starved = spent[:top].sum() < CHEAP_SHARE * spent.sum() and self.made[:top].sum() < 5 * self.made[top]
        return cheap if cheap and untested and is_starved else [*cheap, top]
