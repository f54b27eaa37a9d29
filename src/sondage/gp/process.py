"""The prior of an exact GP, once its hyperparameters are fixed."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sondage.arrays import Array, Mask, blocks
from sondage.gp.input_warps import Frame
from sondage.gp.likelihood import nuggets
from sondage.gp.links import Affine, Exponential, Link
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

# Pairs handled at once, so that a kernel's temporaries stay in the processor's cache.
PAIRS_PER_BLOCK, GAPS_PER_BLOCK = 30_000, 400_000
LINKS: dict[str, type[Affine] | type[Exponential]] = {"affine": Affine, "exponential": Exponential}

# By part, in the order: kernel, input warp, output warp, noise.
Hyperparameters = dict[str, list[float]]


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
    ) -> None:
        self.spec, self.categorical, self.hyperparameters = spec, categorical, hyperparameters
        self.link, self.trend, self.variance, self.frame = link, trend, variance, frame
        self.kernel, self.input_warp = spec.kernel_and_warp(categorical)
        self.kernel_theta, self.warp_theta, _, self.noise_theta = (np.array(v, float) for v in hyperparameters.values())

    def warp(self, X: Array) -> Array:
        return self.input_warp(self.warp_theta, self.frame(X))[0]

    def correlation(self, A: Array, B: Array) -> Array:
        """(m, m′) between points that are already warped."""
        K = np.empty((len(A), len(B)))
        for rows in blocks(len(A), min(PAIRS_PER_BLOCK, GAPS_PER_BLOCK // A.shape[1]) // max(len(B), 1)):
            K[rows] = self.kernel(self.kernel_theta, Between(A[rows], B, self.categorical))[0]
        return K

    def noisy_correlation(self, data: Data) -> Array:
        """The lower triangle, in Fortran order, with each row's noise on the diagonal."""
        U, n = self.warp(data.X), len(data)
        upper = np.zeros((n, n))
        for rows in blocks(n, 64):
            upper[rows, rows.start :] = self.correlation(U[rows], U[rows.start :])
        noise_theta = self.noise_theta if len(self.noise_theta) else np.log([self.variance])
        upper.flat[:: n + 1] = 1 + nuggets(data, self.link.log_slope(self.link.latent(data.y)), noise_theta)
        return upper.T

    def state(self) -> dict[str, Any]:
        return {
            "spec": asdict(self.spec),
            "hyperparameters": list(self.hyperparameters.items()),
            "link": {"kind": type(self.link).__name__.lower(), **vars(self.link)},
            "trend": {"degree": self.trend.degree, "combinations": self.trend.combinations.tolist()},
            "frame": [self.frame.low.tolist(), self.frame.span.tolist()],
            "variance": self.variance,
        }

    @staticmethod
    def from_state(state: dict[str, Any], categorical: Mask) -> "Process":
        link = LINKS[state["link"]["kind"]](**{k: float(v) for k, v in state["link"].items() if k != "kind"})
        combinations = np.array(state["trend"]["combinations"], float)
        trend = Trend(int(state["trend"]["degree"]), combinations if combinations.size else np.eye(0))
        hyperparameters, variance = dict(state["hyperparameters"]), float(state["variance"])
        frame = Frame(*np.reshape(np.array(state["frame"], float), (2, len(categorical))))
        return Process(GP(**state["spec"]), categorical, frame, hyperparameters, link, trend, variance)
