"""A bounded Newton descent. Its curvature is the likelihood's own estimate, or else is learnt as it goes (BFGS).

A learnt curvature can be handed from one search to the next: a likelihood is about as curved on a third of the rows
as on all of them, up to a factor. L-BFGS-B must learn that again each time, and took two to three times as many
evaluations. The likelihood's own is corrected by the last step, and damped as by Levenberg and Marquardt.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from sondage.arrays import Array, Mask
from sondage.gp.likelihood import Evaluation
from sondage.gp.priors import Prior

LONGEST_STEP, SHORTEST_STEP = 2.0, 0.01
FIRST_DAMPING, MOST_DAMPING = 0.3, 1e5
# A search ends when so many good steps have together gained under SLOW tolerances, or that share of its rival's lead.
LAST_STEPS, SLOW, SHARE_OF_LEAD = 4, 10.0, 0.1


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


def next_damping(damping: float, gained: float, promised: float) -> float:
    return damping / 3 if gained > 0.6 * promised else damping if gained > 0.25 * promised else max(4 * damping, 1)


def descend(
    likelihood: Callable[[Array], Evaluation],
    prior: Prior,
    theta: Array,
    curvature: Array,
    tolerance: float,
    most: int,
    rival: float = np.inf,
) -> Minimum:
    """Ends when the last step gained little and the next promises less than `tolerance`, or after `most` steps.

    `rival` is the value to beat. A search that is far from it ends sooner.
    """

    def objective(theta: Array) -> Evaluation:
        found, (penalty, slope) = likelihood(theta), prior.penalty(theta)
        return replace(found, value=found.value + penalty, gradient=found.gradient + slope)

    best, of_prior = objective(theta), np.diag(prior.spread**-2.0)
    wide, reach, starting_variance = np.maximum(prior.spread / 2, 1), LONGEST_STEP, best.variance
    values, damping = [np.inf, best.value], FIRST_DAMPING
    if best.information:
        curvature = best.information() + of_prior
    for _ in range(most):
        held = np.where(best.gradient > 0, theta <= prior.low, theta >= prior.high)
        step, units = newton_step(curvature, best.gradient, held), wide
        gained_little = values[-2] - best.value < (SLOW if best.information else 3) * tolerance
        if gained_little and -0.5 * best.gradient @ step < tolerance:
            break
        if best.information:
            recent = values[-min(LAST_STEPS + 1, len(values))] - best.value
            if damping > MOST_DAMPING or recent < max(SLOW * tolerance, SHARE_OF_LEAD * (best.value - rival)):
                break
            # Wide priors are those of log variances. One that is too small to matter yet is easily raised too far.
            units = np.where(step > 0, 1, wide)
            brake = damping * (units**-2.0 + 0.01 * curvature.diagonal())
            step = newton_step(curvature + np.diag(brake), best.gradient, held)
        trial = (theta + step * (reach / max(abs(step / units).max(), reach))).clip(prior.low, prior.high)
        step = trial - theta
        if not (bend := step @ curvature @ step) > 0:
            break
        found, promised = objective(trial), -(best.gradient @ step + 0.5 * bend)
        gained = best.value - found.value
        if found.information and gained > 0:
            curvature = found.information() + of_prior
        curvature = updated(curvature, step, found.gradient - best.gradient)
        damping = next_damping(damping, gained, promised)
        if gained > 0:
            theta, best, reach = trial, found, min(2 * reach, LONGEST_STEP)
            values.append(best.value)
        elif best.information:
            # The damping shortens the next try, unless there was nothing left to gain.
            if abs(promised) < 0.1 * tolerance:
                break
        elif (reach := abs(step / units).max() / 2) < SHORTEST_STEP:
            break
    return Minimum(theta, best.value, best.variance, curvature, starting_variance)
