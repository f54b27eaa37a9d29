"""Searching a likelihood that has many peaks, as those of periods and of regimes do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array
from sondage.gp.descent import Minimum, guessed_curvature
from sondage.gp.likelihood import NUGGET, Form
from sondage.gp.member import Data
from sondage.gp.openings import openings
from sondage.gp.regimes import Regimes
from sondage.gp.replicates import leading, site_count

MOST_OPENING_SITES = 450
WORSENING = 8.0
SOME_NOISE = -7.0


def lowest(*found: Minimum) -> Minimum:
    return min(found, key=lambda each: each.value)


@dataclass(frozen=True)
class Race:
    search: Callable[..., Minimum]
    form: Form
    data: Data
    steps: int
    lengths: list[float] | None  # of a stationary fit, if there is one

    def _afresh(self, theta: Array, most: int) -> Minimum:
        prior = self.form.prior
        return self.search(
            theta.clip(prior.low, prior.high), guessed_curvature(prior, site_count(self.data)), most=most
        )

    def _with_some_noise(self, theta: Array) -> Array:
        theta = theta.copy()
        theta[self.form.parts.get(NUGGET, slice(0))] = SOME_NOISE
        return theta

    def run(self, theta: Array) -> Minimum:
        """Every start gets a few steps, and ever fewer of them go on for more."""
        form, steps = self.form, self.steps
        starts = openings(form, leading(self.data, MOST_OPENING_SITES), theta, self.lengths)
        runners = [self._afresh(start, steps // 7) for start in starts]
        for count, most in ((3, steps // 3), (1, 2 * steps)):
            leaders = sorted(runners, key=lambda found: found.value)[:count]
            runners = [self.search(found.theta, found.curvature, most=most) for found in leaders]
        if not isinstance(form.kernel, Regimes):
            return runners[0]
        # Short length scales can stand in for a boundary that is not quite right, and then hold it there.
        smoother, lengths = self._with_some_noise(runners[0].theta), slice(form.kernel.lengths[1].stop)
        smoother[lengths] = np.maximum(smoother, form.prior.centre)[lengths]
        return lowest(runners[0], self._afresh(smoother, 2 * steps))

    def resume(self, kernel: Regimes, theta: Array, curvature: Array, expected: float) -> Minimum:
        """From the regimes of a fit to fewer runs, whose misfit leads one to expect this value."""
        best = self.search(theta, curvature)
        if best.value <= expected + WORSENING:
            return best
        # A new run on the wrong side of a sharp boundary has no gradient that would move it.
        softened, prior = self._with_some_noise(theta), self.form.prior
        softened[kernel.steepness] -= 2
        return lowest(
            best, self.search(softened.clip(prior.low, prior.high), curvature, most=2 * self.steps), self.run(theta)
        )
