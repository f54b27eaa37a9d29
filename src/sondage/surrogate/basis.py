"""A few patterns whose sums give every curve or field of a set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask

MOST_PATTERNS = 30
# Patterns are kept until all but this share of the variance is theirs.
LEFT_OUT = 1e-8
FOLDS = 5
ROUNDING = 1e-13


def directions(deviations: Array, count: int) -> tuple[Array, Array]:
    """The leading principal directions, (count or fewer, k), and the share of the variance that each leaves."""
    _, strengths, found = np.linalg.svd(deviations, full_matrices=False)
    left = np.cumsum(strengths[::-1] ** 2)[::-1] / max(float(strengths @ strengths), 1e-300)
    kept = min(max(int((left > LEFT_OUT).sum()), 1), count)
    return found[:kept], left


@dataclass(frozen=True)
class Basis:
    """Columns are standardised first, so that each is as well kept whatever its units."""

    centres: Array  # (levels, k)
    scales: Array  # (k,), 0 for a column that never varies
    patterns: Array  # (r, k), orthonormal
    leftover: Array  # (k,), the variance in the user's units that the patterns miss in a new run

    @staticmethod
    def around(Y: Array, levels: Indices, count: int) -> "Basis":
        """Rows are whole. Each of the `count` levels has its own centre, and all share the patterns."""
        centres = np.array([Y[levels == level].mean(axis=0) if level in levels else Y[0] for level in range(count)])
        deviations = Y - centres[levels]
        scales = np.sqrt((deviations**2).mean(axis=0))
        scales *= scales > ROUNDING * abs(Y).max(axis=0)
        basis = Basis(centres, scales, np.empty((0, len(scales))), 0 * scales)
        return replace(basis, patterns=directions(basis.standard(Y, levels), MOST_PATTERNS)[0])

    def standard(self, Y: Array, levels: Indices) -> Array:
        return np.asarray((Y - self.centres[levels]) / np.where(self.scales > 0, self.scales, np.inf))

    @property
    def shapes(self) -> Array:
        """(r, k): the patterns in the user's units."""
        return self.patterns * self.scales

    def cut(self, count: int, Y: Array, levels: Indices) -> "Basis":
        """The leading patterns. What they miss is measured on runs that had no part in choosing them."""
        missed, folds = self.missed(count, Y, levels), np.arange(len(self.centres))
        by_level = [(missed[levels == level] ** 2).mean(axis=0) for level in folds if (levels == level).sum() > 1]
        leftover = np.max(by_level, axis=0) if by_level else self.centres[-1] ** 2
        return replace(self, patterns=self.patterns[:count], leftover=leftover)

    def missed(self, count: int, Y: Array, levels: Indices) -> Array:
        standard, sizes = self.standard(Y, levels), np.bincount(levels)[levels]
        order = np.lexsort([standard @ self.patterns[0], levels])
        missed = np.empty_like(standard)
        for fold in range(min(FOLDS, len(Y))):
            held: Mask = np.isin(np.arange(len(Y)), order[fold::FOLDS])
            others = standard.copy()
            # A held run must not reach the others through their centre.
            for level in np.unique(levels[~held]):
                others[levels == level] -= standard[(levels == level) & ~held].mean(axis=0)
            patterns = directions(others[~held], count)[0] if (~held).any() and sizes.max() > 1 else standard[:0]
            missed[held] = others[held] - others[held] @ patterns.T @ patterns
        return missed * self.scales

    def state(self) -> dict[str, Any]:
        return {key: value.tolist() for key, value in vars(self).items()}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Basis":
        return Basis(**{key: np.asarray_chkfinite(value, float) for key, value in state.items()})
