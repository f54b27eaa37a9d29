"""What all approximate members share, and how one learns from a few more rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sondage.arrays import Array, Indices
from sondage.gp.differences import differenced
from sondage.gp.kriging import Kriging
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor
from sondage.gp.links import Link, latent_noise
from sondage.gp.member import Data, View
from sondage.gp.process import Process
from sondage.gp.spec import GP

MOST_EXACT_UPDATES = 1000
LEAST_SHARE = 0.01 * SMALLEST_NUGGET


@dataclass(frozen=True, eq=False)
class Approximate(ABC):
    """It is also its own estimate: nothing is solved until `posterior` or a prediction asks."""

    process: Process
    data: Data
    log_evidence: float
    flexibility: float

    @property
    @abstractmethod
    def solution(self) -> Any:
        """The work on all the rows, done once."""

    @abstractmethod
    def at(self, X: Array) -> View: ...

    @abstractmethod
    def left_out(self, rows: Indices) -> tuple[Array, Array]:
        """These rows' means and variances, each predicted without its neighbourhood."""

    @abstractmethod
    def layout(self) -> Any:
        """The approximation's points, neighbours or grid, as JSON values."""

    @classmethod
    @abstractmethod
    def restored(cls, process: Process, data: Data, log_evidence: float, flexibility: float, layout: Any) -> Self: ...

    @property
    def spec(self) -> GP:
        return self.process.spec

    @property
    def name(self) -> str:
        return self.spec.label

    @property
    def link(self) -> Link:
        return self.process.link

    @property
    def rounding(self) -> float:
        return self.process.variance * SMALLEST_NUGGET

    def posterior(self, data: Data) -> Self:
        member = self if data is self.data else replace(self, data=data)
        _ = member.solution
        return member

    @cached_property
    def typical_noise(self) -> float:
        return 0.0 if self.data.noise is None else float(np.median(self.data.noise))

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        if self.data.noise is None:
            return self.process.variance * self.process.learnt_nuggets(X)
        sd = self.typical_noise if given is None else given
        return latent_noise(self.link, sd, z) + self.rounding

    def gradients(self, X: Array) -> tuple[Array, Array]:
        return differenced(self.at, X, self.data.categorical)

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        """With a `count`, of the leading rows only."""
        head = self.data.take(slice(count))
        mean, variance = self.left_out(np.arange(len(head)))
        return mean, variance, self.noise(head.X, self.link.latent(head.y), head.noise)

    def condition(self, more: Data) -> Any:
        return Updated(self, more) if len(more) <= MOST_EXACT_UPDATES else self.posterior(self.data.extend(more))

    def state(self) -> dict[str, Any]:
        scores = {"log_evidence": self.log_evidence, "flexibility": self.flexibility}
        form = {"form": type(self).__name__.lower(), "layout": self.layout()}
        return {"kind": "approximate", "process": self.process.state(), **form, **scores}


def without_own_rows(
    data: Data, rows: Indices, z: Array, noise: Array, mean: Array, doubt: Array
) -> tuple[Array, Array]:
    """Takes the rows' neighbourhoods back out of a linear model's posterior, of `mean` and variance `doubt` there.

    `z` and `noise` hold each of the data's rows, or at least those of these neighbourhoods.
    """
    labels = data.neighbourhoods
    precision, weighted = (np.bincount(labels, values / noise)[labels[rows]] for values in (np.ones(len(z)), z))
    # A row that alone fixes the model there leaves nothing but rounding.
    rest = np.maximum(1 - doubt * precision, 1e-14)
    observed = weighted / precision
    return observed + (mean - observed) / rest, doubt / rest


@dataclass(frozen=True)
class UpdatedView:
    before: View
    explained: Array
    mean: Array
    variance: Array

    def covariance(self, other: "UpdatedView") -> Array:
        return np.asarray(self.before.covariance(other.before) - self.explained @ other.explained.T)

    def take(self, rows: Indices | slice) -> "UpdatedView":
        return UpdatedView(self.before.take(rows), self.explained[rows], self.mean[rows], self.variance[rows])


@dataclass(frozen=True, eq=False)
class Updated:
    """An approximate posterior, conditioned on more rows by exact kriging.

    Passed through the approximation, a new run would hardly lower the doubt that lies between its points, and a study
    would ask for the same run again.
    """

    before: Approximate
    more: Data

    @property
    def name(self) -> str:
        return self.before.name

    @property
    def link(self) -> Link:
        return self.before.link

    @property
    def log_evidence(self) -> float:
        return self.before.log_evidence

    @property
    def flexibility(self) -> float:
        return self.before.flexibility

    @property
    def rounding(self) -> float:
        return self.before.rounding

    @cached_property
    def solution(self) -> tuple[View, Kriging]:
        more, scale = self.more, self.before.process.variance
        view, z = self.before.at(more.X), self.link.latent(more.y)
        correlation = (view.covariance(view) + np.diag(self.noise(more.X, z, more.noise))) / scale
        whitener = invert_factor(cholesky(lambda: correlation.copy("F"))[0]) / np.sqrt(scale)
        return view, Kriging.solve(whitener, np.empty((len(z), 0)), z - view.mean)

    def at(self, X: Array) -> UpdatedView:
        view, (seen, kriging) = self.before.at(X), self.solution
        explained, _, shift = kriging.at(view.covariance(seen), np.empty((len(X), 0)))
        variance = np.maximum(view.variance - np.vecdot(explained, explained), 0.01 * self.rounding)
        return UpdatedView(view, explained, view.mean + shift, variance)

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        return self.before.noise(X, z, given)

    def gradients(self, X: Array) -> tuple[Array, Array]:
        return differenced(self.at, X, self.more.categorical)

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        return self.before.posterior(self.before.data.extend(self.more)).held_out(count)

    def condition(self, more: Data) -> Any:
        return self.before.condition(self.more.extend(more))

    def state(self) -> dict[str, Any]:
        return self.before.state() | {"rows": len(self.before.data)}
