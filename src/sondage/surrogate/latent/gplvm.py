"""The Gaussian process latent variable model (Lawrence, 2005): the coordinates that make the examples most likely."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import Bounds, minimize

from sondage.arrays import Array
from sondage.gp.kernels import Joint
from sondage.gp.pairs import Triangle, Within
from sondage.gp.profiles import squared_exponential
from sondage.surrogate.latent.linear import unrolled

MOST_EXAMPLES = 500
TRIAL_STEPS, STEPS = 40, 250
LOG_NUGGETS = -16.0, 2.0
FIRST_LOG_NUGGET = -4.0
# The optimiser's steps suit the coordinates; the two hyperparameters are felt by every example, so theirs are shorter.
GEARING = 0.3


class Likelihood:
    """Of the (n, size) coordinates, then log ℓ and the log nugget. The variance is solved for."""

    def __init__(self, scores: Array, size: int) -> None:
        self.scores, self.size, self.triangle = scores, size, Triangle(len(scores))
        self.kernel = Joint(squared_exponential, size, (1e-3, 1e3))

    def __call__(self, theta: Array) -> tuple[float, Array]:
        """Minus the log posterior for each score, and its gradient."""
        (n, count), Z = self.scores.shape, theta[:-2].reshape(-1, self.size)
        log_length, nugget = GEARING * theta[-2], np.exp(GEARING * theta[-1])
        pairs = Within(Z, self.triangle, np.zeros(self.size, bool))
        K, pullback = self.kernel(np.full(self.size, log_length), pairs)
        factor = cho_factor(self.triangle.unpack(K, np.full(n, 1 + nugget)), lower=True, check_finite=False)
        alpha = cho_solve(factor, self.scores, check_finite=False)
        squares = np.vdot(alpha, self.scores)
        value = n / 2 * np.log(squares) + np.log(factor[0].diagonal()).sum() + np.vdot(Z, Z) / (2 * count)
        W = lapack.dpotri(factor[0], lower=True)[0] - (n / squares * alpha @ alpha.T).T
        by_length, by_point = pullback(self.triangle.pack(W), True)
        by_theta = GEARING * np.array([by_length.sum(), nugget * W.trace() / 2])
        return float(value), np.append(by_point + Z / count, by_theta)


def gplvm(scores: Array, size: int) -> tuple[Array, Array]:
    """The examples' coordinates, in length scales, and the loadings from unit kernels there to the scores."""
    likelihood = Likelihood(scores, size)
    ends = np.full((2, len(scores) * size + 2), [[-np.inf], [np.inf]])
    ends[:, -2:] = np.transpose([(-5, 5), LOG_NUGGETS]) / GEARING

    def descended(theta: Array, steps: int) -> tuple[float, Array]:
        found = minimize(
            likelihood, theta, jac=True, method="L-BFGS-B", bounds=Bounds(*ends), options={"maxfun": steps}
        )
        return found.fun, found.x

    # No descent undoes a fold in the coordinates, and the principal components often have one.
    starts = scores[:, :size] / scores[:, :size].std(), unrolled(scores, size)
    first = np.array([0.5 * np.log(size), FIRST_LOG_NUGGET]) / GEARING
    best = min((descended(np.append(Z, first), TRIAL_STEPS) for Z in starts), key=lambda pair: pair[0])
    theta = descended(best[1], STEPS)[1]
    log_length, log_nugget = GEARING * theta[-2:]
    Z = theta[:-2].reshape(-1, size) / np.exp(log_length)
    K = likelihood.kernel(np.zeros(size), Within(Z, likelihood.triangle, np.zeros(size, bool)))[0]
    factor = cho_factor(likelihood.triangle.unpack(K, np.full(len(Z), 1 + np.exp(log_nugget))), lower=True)
    return Z, cho_solve(factor, scores)
