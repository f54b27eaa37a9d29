"""The prior of an exact GP, once its hyperparameters are fixed."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sondage.arrays import Array, Mask, blocks
from sondage.gp.curved_links import Logistic, Steps, YeoJohnson
from sondage.gp.input_warps import Frame
from sondage.gp.kernels import diagonal
from sondage.gp.likelihood import nuggets, varying_nuggets
from sondage.gp.links import Affine, Exponential, Link
from sondage.gp.member import Data
from sondage.gp.noise_fields import NoiseField
from sondage.gp.pairs import Between
from sondage.gp.replicates import Sites
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

# Pairs handled at once, so that a kernel's temporaries stay in the processor's cache.
PAIRS_PER_BLOCK, GAPS_PER_BLOCK = 30_000, 400_000
LINKS: dict[str, Any] = {kind.__name__.lower(): kind for kind in (Affine, Exponential, Logistic, YeoJohnson, Steps)}

# By part, in the order: kernel, input warp, output warp, noise.
Hyperparameters = dict[str, list[float]]


def link_state(link: Any) -> dict[str, Any]:
    return {"kind": type(link).__name__.lower(), **asdict(link)}


def link_from(state: dict[str, Any]) -> Link:
    link: Link = LINKS[state["kind"]](**{k: np.array(v, float).tolist() for k, v in state.items() if k != "kind"})
    return link


class Process:
    def __init__(
        self,
        spec: GP,
        categorical: Mask,
        frame: Frame,
        hyperparameters: Hyperparameters,
        link: Link,
        trend: Trend,
        variance: float,
        noise_field: NoiseField | None = None,
    ) -> None:
        self.noise_field = noise_field
        self.spec, self.categorical, self.hyperparameters = spec, categorical, hyperparameters
        self.link, self.trend, self.variance, self.frame = link, trend, variance, frame
        self.kernel, self.input_warp = spec.kernel_and_warp(categorical, frame)
        self.kernel_theta, self.warp_theta, _, self.noise_theta = (np.array(v, float) for v in hyperparameters.values())

    def warp(self, X: Array) -> Array:
        return self.input_warp(self.warp_theta, self.frame(X))[0]

    def correlation(self, A: Array, B: Array) -> Array:
        """(m, m′) between points that are already warped."""
        K = np.empty((len(A), len(B)))
        for rows in blocks(len(A), min(PAIRS_PER_BLOCK, GAPS_PER_BLOCK // A.shape[1]) // max(len(B), 1)):
            K[rows] = self.kernel(self.kernel_theta, Between(A[rows], B, self.categorical))[0]
        return K

    def diagonal(self, U: Array) -> Array:
        """Each warped point's correlation with itself, which is 1 under a stationary kernel."""
        return diagonal(self.kernel, self.kernel_theta, U, self.categorical)[0]

    def learnt_nuggets(self, X: Array) -> Array:
        if self.noise_field:
            return varying_nuggets(self.noise_field(self.frame(X)), self.noise_theta)
        return np.full(len(X), np.exp(self.noise_theta[0]))

    def nuggets(self, data: Data) -> Array:
        if data.noise is None:
            return self.learnt_nuggets(data.X)
        noise_theta = self.noise_theta if len(self.noise_theta) else np.log([self.variance])
        return nuggets(data, self.link.log_slope(self.link.latent(data.y)), noise_theta)

    def noisy_correlation(self, data: Data, sites: Sites | None = None) -> Array:
        """The lower triangle, in Fortran order, with noise on the diagonal: of the rows, or of their sites' means."""
        U, nugget = self.warp(data.X[sites.first] if sites else data.X), self.nuggets(data)
        n = len(U)
        upper = np.zeros((n, n))
        for rows in blocks(n, 64):
            upper[rows, rows.start :] = self.correlation(U[rows], U[rows.start :])
        upper.flat[:: n + 1] = self.diagonal(U) + (sites.nuggets(nugget) if sites else nugget)
        return upper.T

    def state(self) -> dict[str, Any]:
        return {
            "spec": asdict(self.spec),
            "hyperparameters": list(self.hyperparameters.items()),
            "link": link_state(self.link),
            "trend": {"degree": self.trend.degree, "combinations": self.trend.combinations.tolist()},
            "frame": [self.frame.low.tolist(), self.frame.span.tolist()],
            "variance": self.variance,
        } | ({"noise_field": self.noise_field.options} if self.noise_field else {})

    @staticmethod
    def from_state(state: dict[str, Any], categorical: Mask) -> "Process":
        link = link_from(state["link"])
        combinations = np.array(state["trend"]["combinations"], float)
        trend = Trend(int(state["trend"]["degree"]), combinations if combinations.size else np.eye(0))
        hyperparameters, variance = dict(state["hyperparameters"]), float(state["variance"])
        frame = Frame(*np.reshape(np.array(state["frame"], float), (2, len(categorical))))
        field = NoiseField(state["noise_field"]) if "noise_field" in state else None
        return Process(GP(**state["spec"]), categorical, frame, hyperparameters, link, trend, variance, field)
