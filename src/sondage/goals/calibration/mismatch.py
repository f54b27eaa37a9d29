"""How far the modelled outputs lie from the measurements, and how sure the models are of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sondage.arrays import Array, blocks
from sondage.goals.goal import Belief
from sondage.goals.response import Response, heaviest
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool

SCALE_POINTS = 256
# Every member of every output is asked at every point, so few steer the search, and more give the answer.
ROUGH_MEMBERS, FINE_MEMBERS, KEPT_WEIGHT = 3, 16, 0.97
NUMBERS_PER_BLOCK = 2_000_000
# The errors' correlations are pulled towards none, as if this many more runs had shown none.
UNCORRELATED_RUNS = 4


@dataclass(frozen=True)
class Gaps:
    """Predicted minus measured outputs, (m, k), in the units of the misfit."""

    mean: Array
    sd: Array
    correlation: Array  # (k, k), of the models' errors

    @property
    def misfit(self) -> Array:
        """The root of the mean squared gap that is expected."""
        return np.asarray(np.sqrt((self.mean**2 + self.sd**2).mean(axis=1)))

    def whitened(self, noise: float) -> tuple[Array, Array]:
        """The gaps as independent standard normals, were each point the true one, and log det(covariance/noise²)."""
        count, identity = len(self.correlation), np.eye(len(self.correlation))
        scores, volume = self.mean / noise, np.empty(len(self.mean))
        for block in blocks(len(scores), NUMBERS_PER_BLOCK // count**2):
            sd, part = self.sd[block] / noise, scores[block]
            root = np.linalg.cholesky(sd[:, :, None] * self.correlation * sd[:, None] + identity)
            for i in range(count):
                part[:, i] = (part[:, i] - np.vecdot(root[:, i, :i], part[:, :i])) / root[:, i, i]
            volume[block] = 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return scores, volume


def gap(law: Mixture, measured: float, slack: float) -> tuple[Array, Array]:
    """The mean and sd of a Gaussian that stands for the law on the way from its centre to the measurement.

    A bent link is replaced by its chord, since a log-normal's own variance says little of its short side.
    The chord ends `slack` short of the measurement, which may lie beyond what the link can give.
    """
    centres, variances = np.empty((2, *law.latent_means.shape))
    for j, (link, mean) in enumerate(zip(law.links, law.latent_means, strict=True)):
        centres[j], slope = link.output(mean), np.exp(link.log_slope(mean).clip(-100, 100))
        if link.bend:
            end = centres[j].clip(measured - slack, measured + slack)
            run = link.latent(end) - mean
            np.divide(end - centres[j], run, out=slope, where=np.isfinite(run) & (abs(run) > 1e-4))
        variances[j] = slope**2 * law.latent_variances[j]
    centre = law.weights @ centres
    return centre - measured, np.sqrt(law.weights @ (variances + (centres - centre) ** 2))


def held_out_errors(pool: Pool) -> dict[bytes, float]:
    """In sds, by run."""
    law = pool.held_out()
    data = pool.data.take(slice(len(law)))
    return dict(zip((x.tobytes() for x in data.X), (law.mean - data.y) / law.std, strict=True))


class Mismatch:
    def __init__(
        self, belief: Belief, measured: Mapping[str, float], noise: Mapping[str, float] | None, fine: bool
    ) -> None:
        self.belief, self.outputs, self.measured = belief, list(measured), np.array(list(measured.values()))
        most = FINE_MEMBERS if fine else ROUGH_MEMBERS
        self.pools = [heaviest(belief.pools[output], most, KEPT_WEIGHT) for output in measured]
        self.fine, self.knows_noise = fine, noise is not None
        self.scales = np.array([noise[output] for output in measured] if noise else self._spreads())

    def _spreads(self) -> list[float]:
        """Over the inputs' ranges, and not over the runs, which gather where the outputs match."""
        X = self.belief.region.reference(SCALE_POINTS, np.random.default_rng(0))
        spreads = [float(gap(pool.predict(X), 0.0, np.inf)[0].std()) for pool in self.pools]
        return [s if s > 1e-3 * pool.spread else pool.spread for s, pool in zip(spreads, self.pools, strict=True)]

    @cached_property
    def correlation(self) -> Array:
        """Neighbouring sensors' models err together. Taken as independent, they would seem to confirm each other."""
        errors = [held_out_errors(pool) for pool in self.pools]
        runs = list(dict.fromkeys(run for each in errors for run in each))
        table = np.nan_to_num([[each.get(run, 0.0) for run in runs] for each in errors]).clip(-3, 3)
        table /= np.linalg.norm(table, axis=1, keepdims=True) + 1e-100
        shrunk = table @ table.T * (len(runs) / (len(runs) + UNCORRELATED_RUNS))
        np.fill_diagonal(shrunk, 1.0)
        return np.asarray(shrunk)

    def at(self, X: Array) -> Gaps:
        return self._gaps([pool.predict(X) for pool in self.pools])

    def revealing(self, X: Array) -> tuple[Gaps, Array]:
        """The gaps, and (m, k): how much of each output's variance at a point a run there would remove."""
        laws, shares = zip(*(Response(pool, self.belief.depth).revealing(X) for pool in self.pools), strict=True)
        return self._gaps(laws), np.transpose(shares)

    def _gaps(self, laws: Sequence[Mixture]) -> Gaps:
        slacks = self.scales * (1.0 if self.knows_noise else 0.01)
        each = [gap(law, y, slack) for law, y, slack in zip(laws, self.measured, slacks, strict=True)]
        mean, sd = (np.transpose(each, (1, 2, 0)) / self.scales).clip(-1e50, 1e50)
        return Gaps(mean, sd, self.correlation)
