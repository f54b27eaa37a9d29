"""Sobol indices of the predicted mean, with intervals from the posterior's sample paths."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import qmc

from sondage.arrays import Array, blocks
from sondage.display import Tabled
from sondage.errors import InputError
from sondage.gp.linalg import independent_rows
from sondage.gp.member import Member
from sondage.limits import MAX_SOBOL_POINTS
from sondage.space import Space
from sondage.surrogate.pool import Pool

REPLICATES, FEWEST_POINTS = 16, 256
PATHS, ANCHORS, BLOCK = 200, 256, 256
Function = Callable[[Array], Array]  # from (m, d) points to (functions, m) values


@dataclass(frozen=True)
class Sensitivity(Tabled):
    """Shares of the output's variance, by input: `first` alone, and `total` with its interactions.

    Inputs vary independently, by their laws or evenly over their ranges. Intervals hold with 95% probability.
    """

    first: dict[str, float]
    total: dict[str, float]
    first_interval: dict[str, tuple[float, float]]
    total_interval: dict[str, tuple[float, float]]

    def __str__(self) -> str:
        width, form = max(map(len, self.first)), "{:5.1%} ({:5.1%} to {:5.1%})".format
        return "\n".join(
            f"{name:{width}}  alone {form(self.first[name], *self.first_interval[name])}"
            f"  in all {form(self.total[name], *self.total_interval[name])}"
            for name in sorted(self.total, key=lambda name: -self.total[name])
        )


def evaluations(function: Function, A: Array, B: Array) -> Array:
    """(d + 2, functions, m) values at A, at B, and at A with each column in turn from B."""
    return np.array([function(A), function(B), *(function(np.where(i, B, A)) for i in np.eye(A.shape[1], dtype=bool))])


def indices(values: Array) -> Array:
    """(2, functions, d): first-order and total indices, by the estimators of Saltelli et al. (2010) and Jansen."""
    values = values - values[:2].mean(axis=(0, 2), keepdims=True)
    changes, variance = values[2:] - values[0], (values[:2] ** 2).mean(axis=(0, 2)) + 1e-300
    return np.asarray((np.mean([values[1] * changes, changes**2 / 2], axis=3) / variance).mT)


def medians(member: Member, X: Array) -> Array:
    return member.link.output(np.concatenate([member.at(X[block]).mean for block in blocks(len(X), BLOCK)]))[None]


def paths(member: Member, anchors: Array, count: int, rng: np.random.Generator) -> Function:
    """Functions drawn from the posterior at the anchors, and kriged between them."""
    known = member.at(anchors)
    rows, whitener = independent_rows(known.covariance(known), member.rounding)
    known, loadings = known.take(rows), rng.standard_normal((count, len(rows))) @ whitener

    def values(X: Array) -> Array:
        views = (member.at(X[block]) for block in blocks(len(X), BLOCK))
        return np.hstack([member.link.output(view.mean + loadings @ known.covariance(view)) for view in views])

    return values


def sensitivity(pool: Pool, space: Space, rng: np.random.Generator, points: int) -> Sensitivity:
    if type(points) is not int or not FEWEST_POINTS <= points <= MAX_SOBOL_POINTS or points.bit_count() > 1:
        raise InputError(f"points is {points!r}. Give a power of 2 from {FEWEST_POINTS} to {MAX_SOBOL_POINTS:,}.")
    if not np.ptp(pool.data.y):
        raise InputError("All results are equal, so there is no variance to share out. Add runs that differ.")

    A, B = map(space.draw, np.hsplit(qmc.Sobol(2 * len(space), rng=rng).random(points), 2))
    few, leader = max(points // REPLICATES, FEWEST_POINTS), pool.members[int(pool.weights.argmax())]
    whole = evaluations(lambda X: pool.predict(X).mean[None], A[:few], B[:few])
    # One member is asked at all the points. The pool differs from it by little, which a few of them measure.
    led = evaluations(partial(medians, leader), A, B)
    if not np.ptp(whole[:2]) or not np.ptp(led[:2]):
        raise InputError("The model finds no effect of the inputs to share out. Add runs at other settings.")

    def by_parts(count: int) -> Array:
        everywhere, here, of_pool = (
            np.concatenate([indices(part) for part in np.split(values, count, axis=2)], axis=1)
            for values in (led, led[..., :few], whole)
        )
        return np.asarray(everywhere - here + of_pool)

    # Parts of a Sobol sequence scatter more than the whole is wrong, so this error is on the safe side.
    estimate, sampling_sd = by_parts(1)[:, 0], by_parts(REPLICATES).std(axis=1, ddof=1, keepdims=True) / REPLICATES**0.5

    # On the same points, a path's indices differ from the mean's by the surrogate's error and little else.
    shares = zip(pool.members, rng.multinomial(PATHS, pool.weights), strict=True)
    drawn = (paths(member, B[-ANCHORS:], count, rng) for member, count in shares if count)
    errors = np.concatenate([indices(evaluations(each, A[:few], B[:few])) for each in drawn], axis=1) - indices(whole)
    errors += sampling_sd * rng.standard_t(REPLICATES - 1, errors.shape)
    low, high = np.quantile(errors, [0.025, 0.975], axis=1)
    ends = (estimate[..., None] + np.stack([np.minimum(low, 0), np.maximum(high, 0)], axis=-1)).clip(0, 1).tolist()
    first, total = (dict(zip(space.names, row, strict=True)) for row in estimate.clip(0, 1).tolist())
    return Sensitivity(first, total, *({n: (a, b) for n, (a, b) in zip(space.names, row, strict=True)} for row in ends))
