"""The prior of a level z, given the mean u of the level below:

    z(x) = β + (ρ₀ + b)·u + lean(x, u) + trend(x) + δ(x)

ρ₀ stands for equal outputs, and β is free. The rest are independent Gaussians of learnt variance, so two or three
runs fall back on "the same, shifted". The lean is b(x) times the cheap output for a varying ρ(x) (Kennedy and
O'Hagan, 2000; Le Gratiet, 2013), and any smooth function of x and u for a nonlinear level (Perdikaris et al., 2017).
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from math import log, sqrt
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.gp.input_warps import Frame
from sondage.gp.kernels import LENGTH_SPREAD, diagonal
from sondage.gp.levels.scales import Scales, share_one_sign
from sondage.gp.likelihood import NUGGET_PRIORS, SMALLEST_NUGGET
from sondage.gp.links import Affine, latent_noise
from sondage.gp.member import Data, View
from sondage.gp.pairs import Between
from sondage.gp.priors import Prior, slices
from sondage.gp.spec import GP
from sondage.gp.trends import DEGREES, monomials

# Corrections are smoother than the responses that they correct, and a lean is smoother still: by this, in log length.
OWN_SMOOTHER, LEAN_SMOOTHER = 0.5, 1.5


def log_variance(count: int, centre: float, spread: float) -> Prior:
    return Prior.of(count, centre, spread, -40, max(centre, 0) + 18)


def smoother(prior: Prior, by: float) -> Prior:
    lengths = prior.spread == LENGTH_SPREAD
    return replace(prior, centre=(prior.centre + by * lengths).clip(prior.low, prior.high))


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
    def __init__(self, spec: GP, categorical: Mask, frame: Frame, scales: Scales, noisy: bool) -> None:
        """With `noisy`, θ ends with the log of the noise variance."""
        self.spec, self.categorical, self.frame, self.scales = spec, categorical, frame, scales
        self.equal, size = scales.equal * (spec.coupling != "none"), 2 * log(scales.size)
        self.kernel = spec.kernel_and_warp(categorical)[0]
        leans = spec.coupling in ("varying", "nonlinear")
        priors = {
            "slope": log_variance(int(self.equal > 0), 2 * log(max(self.equal, scales.size)) - 2.5, 2.5),
            "trend": log_variance(int(DEGREES[spec.trend] > 0), size - 3, 3),
            "own": log_variance(1, size - 4, 3.3),
            "own kernel": smoother(self.kernel.prior, OWN_SMOOTHER),
            "lean": log_variance(int(leans), size - 2, 3),
            "lean kernel": smoother(self.kernel.prior, LEAN_SMOOTHER) if leans else Prior.of(0),
            "lean length": Prior.of(int(spec.coupling == "nonlinear"), 0.9, 1.0, -3, 5),
            "noise": Prior.of(int(noisy), *NUGGET_PRIORS[spec.noise_prior], log(SMALLEST_NUGGET), log(100)),
        }
        self.prior, self.parts = Prior.join(*priors.values()), dict(zip(priors, slices(*priors.values()), strict=True))

    @staticmethod
    def around(spec: GP, data: Data, lower: Data, lower_link: Affine) -> "Relation":
        logarithmic = spec.output_warp == "log" and share_one_sign(data.y, lower.y)
        frame = Frame.around(np.vstack([data.X, lower.X]), data.categorical)
        scales = Scales.around(data.y, lower.y, lower_link, logarithmic)
        return Relation(spec, data.categorical, frame, scales, data.noise is None)

    def points(self, X: Array, lower: View) -> Points:
        return Points(self.frame(X), self.scales.u(lower.mean, lower.variance))

    def pairs(self, A: Points, B: Points) -> Between:
        return Between(A.X, B.X, self.categorical)

    def _terms(self, points: Points) -> Array:
        """The trend's, scaled so that together they vary by about 1."""
        terms = monomials(points.X[:, ~self.categorical], max(DEGREES[self.spec.trend], 0))[:, 1:]
        return np.asarray(terms * sqrt(3 / max(terms.shape[1], 1)))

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
        leaning = self.scales.factor(points.u)[0] ** 2 if self.spec.coupling == "varying" else 1.0
        total = slope * points.u**2 + trend * (self._terms(points) ** 2).sum(axis=1)
        for variance, name in ((own, "own kernel"), (lean * leaning, "lean kernel"))[: 2 if lean else 1]:
            total += variance * diagonal(self.kernel, theta[self.parts[name]], points.X, self.categorical)[0]
        return np.asarray(total)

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
                (left, rate), (right, _) = self.scales.factor(A.u), self.scales.factor(B.u)
                along = np.outer(lean * left, right)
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
                return np.asarray(total + lean * rate * right * across)
            return np.asarray(total - terms["lean"] * gaps / length) if lean else total

        return Covariance(sum(terms.values(), np.zeros(())), pullback, by_lower)

    def noise(self, theta: Array, z: Array, sd: Array | None) -> Array:
        """The latent variance of measurements near z: learnt, or from their `sd` in the output's units."""
        if sd is None:
            return np.full(len(z), np.exp(theta[-1]))
        return latent_noise(self.scales.link, sd, z)

    def state(self) -> dict[str, Any]:
        frame = [self.frame.low.tolist(), self.frame.span.tolist()]
        return {"spec": asdict(self.spec), "frame": frame, "scales": self.scales.state()}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data) -> "Relation":
        frame = Frame(*np.reshape(np.array(state["frame"], float), (2, len(data.categorical))))
        scales = Scales.from_state(state["scales"])
        return Relation(GP(**state["spec"]), data.categorical, frame, scales, data.noise is None)
