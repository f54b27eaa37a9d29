"""Polynomial trends in the numeric inputs, without cross terms."""

from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array
from sondage.gp.member import Data
from sondage.gp.replicates import site_count

DEGREES = {"none": -1, "constant": 0, "linear": 1, "quadratic": 2}
# Fractions that sum to 1 are typed to a few digits, so they are collinear only that far.
COLLINEAR = 1e-3
SPARE_SITES = 2


def monomials(X: Array, degree: int) -> Array:
    if degree < 1:
        return np.ones((len(X), degree + 1))
    return np.hstack([np.ones((len(X), 1)), *((2 * X - 1) ** power for power in range(1, degree + 1))])


@dataclass(frozen=True)
class Trend:
    degree: int
    combinations: Array  # (monomials, terms): those that the data can tell apart

    @staticmethod
    def supported(name: str, data: Data) -> "Trend":
        """The named trend, or the highest lower one that leaves some sites over to learn the rest from."""
        for degree in range(DEGREES[name], 0, -1):
            columns = monomials(data.X, degree)
            used = np.append(True, np.tile(~data.categorical, degree))
            _, strengths, directions = np.linalg.svd(columns * used, full_matrices=False)
            kept = strengths > COLLINEAR * strengths[0]
            if kept.sum() + SPARE_SITES <= site_count(data):
                return Trend(degree, directions[kept].T * used[:, None] * np.sqrt(len(data)) / strengths[kept])
        degree = min(DEGREES[name], 0)
        return Trend(degree, np.eye(degree + 1))

    def __call__(self, X: Array) -> Array:
        return monomials(X, self.degree) @ self.combinations

    def pull(self, X: Array, by_term: Array) -> Array:
        """From derivatives by the terms, (m, terms), to derivatives by the inputs, (m, d)."""
        by_monomial, d = by_term @ self.combinations.T, X.shape[1]
        total = np.zeros_like(X)
        for power in range(1, self.degree + 1):
            total += 2 * power * (2 * X - 1) ** (power - 1) * by_monomial[:, 1 + (power - 1) * d : 1 + power * d]
        return total
