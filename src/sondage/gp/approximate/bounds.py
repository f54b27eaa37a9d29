"""What inducing points are fitted by: FITC's likelihood, or Titsias' lower bound on the exact one.

With λ each row's noise, A the weights' precision, and Q = Σe²/λ + w·w at their mean,

    value = ½[Q/σ² + ν log 2πσ² + Σ log λ + log|A|] + Σ r/2λ over the rows whose noise does not hold r.

Gradients are taken with the law of the inducing values held. At its best that changes nothing, and it lets
minibatches share them.
"""

from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array, blocks
from sondage.gp.approximate.inducing import Basis, Inducing, Rows, Weights, default_points, negligible, placed
from sondage.gp.approximate.search import Search, Slopes
from sondage.gp.kernels import diagonal
from sondage.gp.kriging import SMALLEST_RESIDUAL, fit_term
from sondage.gp.likelihood import Evaluation
from sondage.gp.linalg import times
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.process import GAPS_PER_BLOCK, PAIRS_PER_BLOCK, Hyperparameters, Process
from sondage.gp.spec import GP

SEARCH_POINTS = 400
# Rows times points, in one evaluation.
SEARCH_PAIRS = 4_000_000


def pulled(process: Process, A: Array, B: Array, W: Array, points: bool) -> tuple[Array, Array]:
    """From derivatives by the correlations of A with B to those by θ and, if asked, by A."""
    by_theta, by_point = np.zeros(len(process.kernel_theta)), np.zeros(A.shape)
    for rows in blocks(len(A), min(PAIRS_PER_BLOCK, GAPS_PER_BLOCK // A.shape[1]) // len(B)):
        pull = process.kernel(process.kernel_theta, Between(A[rows], B, process.categorical))[1]
        by_block, by_point[rows] = pull(W[rows], points)
        by_theta += by_block
    return by_theta, by_point


def evaluated(
    search: Search, theta: Array, data: Data, basis: Basis, rows: Rows, weights: Weights, count: int
) -> Evaluation:
    """`data` and its `rows` are a fair sample of the `count` rows that the `weights` were solved from."""
    process, m, scale = basis.process, len(basis), count / len(data)
    # The plain likelihood takes the trend as known.
    whitener = weights.whitener if search.restricted else weights.whitener[:m]
    freedom, w = count - (len(whitener) - m), basis.kernel_weights(weights.mean)
    error, precision, v = rows.z - rows.features @ weights.mean, 1 / rows.noise, rows.features[:, :m]
    residual = float(scale * error @ (error * precision) + w @ w)
    variance = search.given_variance(theta) or (residual + SMALLEST_RESIDUAL) / freedom
    price = 0.5 * (1 - rows.absorbs) * precision
    value = fit_term(residual, variance, freedom) - np.log(whitener.diagonal()).sum()
    value += scale * (0.5 * np.log(rows.noise).sum() + price @ rows.remainder)

    doubt, root, by_z = rows.features @ whitener.T, basis.kernel_weights(whitener), scale * error * precision / variance
    by_noise = 0.5 * precision * (scale * (1 - precision * np.vecdot(doubt, doubt)) - error * by_z)
    by_remainder = rows.absorbs * by_noise + scale * price
    by_log_nugget = rows.nugget * by_noise - scale * price * rows.remainder
    by_v = doubt @ root
    by_v *= scale * precision[:, None]
    by_v -= np.outer(by_z, w)
    by_v -= by_remainder[:, None] * v
    by_inner = 0.5 * (np.eye(m) - root.T @ root - np.outer(w, w / variance)) - by_v.T @ v
    by_inner = times(basis.whitener, times(basis.whitener, by_inner + by_inner.T, True).T.copy(), True)
    by_v -= by_remainder[:, None] * v
    by_cross = times(basis.whitener, by_v, back=True)

    warped = len(process.warp_theta) > 0
    U, pull_warp = process.input_warp(process.warp_theta, process.frame(np.vstack([data.X, basis.points])))
    U, Z = U[:-m], U[-m:]
    cross, by_row = pulled(process, U, Z, by_cross, warped)
    inner, by_point = pulled(process, Z, Z, by_inner, warped)
    own, by_own_row = diagonal(process.kernel, process.kernel_theta, U, process.categorical)[1](by_remainder, warped)
    by_warp = process.warp_theta
    if warped:
        by_point += pulled(process, Z, U, by_cross.T, True)[1]
        by_warp = pull_warp(np.vstack([by_row + by_own_row, by_point]))[0]
    slopes = Slopes(cross + 0.5 * inner + own, by_warp, by_z, by_log_nugget)
    return search.evaluation(theta, data, float(value), slopes, residual, variance, freedom)


@dataclass(frozen=True)
class Bound:
    search: Search
    data: Data
    points: Array

    def __call__(self, theta: Array) -> Evaluation:
        basis = Basis(self.search.process(theta), self.points)
        rows = basis.rows(self.data)
        return evaluated(self.search, theta, self.data, basis, rows, basis.solved(rows.sums()), len(self.data))


def search_points(search: Search) -> Array:
    """Finer than the start needs, since the search may shorten its length scales."""
    process, data = search.process(search.theta), search.data
    if process.spec.points:
        return placed(process, data, process.spec.points)
    return placed(process, data, SEARCH_POINTS, max(0.01 * negligible(process, data), 1e-12))


def leading_bound(search: Search) -> Bound:
    points = search_points(search)
    rows = max(SEARCH_PAIRS // max(len(points), SEARCH_POINTS), 2 * len(points))
    return Bound(search, search.data.take(slice(rows)), points)


def fitted(spec: GP, data: Data, known: Hyperparameters | None = None) -> Inducing:
    search = Search(spec, data, known)
    bound = leading_bound(search)
    process, *scores = search.run(bound, len(bound.data))
    # A start from few rows can miss detail, and then has too few points to find all of it.
    if len(search_points(search)) > 1.5 * len(bound.points):
        bound = leading_bound(search)
        process, *scores = search.run(bound, len(bound.data))
    return Inducing(process, data, scores[0], scores[1], default_points(process, data))
