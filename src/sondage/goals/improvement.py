"""Expected improvement, in logarithms, on a front of one to three losses under constraints.

Outputs are independent, so the hypervolume that a design adds inside a box [l, u] has expectation
∏ₖ (E[(uₖ − yₖ)₊] − E[(lₖ − yₖ)₊]). With one loss there is one box, and that is the usual expected improvement.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from sondage.arrays import Array, Indices, Mask, blocks
from sondage.goals.designs import best_design, nominal, run_to_learn
from sondage.goals.goal import Belief, Criterion
from sondage.goals.hypervolume import hypervolume, leading, open_boxes, undominated
from sondage.goals.opening import distances
from sondage.goals.quantities import Limit, Quantity
from sondage.goals.risk_response import response
from sondage.goals.search import around
from sondage.goals.ties import is_tied, levelled
from sondage.surrogate.mixture import Mixture

CANDIDATES = 512
LEADERS, STARTS = 5, 128
# Error bars wide enough to be honest everywhere send too many runs to far corners, so most runs trust half the sd.
DOUBTS = (0.25, 0.25, 0.25, 0.25, 1.0)
BATCH_SPACING = 0.1
MOST_FRONT_POINTS = 100
# The corner of the hypervolume lies this share of the front's extent beyond its worst point.
CORNER_MARGIN = 0.5
# A design that was not run must meet each constraint by this normal score (97.7%), and beat the rest by one sd.
SURE, CAUTION_SDS = 2.0, 1.0
EXACT = 1e-4
# The designs tried whose risk is worked out in full, for the search and for the answer; and for a whole front.
SHORTLIST, LONGLIST = {False: 12, True: 32}, 160


class Prospects:
    def __init__(self, belief: Belief, objectives: Sequence[Quantity], limits: Sequence[Limit], fine: bool) -> None:
        self.belief, self.space = belief, belief.region.space
        self.sides = np.array([quantity.worse for quantity in objectives])
        self.objectives = [response(belief, quantity, fine) for quantity in objectives]
        self.limits = [(limit, response(belief, limit.quantity, fine)) for limit in limits]
        self.scales = np.array([each.pool.spread for each in self.objectives])
        self.fine = fine

    def _margins(self, X: Array) -> Array:
        """(constraints, m)"""
        return np.reshape([each.margin(X, limit) for limit, each in self.limits], (len(self.limits), len(X)))

    @cached_property
    def tried(self) -> Array:
        """The designs that have been run. A risk is dear to compute, so of those only the ones that may be best."""
        X = self.belief.tried
        X = X[np.sort(np.unique(nominal(X, self.space), axis=0, return_index=True)[1])]
        if not self.space.uncertain.any():
            return np.asarray(X)
        X = self._promising(X, LONGLIST, crude=True) if len(X) > 2 * LONGLIST else X
        return self._promising(X, LONGLIST if self.fine and len(self.sides) > 1 else SHORTLIST[self.fine])

    def _promising(self, X: Array, count: int, crude: bool = False) -> Array:
        """Constraints count as losses, so that the best design is kept wherever a sketch puts their limits."""
        if len(X) <= count:
            return X
        sketches = [side * each.sketch(X, crude) for side, each in zip(self.sides, self.objectives, strict=True)]
        sketches += [limit.quantity.worse * each.sketch(X, crude) for limit, each in self.limits]
        return np.asarray(X[leading(np.transpose(sketches), count)])

    def _feasible(self, X: Array) -> Mask:
        margins = self._margins(X)
        met = margins >= (SURE if self.fine else 0.0)
        # An exact run shows that it meets a constraint, however narrowly. A noisy one or a risk is only inferred.
        for i, (_, each) in enumerate(self.limits if self.fine and not self.space.uncertain.any() else []):
            met[i] |= (margins[i] >= 0) & (each.predict(X).std < EXACT * each.pool.spread)
        return np.asarray((met | self._tied(X)).all(axis=0))

    def _tied(self, X: Array) -> Mask:
        """(constraints, m)"""
        tied = np.zeros((len(self.limits), len(X)), bool)
        for i, (limit, each) in enumerate([] if self.space.uncertain.any() else self.limits):
            tied[i] = is_tied(X, each.pool, limit)
        return tied

    def constrained(self, design: Array) -> dict[str, float]:
        """The value of each constraint's quantity, by the constraint's title."""
        return {
            limit.title(self.space): limit.level if tied else float(each.predict(design).mean[0])
            for (limit, each), tied in zip(self.limits, self._tied(design)[:, 0], strict=True)
        }

    @cached_property
    def feasible(self) -> tuple[Array, Array]:
        """Those of the designs tried that meet the constraints, and their predicted losses."""
        X = self.tried[self._feasible(self.tried)]
        return X, np.transpose([each.predict(X).mean for each in self.objectives]) * self.sides

    @cached_property
    def front(self) -> tuple[Array, Array]:
        X, losses = self.feasible
        if self.fine and len(X) and not self.space.uncertain.any():
            losses = np.transpose([levelled(X, each.pool) for each in self.objectives]) * self.sides
        kept = undominated(losses)
        return X[kept], losses[kept]

    @cached_property
    def corner(self) -> Array:
        losses = self.front[1]
        return np.asarray(losses.max(axis=0) + CORNER_MARGIN * np.maximum(np.ptp(losses, axis=0), self.scales))

    @cached_property
    def _boxes(self) -> list[tuple[Array, Indices]]:
        """For each loss, its distinct finite levels, and which are each box's lower and upper one; 0 is −∞."""
        losses = self.front[1]
        losses = losses[np.unique(np.linspace(0, len(losses) - 1, MOST_FRONT_POINTS).astype(int))]
        levels = [
            np.unique(ends, return_inverse=True)
            for ends in np.array(open_boxes(losses, self.corner)).transpose(2, 0, 1)
        ]
        return [(values[1:], places.reshape(2, -1)) for values, places in levels]

    def _log_growth(self, laws: Sequence[Mixture]) -> Array:
        total = np.zeros(())
        for law, side, (levels, (low, high)) in zip(laws, self.sides, self._boxes, strict=True):
            gains = np.vstack([np.full(len(law), -np.inf), law.log_excess(side * levels[:, None], -side).clip(-1e200)])
            total = total + gains[high] + np.log(-np.expm1(np.minimum(gains[low] - gains[high], -1e-300)))
        return np.asarray(total[0] if len(total) == 1 else logsumexp(total, axis=0))

    def log_improvement(self, X: Array, doubt: float = 1.0) -> Array:
        """With the objectives' variances times `doubt`. With no feasible design yet, the chance of being one."""
        if len(X) > CANDIDATES * 2:
            return np.concatenate([self.log_improvement(X[block], doubt) for block in blocks(len(X), CANDIDATES)])
        feasible = log_ndtr(self._margins(X)).sum(axis=0)
        laws = [each.predict(X) for each in self.objectives]
        if not len(self.front[0]):
            return np.asarray(feasible if self.limits else -self.sides[0] * laws[0].mean / self.scales[0])
        # Huang et al. (2006): a run is worth less where noise would hide what it shows.
        noises = [each.noise(X, law) for each, law in zip(self.objectives, laws, strict=True)]
        hidden = np.min([noise / (noise + law.variance) for noise, law in zip(noises, laws, strict=True)], axis=0)
        # A noisy result settles little where it is believed, so without this a batch would repeat one run.
        crowded = np.exp(-0.5 * distances(X, self.belief.pending, self.belief.region) / BATCH_SPACING**2)
        worth = (1 - np.sqrt(hidden)) * (1 - np.minimum(10 * hidden, 1) * crowded.max(axis=1, initial=0))
        laws = [replace(law, latent_variances=doubt * law.latent_variances) for law in laws]
        return np.asarray(self._log_growth(laws) + feasible + np.log(np.maximum(worth, 1e-12)))

    def _log_bound_gain(self, X: Array, alpha: float) -> Array:
        """Rises as the optimistic superquantile improves, and is near the log of its lead over the best so far."""
        side = self.sides[0]
        bound = side * self.objectives[0].predict(X).superquantile(alpha, "lower" if side > 0 else "upper")
        lead = (self.front[1][0, 0] - bound) / (0.01 * self.scales[0])
        return np.asarray(np.arcsinh(lead.clip(0)) + lead.clip(max=0) + log_ndtr(self._margins(X)).sum(axis=0))

    def _starts(self) -> Array:
        """Points at all distances from the best designs."""
        X, losses = self.feasible
        best = X[np.argsort(losses[:, 0])[:LEADERS]] if len(self.sides) == 1 else self.front[0]
        if not len(best):
            return best
        count, free = (
            STARTS // (8 if self.space.uncertain.any() else 1),
            ~(self.space.categorical | self.space.uncertain),
        )
        return around(best, count, (-3, -0.7), free, self.belief.random(6))

    def criterion(self, alpha: float | None = None) -> Criterion:
        """Expected improvement or, given `alpha`, the optimistic bound."""
        score = partial(self.log_improvement, doubt=DOUBTS[len(self.belief.made) % len(DOUBTS)])
        if alpha is not None and len(self.front[0]):
            score = partial(self._log_bound_gain, alpha=alpha)
        responses = [*self.objectives, *(each for _, each in self.limits)]
        return run_to_learn(
            Criterion(score, self._starts(), CANDIDATES, smooth=True), responses, self.belief, self._stakes
        )

    def _stakes(self, X: Array) -> Array:
        """An objective matters once some design is feasible, and a constraint as far as it is in doubt."""
        objectives = np.full((len(self.objectives), len(X)), float(bool(len(self.front[0])) or not self.limits))
        chances = ndtr(self._margins(X))
        return np.vstack([objectives, np.minimum(2 * (1 - chances), 1)])

    def gain(self) -> float | None:
        """At the most promising design: in the output's units, or for a front as a share of its hypervolume."""
        if not len(self.front[0]):
            return None
        smooth = not self.space.uncertain.any()
        design = best_design(Criterion(self.log_improvement, self._starts(), CANDIDATES, smooth=smooth), self.belief)
        whole = hypervolume(self.front[1], self.corner) if len(self.sides) > 1 else 1.0
        return float(np.exp(self.log_improvement(design)[0])) / whole

    def recommended(self) -> Array:
        """The best design for one loss: the best tried, unless the model is sure of a better one. No row if none."""
        tried, losses = self.feasible
        # Until some run has met the constraints, the model's word is not taken for it.
        if not self.space.uncertain.any() and not self._feasible(self.belief.made).any():
            return tried
        best = tried[np.argsort(losses[:, 0])[: 2 * LEADERS]]
        level = losses.min() if len(tried) else self.sides[0] * self.objectives[0].pool.data.y.mean()

        def loss(X: Array) -> Array:
            law = self.objectives[0].predict(X)
            return np.asarray((self.sides[0] * law.mean + CAUTION_SDS * law.std - level) / self.scales[0])

        def shortfall(X: Array) -> Array:
            margins = [*self._margins(X), *([self.belief.crashes.margin(X)] if self.belief.crashes else [])]
            return np.asarray(
                sum((np.log1p((SURE + 0.2 - margin).clip(0) ** 2) for margin in margins), np.zeros(len(X)))
            )

        search = Criterion(lambda X: -1e3 * (loss(X) + shortfall(X)), best, CANDIDATES, smooth=True, minds_crashes=True)
        found = best_design(search, self.belief)
        X = np.vstack([best, found[shortfall(found) < 0.04]])
        return X[[loss(X).argmin()]] if len(X) else X
