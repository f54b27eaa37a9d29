"""The restricted or plain likelihood of an exact GP, with analytic gradients.

With C the correlation matrix plus nuggets, F the trend's terms and z the warped output, the trend's
coefficients are solved in closed form, and so is the process variance σ² unless noise is given:

    −log L = ½[Q/σ² + ν log 2πσ² + log|C| + log|FᵀC⁻¹F|] + (ν/n) Σ log dy/dz

Q is the weighted sum of squared residuals, and ν is n less the number of terms. The plain likelihood has
ν = n and no FᵀC⁻¹F. Scaling the Jacobian by ν/n keeps a learnt warp from gaining by shrinking z.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log

import numpy as np

from sondage.arrays import Array
from sondage.gp.curved_warps import Bends, within
from sondage.gp.input_warps import Frame
from sondage.gp.kernels import diagonal, is_uneven
from sondage.gp.linalg import cholesky
from sondage.gp.member import Data
from sondage.gp.noise_fields import NoiseField
from sondage.gp.output_warps import OUTPUT_WARPS, Fixed, spread
from sondage.gp.pairs import Triangle, Within
from sondage.gp.priors import Prior, slices
from sondage.gp.pushes import ALONE, Probe, TwoWay, average_information
from sondage.gp.replicates import Sites
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

# Just above the rounding error of a factorisation, as a share of the process variance.
SMALLEST_NUGGET = 1e-13
NUGGET, VARYING_NUGGET = "nugget", "varying nugget"
# Centre and spread of its logarithm. Simulators are mostly exact, so it takes some evidence to call a wiggle noise.
NUGGET_PRIORS = {"exact": (-20, 7), "noisy": (-4, 1.5), "slight": (-20, 7)}


class Form:
    """The parts of a GP, sized for its data. θ joins those of the kernel, both warps and the noise.

    The last part is the log nugget where noise is learnt, after the weights of its field if it varies. It is log σ²
    where noise is given and not zero.
    """

    def __init__(self, spec: GP, data: Data) -> None:
        self.spec, self.frame = spec, Frame.around(data.X[: 0 if spec.has_given_period else None], data.categorical)
        self.kernel, self.input_warp = spec.kernel_and_warp(data.categorical, self.frame)
        self.output_warp = OUTPUT_WARPS[spec.output_warp](data.y, spec.trend != "none")
        if spec.output_bounds:
            self.output_warp = Fixed(within(spec.output_bounds, data.y))
        self.noise_field = NoiseField.of(data) if spec.noise_model == "varying" and data.noise is None else None
        if self.noise_field:
            noise_name, level = VARYING_NUGGET, Prior.of(1, -5, 4, log(SMALLEST_NUGGET), log(100))
            noise = Prior.join(self.noise_field.prior, level)
        elif data.noise is None:
            noise_name, noise = NUGGET, Prior.of(1, *NUGGET_PRIORS[spec.noise_prior], log(SMALLEST_NUGGET), log(100))
        else:
            noise_name = f"variance {spec.output_warp}"
            z = self.output_warp.link(self.output_warp.prior.centre).latent(data.y)
            typical = 2 * log(spread(z))
            noise = Prior.of(int(data.noise.any()), typical, 5, typical - 20, typical + 20)
        structure = f"{spec.ridges} ridges" if spec.ridges else spec.structure
        # Hyperparameters carry over between members whose parts have the same name.
        self.kernel_name = f"structure {structure}" + f" of {spec.formula.shape}" * (not spec.is_plain)
        priors = {
            self.kernel_name: self.kernel.prior,
            f"input warp {spec.input_warp}" + f" in {spec.layers} layers" * (spec.layers > 1): self.input_warp.prior,
            f"output warp {spec.output_warp}": self.output_warp.prior,
            noise_name: noise,
        }
        self.prior = Prior.join(*priors.values())
        self.parts = dict(zip(priors, slices(*priors.values()), strict=True))

    def split(self, theta: Array) -> list[Array]:
        return [theta[part] for part in self.parts.values()]

    def by_output_and_noise(
        self,
        theta: Array,
        data: Data,
        by_z: Array,
        by_log_nugget: Array,
        nugget: Array,
        misfit: float,
        freedom: float,
        basis: Array | None = None,
    ) -> Array:
        """The gradient by those parts of θ, from that by each row's latent value and log nugget. `misfit` is Q/σ²."""
        _, _, output_theta, noise_theta = self.split(theta)
        if data.noise is not None or basis is not None:
            by_log_nugget = by_log_nugget * (1 - SMALLEST_NUGGET / nugget)
        by_noise, by_log_slope = np.full(len(noise_theta), by_log_nugget.sum()), np.full(len(data), freedom / len(data))
        if basis is not None:
            by_noise[:-1] = by_log_nugget @ basis
        if data.noise is not None and len(noise_theta):
            by_noise = 0.5 * (freedom - misfit) - by_noise
            by_log_slope -= 2 * by_log_nugget
        z_by_theta, slope_by_theta = self.output_warp.derivatives(output_theta, data.y)
        return np.concatenate([z_by_theta @ by_z + slope_by_theta @ by_log_slope, by_noise])


def varying_nuggets(basis: Array, noise_theta: Array) -> Array:
    return np.asarray(SMALLEST_NUGGET + np.exp(np.minimum(basis @ noise_theta[:-1] + noise_theta[-1], 50)))


def nuggets(data: Data, log_slope: Array, noise_theta: Array) -> Array:
    """Each row's noise variance in latent units, as a share of the process variance."""
    if data.noise is None:
        return np.full(len(data), exp(noise_theta[0]))
    return np.asarray(SMALLEST_NUGGET + (data.noise * np.exp(-log_slope)) ** 2 * np.exp(-noise_theta.sum()))


@dataclass(frozen=True)
class Evaluation:
    value: float  # minus the log likelihood
    gradient: Array
    variance: float  # σ²
    information: Callable[[], Array] | None = None  # gives an estimate of the value's curvature


class Likelihood:
    def __init__(self, form: Form, data: Data) -> None:
        self.form, self.data, self.sites = form, data, Sites.of(data)
        X = data.X[self.sites.first]
        self.terms = Trend.supported(form.spec.trend, data)(X)
        self.restricted = form.spec.likelihood == "restricted"
        self.freedom = len(data) - self.restricted * self.terms.shape[1]
        self.triangle = Triangle(len(X))
        self.unwarped = Within(form.frame(X), self.triangle, data.categorical)
        self.noise_basis = form.noise_field(form.frame(data.X)) if form.noise_field else None

    def __call__(self, theta: Array) -> Evaluation:
        form, data, triangle, freedom, basis = self.form, self.data, self.triangle, self.freedom, self.noise_basis
        kernel_theta, input_theta, output_theta, noise_theta = form.split(theta)
        warped = len(input_theta) > 0
        U, pull_warp = form.input_warp(input_theta, self.unwarped.X)
        pairs = Within(U, triangle, data.categorical) if warped else self.unwarped
        K, pull_kernel = form.kernel(kernel_theta, pairs)
        own, pull_own = diagonal(form.kernel, kernel_theta, U, data.categorical)
        link = form.output_warp.link(output_theta)
        z = link.latent(data.y)
        log_slope = link.log_slope(z)
        nugget = nuggets(data, log_slope, noise_theta) if basis is None else varying_nuggets(basis, noise_theta)
        factor, _ = cholesky(lambda: triangle.unpack(K, own + self.sites.nuggets(nugget)))

        variance_is_free = data.noise is not None and len(noise_theta) > 0
        given = exp(noise_theta[0]) if variance_is_free else None
        found = self.sites.density(factor.copy("F"), self.terms, z, nugget, self.restricted, given)
        W, variance = found.W, found.variance
        value = float(found.value + freedom / len(data) * log_slope.sum())

        by_kernel, by_point = pull_kernel(triangle.pack(W), warped)
        if is_uneven(form.kernel):
            by_own, by_own_point = pull_own(0.5 * W.diagonal(), warped)
            by_kernel, by_point = by_kernel + by_own, by_point + by_own_point
        by_input = pull_warp(by_point)[0] if warped else input_theta
        by_z, misfit = found.alpha / variance, found.residual / variance
        by_rest = form.by_output_and_noise(theta, data, by_z, found.by_log_nugget, nugget, misfit, freedom, basis)
        gradient = np.concatenate([by_kernel, by_input, by_rest])
        if not isinstance(pull_kernel, TwoWay) or (warped and not isinstance(pull_warp, Bends)):
            return Evaluation(value, gradient, float(variance))

        def information() -> Array:
            numeric = ~data.categorical
            moves = np.zeros((len(input_theta) // max(numeric.sum(), 1), *U.shape[::-1]))
            if warped and isinstance(pull_warp, Bends):
                moves[:, numeric] = pull_warp.moves().mT
            by_kernel, by_move = pull_kernel.push(ALONE, Probe(pairs, self.sites.sums(found.alpha), moves))
            by_noise = (nugget * found.alpha)[None]
            if variance_is_free:
                by_noise = z - by_noise
            elif basis is not None:
                by_noise = np.vstack([basis.T * by_noise, by_noise])
            by_site = np.concatenate([self.terms.T, by_kernel, by_move[:, numeric].reshape(-1, len(U))])
            by_row = [-2 * form.output_warp.derivatives(output_theta, data.y)[0], by_noise[: len(noise_theta)], z[None]]
            whitened = self.sites.whitened(factor, by_site, np.concatenate(by_row), nugget)
            return average_information(whitened, self.terms.shape[1], not variance_is_free) / variance

        return Evaluation(value, gradient, float(variance), information)
