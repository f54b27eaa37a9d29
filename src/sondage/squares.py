"""Many small least-squares problems at once, by Levenberg–Marquardt. One call gives all their residuals and slopes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, Indices

# From (m, d) points, and the start that each came from, to (m, k) residuals. NaN marks a point that is not allowed.
Residuals = Callable[[Array, Indices], Array]
FIRST_DAMPING, MOST_DAMPING = 1e-3, 1e4


@dataclass(frozen=True)
class Solved:
    X: Array
    squares: Array  # (m,) sums of squared residuals
    slopes: Array  # (m, d, k): the residuals' derivatives


def least_squares(
    residuals: Residuals,
    starts: Array,
    steps: Array,
    bounds: tuple[Array | float, Array | float] = (-np.inf, np.inf),
    rounds: int = 12,
    settled: float = 1e-3,
) -> Solved:
    """`steps` are for finite differences; a column with step 0 stays as it is.

    A problem is done once its next step promises to remove less than the share `settled` of its sum of squares.
    """
    (low, high), free = bounds, steps.nonzero()[0]
    identity = np.eye(starts.shape[1])

    def linearised(X: Array, rows: Indices) -> tuple[Array, Array, Array]:
        inwards = np.where(X + steps > high, -steps, steps)
        points = np.concatenate([X[:, None], X[:, None] + inwards[:, None] * identity[free]], axis=1)
        values = residuals(points.reshape(-1, X.shape[1]), rows.repeat(len(free) + 1))
        values = values.reshape(*points.shape[:2], -1)
        J = np.zeros((*X.shape, values.shape[2]))
        J[:, free] = np.nan_to_num(values[:, 1:] - values[:, :1]) / inwards[:, free, None]
        squares = np.nan_to_num(np.vecdot(values[:, 0], values[:, 0]), nan=np.inf, posinf=np.inf)
        return squares, np.vecdot(J, np.nan_to_num(values[:, :1])), J

    X, rows, damping = starts.copy(), np.arange(len(starts)), np.full(len(starts), FIRST_DAMPING)
    squares, slope, J = linearised(X, rows)
    for _ in range(rounds):
        moving = ~np.where(slope[rows] > 0, X[rows] <= low, X[rows] >= high)
        H, g = J[rows] @ J[rows].mT * moving[:, None] * moving[:, :, None], slope[rows] * moving
        ridge = damping[rows] * H.diagonal(axis1=1, axis2=2).mean(axis=1) + 1e-200
        move = -np.linalg.solve(H + ridge[:, None, None] * identity, g[..., None])[..., 0]
        going = (-np.vecdot(g, move) > settled * squares[rows]) & (damping[rows] < MOST_DAMPING)
        # Heavy damping hides what a long valley has to give, so it must ease before a problem counts as done.
        going |= (damping[rows] <= FIRST_DAMPING) & (damping[rows] > 1e-7) & (abs(move).max(axis=1) > 1e-12)
        if not going.any():
            break
        rows, trial = rows[going], (X[rows] + move)[going].clip(low, high)
        found = linearised(trial, rows)
        better = found[0] < squares[rows]
        for kept, new in zip((X, squares, slope, J), (trial, *found), strict=True):
            kept[rows[better]] = new[better]
        damping[rows] = np.where(better, np.maximum(damping[rows] / 10, 1e-12), damping[rows] * 20)
    return Solved(X, squares, J)
