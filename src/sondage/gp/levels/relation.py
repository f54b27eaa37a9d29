"""The prior of a level z, given the mean u of the level below:

    z(x) = β + (ρ₀ + b)·u + lean(x, u) + trend(x) + δ(x)

ρ₀ stands for equal outputs, and β is free. The rest are independent Gaussians of learnt variance, so two or three
runs fall back on "the same, shifted". The lean is b(x) times the cheap output for a varying ρ(x) (Kennedy and
O'Hagan, 2000; Le Gratiet, 2013), and any smooth function of x and u for a nonlinear level (Perdikaris et al., 2017).
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from math import log, sqrt
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.gp.input_warps import Frame
from sondage.gp.likelihood import NUGGET_PRIORS, SMALLEST_NUGGET
from sondage.gp.links import Affine
from sondage.gp.member import Data
from sondage.gp.pairs import Between
from sondage.gp.priors import Prior, slices
from sondage.gp.spec import GP
from sondage.gp.trends import DEGREES, monomials

T: Any = dict(
    slope=(-2.5, 2.5),
    trend=(-3, 3),
    own=(-3, 4),
    lean=(-3, 3),
    bend=(0.7, 1.0),
    shift=0.5,
    ev=0.5,
    wid=1.5,
    wn=4,
    flex=0.5,
    odds=0.0,
    honest=1,
    power=1,
    cheap=0,
)
T.update(json.loads(os.environ.get("T", "{}")))


@dataclass(frozen=True)
class Points:
    X: Array  # (m, d), framed
    u: Array  # (m,)

    def take(self, rows: Indices | slice) -> "Points":
        return Points(self.X[rows], self.u[rows])


@dataclass(frozen=True)
class Covariance:
    K: Array
    pullback: Callable[[Array], Array]  # from dL/dK to dL/dθ
    by_lower: Callable[[], Array]  # dK/du, at the first set of points


class Relation:
    def __init__(self, spec: GP, categorical: Mask, frame: Frame, link: Affine, lower: Affine, noisy: bool) -> None:
        """`link` and `lower` standardise the two levels. With `noisy`, θ ends with the log of the noise variance."""
        self.spec, self.categorical, self.frame, self.link, self.lower = spec, categorical, frame, link, lower
        self.equal = lower.scale / link.scale
        self.kernel = spec.kernel_and_warp(categorical)[0]
        leans = spec.coupling != "linear"

        def variance(centre: float, spread: float, count: int = 1) -> Prior:
            return Prior.of(count, centre, spread, -40, max(centre, 0) + 18)

        kp = self.kernel.prior
        kp = Prior(kp.centre + T["shift"] * (kp.spread == 1.5), kp.spread, kp.low, kp.high)
        priors = {
            "slope": variance(T["slope"][0] + 2 * log(max(self.equal, 1)), T["slope"][1]),
            "trend": variance(*T["trend"], int(DEGREES[spec.trend] > 0)),
            "own": variance(*T["own"]),
            "own kernel": kp,
            "lean": variance(*T["lean"], int(leans)),
            "lean kernel": kp if leans else Prior.of(0),
            "lean length": Prior.of(int(spec.coupling == "nonlinear"), *T["bend"], -3, 5),
            "noise": Prior.of(int(noisy), *NUGGET_PRIORS[spec.noise_prior], log(SMALLEST_NUGGET), log(100)),
        }
        self.prior, self.parts = Prior.join(*priors.values()), dict(zip(priors, slices(*priors.values()), strict=True))

    @staticmethod
    def around(spec: GP, data: Data, lower: Data, lower_link: Affine) -> "Relation":
        # A few results say little of their own spread, so the level below counts as one more.
        own, n = float(data.y.var()), len(data)
        scale = sqrt(own + min(lower_link.scale**2, 100 * own) / n) if np.ptp(data.y) else lower_link.scale
        frame, link = Frame.around(np.vstack([data.X, lower.X]), data.categorical), Affine(float(data.y.mean()), scale)
        return Relation(spec, data.categorical, frame, link, lower_link, data.noise is None)

    def points(self, X: Array, u: Array) -> Points:
        return Points(self.frame(X), u)

    def pairs(self, A: Points, B: Points) -> Between:
        return Between(A.X, B.X, self.categorical)

    def _terms(self, points: Points) -> Array:
        """The trend's, scaled so that together they vary by about 1."""
        terms = monomials(points.X[:, ~self.categorical], max(DEGREES[self.spec.trend], 0))[:, 1:]
        return np.asarray(terms * sqrt(3 / max(terms.shape[1], 1)))

    def _output(self, u: Array) -> Array:
        """The cheap output itself, from its true zero, with a mean square of 1."""
        return np.asarray(self.lower.output(u) / np.hypot(self.lower.centre, self.lower.scale))

    def variances(self, theta: Array) -> list[float]:
        """Of the slope, the trend, δ and the lean; 0 for a part that is absent."""
        return [float(np.exp(theta[self.parts[name]]).sum()) for name in ("slope", "trend", "own", "lean")]

    def widened(self, theta: Array, factor: float) -> Array:
        theta = theta.copy()
        for name in ("slope", "trend", "own", "lean", "noise"):
            theta[self.parts[name]] += log(factor)
        return theta

    def diagonal(self, theta: Array, points: Points) -> Array:
        slope, trend, own, lean = self.variances(theta)
        leaning = self._output(points.u) ** 2 if self.spec.coupling == "varying" else 1.0
        return np.asarray(slope * points.u**2 + trend * (self._terms(points) ** 2).sum(axis=1) + own + lean * leaning)

    def covariance(self, theta: Array, A: Points, B: Points, pairs: Between | None = None) -> Covariance:
        pairs, parts = pairs or self.pairs(A, B), self.parts
        slope, trend, own, lean = self.variances(theta)
        correlation, pull_own = self.kernel(theta[parts["own kernel"]], pairs)
        terms = {"slope": np.outer(slope * A.u, B.u), "own": own * correlation}
        if trend:
            terms["trend"] = trend * self._terms(A) @ self._terms(B).T
        if lean:
            across, pull_lean = self.kernel(theta[parts["lean kernel"]], pairs)
            if self.spec.coupling == "varying":
                along = np.outer(lean * self._output(A.u), self._output(B.u))
            else:
                length = np.exp(theta[parts["lean length"]])
                gaps = (A.u[:, None] - B.u) / length
                along = lean * np.exp(-0.5 * gaps**2)
            terms["lean"] = along * across

        def pullback(W: Array) -> Array:
            gradient = np.zeros(len(theta))
            for name, term in terms.items():
                gradient[parts[name]] = np.vdot(W, term)
            gradient[parts["own kernel"]] = own * pull_own(W, False)[0]
            if lean:
                gradient[parts["lean kernel"]] = pull_lean(W * along, False)[0]
            if self.spec.coupling == "nonlinear":
                gradient[parts["lean length"]] = np.vdot(W, terms["lean"] * gaps**2)
            return gradient

        def by_lower() -> Array:
            total = np.broadcast_to(slope * B.u, correlation.shape)
            if self.spec.coupling == "varying":
                rate = self.lower.scale / np.hypot(self.lower.centre, self.lower.scale)
                return np.asarray(total + lean * rate * self._output(B.u) * across)
            return np.asarray(total - terms["lean"] * gaps / length) if lean else total

        return Covariance(sum(terms.values(), np.zeros(())), pullback, by_lower)

    def noise(self, theta: Array, data: Data) -> Array:
        if data.noise is None:
            return np.full(len(data), np.exp(theta[-1]))
        return (data.noise / self.link.scale) ** 2

    def state(self) -> dict[str, Any]:
        frame = [self.frame.low.tolist(), self.frame.span.tolist()]
        return {"spec": asdict(self.spec), "frame": frame, "link": [self.link.centre, self.link.scale]}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data, lower: Affine) -> "Relation":
        frame = Frame(*np.reshape(np.array(state["frame"], float), (2, len(data.categorical))))
        link = Affine(*map(float, state["link"]))
        return Relation(GP(**state["spec"]), data.categorical, frame, link, lower, data.noise is None)
