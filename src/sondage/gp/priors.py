"""Hyperparameters live on unconstrained scales, each with a weak normal prior and bounds."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from sondage.arrays import Array


@dataclass(frozen=True)
class Prior:
    centre: Array  # also where a search starts
    spread: Array
    low: Array
    high: Array

    @staticmethod
    def of(count: int, centre: float = 0, spread: float = 1, low: float = 0, high: float = 0) -> "Prior":
        values = (min(max(centre, low), high), spread, low, high)
        return Prior(*(np.full(count, float(value)) for value in values))

    @staticmethod
    def join(*parts: "Prior") -> "Prior":
        return Prior(*np.hstack([[part.centre, part.spread, part.low, part.high] for part in parts]))

    def __len__(self) -> int:
        return len(self.centre)

    def penalty(self, theta: Array) -> tuple[float, Array]:
        """Minus the log density, up to a constant, and its gradient."""
        score = (theta - self.centre) / self.spread
        return 0.5 * float(score @ score), score / self.spread


def slices(*parts: Prior) -> list[slice]:
    """Where each part lies in the joined vector."""
    return [slice(*ends) for ends in pairwise(accumulate(map(len, parts), initial=0))]
