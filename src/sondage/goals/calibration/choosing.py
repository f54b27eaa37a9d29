"""The worth of a run. Steps take turns: one improves the best match, the next settles what else could match."""

import numpy as np
from scipy.special import log_ndtr

from sondage.arrays import Array
from sondage.goals.calibration.matching import NOISE_RANGE, Matching
from sondage.goals.calibration.mismatch import Gaps
from sondage.goals.goal import Criterion
from sondage.goals.search import around
from sondage.gp.links import Exponential

STARTS, JITTERED = 16, 96
# A fall in χ² smaller than this is of no use to anyone.
USEFUL_FALL = 0.01
LOG_NORMAL = Exponential(0.0, 1.0, 1.0)


def log_fall(gaps: Gaps, level: Array) -> Array:
    """log E[(level − Σ gap²)₊], with the sum taken as log-normal. Its mean and variance are exact."""
    pulls, variances, correlation = gaps.mean * gaps.sd, gaps.sd**2, gaps.correlation
    mean = (gaps.mean**2 + variances).sum(axis=1) + 1e-100
    variance = 4 * np.vecdot(pulls @ correlation, pulls) + 2 * np.vecdot(variances @ correlation**2, variances)
    spread = np.log1p(variance / mean**2) + 1e-16
    return LOG_NORMAL.log_excess(np.log(mean) - spread / 2, np.sqrt(spread), level, -1.0).clip(-1e12)


def log_plausibility(squares: Array, count: int) -> Array:
    """log P(χ² > squares) with `count` degrees of freedom, by Wilson and Hilferty's cube root."""
    variance = 2 / (9 * count)
    return np.asarray(log_ndtr((1 - variance - np.cbrt(squares / count)) / np.sqrt(variance)))


def _around(matching: Matching, X: Array) -> Array:
    return around(X, JITTERED, (-4, -1), ~matching.space.categorical, matching.belief.random(6))


def improving(matching: Matching) -> Criterion:
    """The expected fall in the loss, from the outputs' laws (Astudillo and Frazier, 2019)."""
    noise, tried, at = matching.noise, matching.tried, matching.mismatch.at
    tried = tried if len(tried) else matching.survey[0]
    best = matching.loss(tried, at(tried), noise).min()

    def score(X: Array) -> Array:
        (gaps, shares), room = matching.mismatch.revealing(X), best - (matching.space.surprise(X) ** 2).sum(axis=1)
        revealed = np.average(shares, axis=1, weights=gaps.sd**2 + 1e-200)
        return np.asarray(log_fall(gaps, room * noise**2) - 2 * np.log(noise) + np.log(revealed + 1e-300))

    bold = matching.descend(matching.minima, lambda gaps, _: gaps.mean / noise)
    return Criterion(
        score, _around(matching, np.vstack([matching.minima, bold, (matching.minima + bold) / 2])), climbs=0
    )


def settling(matching: Matching) -> Criterion:
    """What a run would tell of the measurements at its own inputs, times the chance that those could match."""
    noise = max(matching.noise, matching.left, NOISE_RANGE[0])

    def score(X: Array) -> Array:
        (gaps, shares), prior = matching.mismatch.revealing(X), (matching.space.surprise(X) ** 2).sum(axis=1)
        revealed = shares * gaps.sd**2
        information = np.log1p(revealed / (noise**2 + (gaps.sd**2 - revealed).clip(0))).sum(axis=1) / 2
        squares = (gaps.whitened(noise)[0] ** 2).sum(axis=1) + prior
        return np.asarray(log_plausibility(squares, matching.count + matching.priors) + np.log(information + 1e-300))

    return Criterion(score, _around(matching, matching.plausible(noise, STARTS, 1.0)), climbs=0)


def criterion(matching: Matching) -> Criterion:
    if (len(matching.belief.made) + matching.belief.cheap) % 2 == 0:
        return settling(matching)
    is_done = matching.count * (matching.reached**2 - matching.left**2) < USEFUL_FALL * matching.noise**2
    return settling(matching) if is_done else improving(matching)
