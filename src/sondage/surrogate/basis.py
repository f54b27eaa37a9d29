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


def directions(deviations: Array, count: int) -> Array:
    """The leading principal directions, (count or fewer, k)."""
    _, strengths, found = np.linalg.svd(deviations, full_matrices=False)
    left = np.cumsum(strengths[::-1] ** 2)[::-1] / max(float(strengths @ strengths), 1e-300)
    return np.asarray(found[: min(max(int((left > LEFT_OUT).sum()), 1), count)])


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
        return replace(basis, patterns=directions(basis.standard(Y, levels), MOST_PATTERNS))

    def standard(self, Y: Array, levels: Indices) -> Array:
        return np.asarray((Y - self.centres[levels]) / np.where(self.scales > 0, self.scales, np.inf))

    @property
    def shapes(self) -> Array:
        """(r, k): the patterns in the user's units."""
        return self.patterns * self.scales

    def cut(self, count: int, Y: Array, levels: Indices) -> "Basis":
        """The leading patterns. What they miss is measured on runs that had no part in choosing them."""
        missed, repeated = self.missed(count, Y, levels), np.flatnonzero(np.bincount(levels) > 1)
        by_level = [(missed[levels == level] ** 2).mean(axis=0) for level in repeated]
        # Curves that are all alike say nothing of how much they may differ, so their size stands in.
        leftover = np.max(by_level, axis=0) if self.scales.any() else 0 * self.scales + (np.mean(Y**2) or 1.0)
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
            patterns = directions(others[~held], count) if (~held).any() and sizes.max() > 1 else standard[:0]
            missed[held] = others[held] - others[held] @ patterns.T @ patterns
        return missed * self.scales

    def state(self) -> dict[str, Any]:
        return {key: value.tolist() for key, value in vars(self).items()}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Basis":
        return Basis(**{key: np.asarray_chkfinite(value, float) for key, value in state.items()})
