"""A likelihood at the data's full density: patches of neighbouring rows, taken as independent, that share σ².

A random subset of the rows is too sparse to show fine detail, and takes it for noise. One such subset is among the
patches all the same, so that the process is also right over long distances.
"""

import numpy as np
from scipy.linalg import blas
from scipy.spatial import KDTree

from sondage.arrays import Array, Indices
from sondage.gp.approximate.search import ROWS_FOR_A_START, Search
from sondage.gp.approximate.vecchia import DEFAULT_NEIGHBOURS, Vecchia, metric
from sondage.gp.fitting import estimate, start
from sondage.gp.kernels import diagonal
from sondage.gp.kriging import SMALLEST_RESIDUAL
from sondage.gp.likelihood import Evaluation
from sondage.gp.linalg import cholesky, orthonormalise, suitable_threads
from sondage.gp.member import Data
from sondage.gp.pairs import Triangle, Within
from sondage.gp.process import Process
from sondage.gp.replicates import Sites
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

SITES_PER_PATCH, MOST_PATCHES = 120, 32
MOST_GAPS = 6_000_000
MOST_REPLICATES = 4


def chosen_rows(process: Process, data: Data, most: int = MOST_PATCHES) -> list[Indices]:
    sites = Sites.of(data)
    patches = [np.arange(min(len(sites), SITES_PER_PATCH))]
    if len(sites) > SITES_PER_PATCH:
        U = process.warp(data.X[sites.first])
        U = U * metric(process, U)
        count = min(most, 2 * MOST_GAPS // (SITES_PER_PATCH**2 * U.shape[1]), len(sites) // SITES_PER_PATCH)
        patches += list(KDTree(U, 256, balanced_tree=False).query(U[:count], SITES_PER_PATCH)[1])
    order, sizes = np.argsort(sites.labels, kind="stable"), np.bincount(sites.labels)
    starts, copies = np.cumsum(sizes) - sizes, np.arange(MOST_REPLICATES)
    return [order[(starts[patch, None] + copies)[copies < sizes[patch, None]]] for patch in patches]


class Patch:
    def __init__(self, search: Search, data: Data, rows: slice, triangle: Triangle) -> None:
        self.rows, self.sites = rows, Sites.of(data)
        X = data.X[self.sites.first]
        self.terms = Trend.supported(search.form.spec.trend, data)(X)
        self.pairs = Within(search.form.frame(X), triangle, data.categorical)

    def residual(self, factor: Array, z: Array, nugget: Array) -> float:
        means = self.sites.means(z, nugget)
        upper = orthonormalise(blas.dtrsm(1.0, factor, np.column_stack([self.terms, means]), lower=True))[1]
        return float(upper[-1, -1] ** 2 + ((z - means[self.sites.labels]) ** 2 / nugget).sum())


class Patches:
    def __init__(self, search: Search, chosen: list[Indices]) -> None:
        self.search, self.data = search, search.data.take(np.concatenate(chosen))
        self.triangle = Triangle(len(Sites.of(search.data.take(chosen[0]))))
        ends = np.cumsum([len(rows) for rows in chosen])
        spans = [slice(end - len(rows), end) for rows, end in zip(chosen, ends, strict=True)]
        self.patches = [Patch(search, self.data.take(rows), rows, self.triangle) for rows in spans]
        self.freedom = len(self.data) - search.restricted * sum(patch.terms.shape[1] for patch in self.patches)

    @suitable_threads(SITES_PER_PATCH)
    def __call__(self, theta: Array) -> Evaluation:
        search, data, triangle, process = self.search, self.data, self.triangle, self.search.process(theta)
        z, nugget, warped = process.link.latent(data.y), process.nuggets(data), len(process.warp_theta) > 0
        factorised, residual = [], 0.0
        for patch in self.patches:
            U, pull_warp = process.input_warp(process.warp_theta, patch.pairs.X)
            pairs = Within(U, triangle, data.categorical) if warped else patch.pairs
            K, pull = process.kernel(process.kernel_theta, pairs)
            own, pull_own = diagonal(process.kernel, process.kernel_theta, U, data.categorical)
            own = own + patch.sites.nuggets(nugget[patch.rows])
            factor, _ = cholesky(lambda K=K, own=own: triangle.unpack(K, own))  # type: ignore[misc]
            residual += patch.residual(factor, z[patch.rows], nugget[patch.rows])
            factorised.append((factor, pull, pull_own, pull_warp))

        variance = search.given_variance(theta) or (residual + SMALLEST_RESIDUAL) / self.freedom
        value, slopes = 0.0, search.slopes(process, len(data))
        for patch, (factor, pull, pull_own, pull_warp) in zip(self.patches, factorised, strict=True):
            rows = patch.rows
            found = patch.sites.density(factor, patch.terms, z[rows], nugget[rows], search.restricted, variance)
            (by_kernel, by_point), by_own = (
                pull(triangle.pack(found.W), warped),
                pull_own(found.W.diagonal() / 2, warped),
            )
            value += found.value
            slopes.kernel += by_kernel + by_own[0]
            slopes.input_warp += pull_warp(by_point + by_own[1])[0] if warped else 0
            slopes.z[rows], slopes.log_nugget[rows] = found.alpha / variance, found.by_log_nugget
        return search.evaluation(theta, data, value, slopes, residual, variance, self.freedom)


@suitable_threads(ROWS_FOR_A_START)
def explored(spec: GP, data: Data) -> Search:
    """A search that has found the scale of the detail.

    Where rows taken at random show only noise, their length scales say nothing of which rows are near. So this looks
    at patches that are round in the inputs themselves, and may start from the rows of one small region instead.
    """
    search = Search(spec, data)
    if len(data) > ROWS_FOR_A_START and not search.is_blind:
        distances = abs(data.X - data.X[0]).max(axis=1)
        region = data.take(np.sort(np.argpartition(distances, ROWS_FOR_A_START)[:ROWS_FOR_A_START]))
        starts = search.theta, start(search.form, estimate(spec, region).process.hyperparameters)
        patches = Patches(search, chosen_rows(search.process(search.form.prior.centre), data, MOST_PATCHES // 3))
        search.theta = min(starts, key=lambda theta: patches(theta).value)
        search.run(patches, patches.freedom)
    return search


def finished(search: Search, chosen: list[Indices]) -> Vecchia:
    """Evidences can be compared between fits to the same `chosen` rows."""
    patches = Patches(search, chosen)
    process, evidence, flexibility = search.run(patches, patches.freedom)
    return Vecchia(process, search.data, evidence, flexibility, process.spec.points or DEFAULT_NEIGHBOURS)


def fitted(spec: GP, data: Data) -> Vecchia:
    search = explored(spec, data)
    return finished(search, chosen_rows(search.process(search.theta), data))
