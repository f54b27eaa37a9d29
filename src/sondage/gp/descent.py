"""A bounded quasi-Newton descent whose curvature can be handed from one search to the next.

A likelihood is about as curved on a third of the rows as on all of them, up to a factor. L-BFGS-B must learn
that again each time, and took two to three times as many evaluations.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sondage.arrays import Array, Mask
from sondage.gp.likelihood import Evaluation
from sondage.gp.priors import Prior

LONGEST_STEP, SHORTEST_STEP = 2.0, 0.01


@dataclass(frozen=True)
class Minimum:
    theta: Array
    value: float  # the prior's penalty included
    variance: float
    curvature: Array
    starting_variance: float


def guessed_curvature(prior: Prior, rows: int) -> Array:
    return np.diag(prior.spread**-2 + rows * np.minimum(0.1, 0.2 * prior.spread**-2))


def updated(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update for a `change` of gradient, with Powell's damping to keep it positive definite."""
    expected = curvature @ step
    along, found = step @ expected, step @ change
    if found < 0.2 * along:
        change = expected + 0.8 * along / (along - found) * (change - expected)
        found = 0.2 * along
    return np.asarray(curvature + change[:, None] * (change / found) - expected[:, None] * (expected / along))


def newton_step(curvature: Array, gradient: Array, held: Mask) -> Array:
    if held.any():
        curvature, gradient = curvature * np.outer(~held, ~held) + np.diag(held), gradient * ~held
    _, step, failed = lapack.dposv(curvature, -gradient)
    return np.asarray(0 * gradient if failed else step)


def descend(
    likelihood: Callable[[Array], Evaluation], prior: Prior, theta: Array, curvature: Array, tolerance: float, most: int
) -> Minimum:
    """Ends when the last step gained little and the next promises less than `tolerance`, or after `most` steps."""

    def objective(theta: Array) -> tuple[float, Array, float]:
        evaluation, (penalty, slope) = likelihood(theta), prior.penalty(theta)
        return evaluation.value + penalty, evaluation.gradient + slope, evaluation.variance

    (value, gradient, variance), gain = objective(theta), np.inf
    units, reach, starting_variance = np.maximum(prior.spread / 2, 1), LONGEST_STEP, variance
    for _ in range(most):
        step = newton_step(curvature, gradient, np.where(gradient > 0, theta <= prior.low, theta >= prior.high))
        if -0.5 * gradient @ step < tolerance and gain < 3 * tolerance:
            break
        trial = (theta + step * (reach / max(abs(step / units).max(), reach))).clip(prior.low, prior.high)
        step = trial - theta
        if not step @ curvature @ step > 0:
            break
        found = objective(trial)
        curvature = updated(curvature, step, found[1] - gradient)
        if found[0] < value:
            gain, reach = value - found[0], min(2 * reach, LONGEST_STEP)
            theta, (value, gradient, variance) = trial, found
        elif (reach := abs(step / units).max() / 2) < SHORTEST_STEP:
            break
    return Minimum(theta, value, variance, curvature, starting_variance)
