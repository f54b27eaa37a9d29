"""Noticing columns that do not vary freely: shares of a fixed total, and others that follow from the rest."""

from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, Mask

# Shares are typed to a few digits, so their sums miss the total by up to this much of their ranges.
SLACK = 0.021
USUAL_TOTALS = (1.0, 100.0)
# Distinct blends that it takes to rule out chance, for a usual total and for any other.
FEWEST_BLENDS, FEWEST_BLENDS_OF_ANY_TOTAL = 3, 8
MOST_COLUMNS_COMBINED = 14
ROWS_SIFTED = 40
# A combination of standardised columns is taken as fixed if its std is below TIGHT, on SPARE_ROWS more than it needs.
TIGHT, SPARE_ROWS = 0.01, 4
SMALLEST_PART = 0.05


@dataclass(frozen=True)
class Blend:
    names: list[str]
    total: float

    @property
    def rule(self) -> str:
        return f"{' + '.join(map(repr, self.names))} = {self.total!r}"

    def __str__(self) -> str:
        return f"{' + '.join(self.names)} = {self.total:.12g}"


def _groups(count: int) -> Mask:
    """Every set of two columns or more; in a wide table, only sets of neighbours."""
    positions = np.arange(count)
    if count <= MOST_COLUMNS_COMBINED:
        groups = (np.arange(2**count)[:, None] >> positions) % 2 == 1
    else:
        first, last = np.triu_indices(count)
        groups = (first[:, None] <= positions) & (positions <= last[:, None])
    return np.asarray(groups[groups.sum(axis=1) > 1])


def _total(shares: Array, slack: float) -> float | None:
    sums, blends = shares.sum(axis=1), len(np.unique(shares, axis=0))
    totals = [*USUAL_TOTALS] * (blends >= FEWEST_BLENDS)
    totals += [float(f"{np.median(sums):.12g}")] * (blends >= FEWEST_BLENDS_OF_ANY_TOTAL)
    return next((total for total in totals if abs(sums - total).max() <= slack), None)


def blends(columns: dict[str, Array]) -> list[Blend]:
    """The groups of columns whose sum is the same in every row. No column is in two."""
    names = [name for name, values in columns.items() if len(values) and 0 <= values.min() < values.max()]
    if len(names) < 2:
        return []
    X, groups = np.column_stack([columns[name] for name in names]), _groups(len(names))
    # By the second widest range, or one wide column would excuse anything.
    slacks = SLACK * np.sort(groups * np.ptp(X, axis=0), axis=1)[:, -2]
    sums = groups @ X[:: max(len(X) // ROWS_SIFTED, 1)].T
    # A group that lacks a trace ingredient, or has a tiny stranger in it, also comes close, but less so.
    misses = (sums.std(axis=1) / slacks).round(4)
    order = np.lexsort([groups.sum(axis=1), misses])
    found, used = [], np.zeros(len(names), bool)
    for i in order[misses[order] <= 1]:
        if not (used & groups[i]).any() and (total := _total(X[:, groups[i]], slacks[i])):
            found.append(Blend([name for name, inside in zip(names, groups[i], strict=True) if inside], total))
            used |= groups[i]
    return found


def tied(columns: dict[str, Array]) -> list[str]:
    """The columns that take part in a linear relation which holds in every row."""
    names = [name for name, values in columns.items() if len(values) and np.ptp(values)]
    X = np.unique(np.column_stack([columns[name] for name in names]), axis=0) if names else np.empty((0, 0))
    if len(X) <= len(names) + SPARE_ROWS:
        return []
    X = (X - X.mean(axis=0)) / np.ptp(X, axis=0)
    _, spreads, directions = np.linalg.svd(X / np.linalg.norm(X, axis=0), full_matrices=False)
    parts = np.linalg.norm(directions[spreads < TIGHT], axis=0)
    return [name for name, part in zip(names, parts, strict=True) if part > SMALLEST_PART]
