"""The posterior and the likelihood of a Gaussian Markov random field on a `Lattice`.

With B the rows' splines and Λ their noise, the nodes' posterior precision P = Q + BᵀΛ⁻¹B is as sparse as their prior's.
What the grid cannot resolve counts as noise in the fit, and as doubt in a prediction.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from sondage.arrays import Array, Indices, blocks
from sondage.errors import InputError
from sondage.gp.approximate.base import LEAST_SHARE, Approximate, without_own_rows
from sondage.gp.approximate.lattice import Lattice, factorised, log_determinant
from sondage.gp.approximate.progress import tracked
from sondage.gp.approximate.search import Search, log_jacobian
from sondage.gp.approximate.sizes import refuse_points
from sondage.gp.kriging import SMALLEST_RESIDUAL, fit_term
from sondage.gp.member import Data
from sondage.gp.process import Process
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP

SMOOTHNESS = {"matern52": 2.5, "matern32": 1.5, "matern12": 0.5}
# By the number of inputs: the fewest and the most nodes along each, unless `points` says otherwise.
SIDES = {1: (128, 360), 2: (24, 64), 3: (8, 11)}
FEWEST_NODES_A_SIDE = 3
SEARCH_ROWS, ROWS_PER_BLOCK = 20_000, 50_000
NUMBERS_PER_SOLVE = 500_000
MOST_STEPS = 15
# Long, since the determinant of a stiff precision carries rounding errors.
DIFFERENCE_STEP = 0.002


def refuse_unserved(spec: GP, data: Data) -> None:
    inputs = data.X.shape[1]
    unserved = {
        f"{inputs} inputs, but at most 3": inputs not in SIDES,
        "an input of categories": bool(data.categorical.any()),
        f"kernel={spec.kernel!r}, but only {', '.join(SMOOTHNESS)}": spec.kernel not in SMOOTHNESS,
        f"structure={spec.structure!r}": spec.structure not in ("joint", "isotropic"),
        f"input_warp={spec.input_warp!r}": spec.input_warp != "none",
        f"points={spec.points}, but {FEWEST_NODES_A_SIDE**inputs} or more": (spec.points or np.inf)
        < FEWEST_NODES_A_SIDE**inputs,
    }
    for what, is_asked in unserved.items():
        if is_asked:
            raise InputError(f"approximation='gmrf' cannot take {what}. Change that, or give approximation='vecchia'.")


class Field:
    """The results and the trend's terms are smoothed alike, and the trend is solved from what that leaves of each."""

    def __init__(self, process: Process, lattice: Lattice, data: Data) -> None:
        self.process, self.lattice = process, lattice
        self.lengths = np.resize(np.exp(process.kernel_theta), lattice.inputs)
        self.unresolved = lattice.unresolved(self.lengths)
        self.noise = process.nuggets(data) + self.unresolved
        Q, prior_determinant = lattice.precision(self.lengths)
        columns = np.column_stack([process.trend(data.X), process.link.latent(data.y)])
        spans, precision, gathered = list(blocks(len(data), ROWS_PER_BLOCK)), Q, 0.0
        for rows in spans:
            B = lattice.splines(process.frame(data.X[rows]))
            weighted = (B / self.noise[rows, None]).T.tocsr()
            precision, gathered = precision + weighted @ B, gathered + weighted @ columns[rows]
        self.precision = precision
        self.smoothed = self.factors.solve(gathered)
        left = self.smoothed.T @ (Q @ self.smoothed)
        for rows in spans:
            misfit = columns[rows] - lattice.splines(process.frame(data.X[rows])) @ self.smoothed
            left += misfit.T @ (misfit / self.noise[rows, None])
        self.trend_whitener = np.linalg.inv(np.linalg.cholesky(left[:-1, :-1])).T
        explained = left[-1, :-1] @ self.trend_whitener
        self.coefficients = self.trend_whitener @ explained
        self.residual = max(float(left[-1, -1] - explained @ explained), 0.0)
        self.prior_determinant = prior_determinant

    @cached_property
    def factors(self) -> Any:
        return factorised(self.precision)

    def __getstate__(self) -> dict[str, Any]:
        """SuperLU's factors cannot be pickled, so a worker process makes its own."""
        return {key: value for key, value in vars(self).items() if key != "factors"}

    def density(self, restricted: bool, variance: float | None) -> tuple[float, float, int]:
        """Minus the log density of the warped results, σ², and the degrees of freedom."""
        freedom = len(self.noise) - restricted * len(self.coefficients)
        variance = variance or (self.residual + SMALLEST_RESIDUAL) / freedom
        value = 0.5 * (log_determinant(self.factors) - self.prior_determinant + np.log(self.noise).sum())
        value -= restricted * np.log(self.trend_whitener.diagonal()).sum()
        return float(value + fit_term(self.residual, variance, freedom)), variance, freedom

    def in_blocks(self, B: Any) -> list[tuple[slice, Any]]:
        return [(rows, B[rows]) for rows in blocks(B.shape[0], min(NUMBERS_PER_SOLVE // B.shape[1], 64))]

    def through(self, B: Any) -> Array:
        return np.asarray(self.factors.solve(B.toarray().T))


@dataclass(frozen=True)
class MarkovView:
    field: Field
    places: Array
    splines: Any
    trend_doubt: Array
    unresolved: Array  # the standard deviation of what the grid does not hold
    mean: Array
    variance: Array

    def covariance(self, other: "MarkovView") -> Array:
        if len(other.mean) < len(self.mean):
            return np.ascontiguousarray(other.covariance(self).T)
        field = self.field
        K = np.exp(-cdist(self.places, other.places, "sqeuclidean") / field.lattice.step**2)
        K *= np.outer(self.unresolved, other.unresolved)
        K += self.trend_doubt @ other.trend_doubt.T
        for rows, B in field.in_blocks(self.splines):
            K[rows] += (other.splines @ field.through(B)).T
        return np.asarray(field.process.variance * K)

    def take(self, rows: Indices | slice) -> "MarkovView":
        parts = self.places, self.splines, self.trend_doubt, self.unresolved, self.mean, self.variance
        return MarkovView(self.field, *(part[rows] for part in parts))


@dataclass(frozen=True, eq=False)
class Markov(Approximate):
    side: int

    @cached_property
    def solution(self) -> Field:
        lattice = Lattice(self.side, self.data.X.shape[1], SMOOTHNESS[self.spec.kernel])
        return Field(self.process, lattice, self.data)

    def at(self, X: Array) -> MarkovView:
        field, process, U = self.solution, self.process, self.process.frame(X)
        # Beyond the grid, the field fades from its value at the edge to its prior.
        beyond = U - U.clip(*field.lattice.reach)
        kept = process.correlation(beyond, np.zeros((1, U.shape[1])))
        B = field.lattice.splines(U).multiply(kept).tocsr()
        smoothed, unresolved = B @ field.smoothed, np.sqrt(field.unresolved + np.maximum(1 - kept[:, 0] ** 2, 0))
        terms = process.trend(X) - smoothed[:, :-1]
        doubt = terms @ field.trend_whitener
        share = unresolved**2 + np.vecdot(doubt, doubt)
        for rows, part in field.in_blocks(B):
            share[rows] += part.multiply(field.through(part).T).sum(axis=1)
        mean, variance = smoothed[:, -1] + terms @ field.coefficients, process.variance * np.maximum(share, LEAST_SHARE)
        return MarkovView(field, U, B, doubt, unresolved, mean, variance)

    def left_out(self, rows: Indices) -> tuple[Array, Array]:
        data, field, scale = self.data, self.solution, self.process.variance
        views = [self.at(data.X[rows[block]]) for block in tracked("Checking the fit", blocks(len(rows), 1024))]
        mean, variance = np.hstack([[view.mean, view.variance] for view in views])
        doubt = np.maximum(variance / scale - field.unresolved, 0)
        mean, doubt = without_own_rows(data, rows, self.link.latent(data.y), field.noise, mean, doubt)
        return mean, scale * np.maximum(doubt + field.unresolved, LEAST_SHARE)

    def layout(self) -> Any:
        return self.side

    @classmethod
    def restored(cls, process: Process, data: Data, log_evidence: float, flexibility: float, layout: Any) -> Self:
        refuse_unserved(process.spec, data)
        refuse_points("gmrf", int(layout) ** data.X.shape[1], data)
        return cls(process, data, log_evidence, flexibility, int(layout))


def fitted(spec: GP, data: Data) -> Markov:
    refuse_unserved(spec, data)
    inputs = data.X.shape[1]
    side = int((spec.points or 4 * site_count(data)) ** (1 / inputs) + 1e-9)
    side = side if spec.points else int(np.clip(side, *SIDES[inputs]))
    lattice, search = Lattice(side, inputs, SMOOTHNESS[spec.kernel]), Search(spec, data)
    high, lengths = search.prior.high.copy(), slice(len(search.form.kernel.prior))
    high[lengths] = np.minimum(high[lengths], np.log(lattice.longest))
    search.prior = replace(search.prior, low=np.minimum(search.prior.low, high), high=high)
    head = data.take(slice(max(SEARCH_ROWS, 2 * len(lattice))))

    def density(theta: Array) -> tuple[float, float]:
        process = search.process(theta)
        value, variance, freedom = Field(process, lattice, head).density(
            search.restricted, search.given_variance(theta)
        )
        return value + freedom / len(head) * log_jacobian(process, head), variance

    process, evidence, flexibility = search.run(search.differenced(density, DIFFERENCE_STEP), len(head), MOST_STEPS)
    return Markov(process, data, evidence, flexibility, side)
