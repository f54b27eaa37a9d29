"""The numerics of a failure probability: a population drawn where failure may be, the estimate, and the next run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from sondage.arrays import Array
from sondage.goals.doubt import Doubt, mass_draws
from sondage.goals.exploration import Exploration
from sondage.goals.goal import Belief, Criterion
from sondage.goals.quantities import Limit
from sondage.goals.rare import Proposal, adapted
from sondage.goals.response import Response
from sondage.goals.ties import inclusive, tied_runs

SEARCH_POINTS, DOUBTFUL, STARTS = 2048, 384, 128
REPLICATES, POINTS_PER_REPLICATE, DRAWN_POINTS = 8, 8192, 1024
# The least probability that the sampling is built to resolve, and so the least bound that is claimed.
RESOLUTION = 1e-10
DISTRUST = 2.0
# Once less than this share of the probability is at stake, runs look for branches of more than a negligible share.
SETTLING, NEGLIGIBLE = 0.5, 0.03


@dataclass(frozen=True)
class Estimate:
    probability: float  # 0 if no failure is found
    low: float
    high: float
    surrogate_sd: float
    sampling_sd: float


class Reliability:
    """`crashes` says whether a point where runs crash counts as "failure" or "safe", or is "unrelated"."""

    def __init__(self, belief: Belief, event: Limit, copula_root: Array, crashes: str) -> None:
        pool = belief.pools[event.quantity.output]
        self.belief, self.event, self.copula_root = belief, inclusive(event, pool), copula_root
        self.response, self.ties = Response(pool, belief.depth), len(tied_runs(pool, event))
        self.given, self.meaning = event, crashes
        known = belief.crashes if crashes != "unrelated" else None
        self.crashes, self.crash_fails = known, crashes == "failure"

    def _points(self, U: Array) -> Array:
        region = self.belief.region
        X = region.space.from_scores(U @ self.copula_root.T)
        chosen = ~region.space.uncertain
        if chosen.any() and (region.rules or region.candidates is not None):
            rows = (ndtr(U[:, chosen.argmax()]) * len(self._allowed)).astype(int).clip(max=len(self._allowed) - 1)
            X[:, chosen] = self._allowed[rows][:, chosen]
        return X

    @cached_property
    def _allowed(self) -> Array:
        """Settings of the inputs without a law, where rules or candidates limit them."""
        return self.belief.region.reference(4096, self.belief.random(2))

    def _margins(self, X: Array) -> Array:
        """The normal score of each point's probability of failure."""
        return self._with_crashes(X, self.response.margin(X, self.event))

    def _with_crashes(self, X: Array, margins: Array) -> Array:
        if not self.crashes:
            return margins
        # The outcome that a crash does not give needs both a run that succeeds and an output on that side.
        side = -1 if self.crash_fails else 1
        log_both = log_ndtr(side * margins) + self.crashes.log_success(X)
        return np.asarray(side * ndtri_exp(np.minimum(log_both, -1e-300)))

    def _fails(self, X: Array, count: int) -> Array:
        """Joint posterior draws of which points fail."""
        rng = self.belief.random(3)
        past = self.event.holds(self.response.draws(X, count, rng))
        if self.crashes:
            crashed = self.crashes.pool.sample(X, count, rng) < 0
            past = past | crashed if self.crash_fails else past & ~crashed
        return np.asarray(past)

    @property
    def _proposal(self) -> Proposal:
        return self.belief.once(
            self.meaning, lambda belief: Reliability(belief, self.given, self.copula_root, self.meaning)._adapted()
        )

    def _adapted(self) -> Proposal:
        def log_chance(U: Array) -> Array:
            return np.asarray(log_ndtr(self._margins(self._points(U))))

        return adapted(log_chance, len(self.copula_root), self.belief.random(7))

    def _population(self, count: int, stream: int) -> tuple[Array, Array]:
        U, log_mass = self._proposal.sample(count, self.belief.random(stream))
        return self._points(U), log_mass

    @cached_property
    def _search_population(self) -> tuple[Array, Array, Array]:
        """With the output's own margins."""
        X, log_mass = self._population(SEARCH_POINTS, 8)
        return X, log_mass, self.response.margin(X, self.event)

    def criterion(self) -> Criterion:
        if self.at_stake < SETTLING and not self.exploration.complete:
            return self.exploration.criterion()
        (X, log_mass, margins), crashes = self._search_population, self.crashes
        if not crashes:
            doubt = Doubt(self.response, X, log_mass, margins, DOUBTFUL)
            return Criterion(lambda E: np.log(doubt(E) + 1e-300), doubt.starts(STARTS), candidates=32)
        # The edge of the crashes is a second limit state. Each matters only where the other leaves it to decide.
        side, edge_margins = -1 if self.crash_fails else 1, crashes.margin(X)
        doubt = Doubt(self.response, X, log_mass + 2 * log_ndtr(edge_margins), margins, DOUBTFUL)
        edge = Doubt(Response(crashes.pool), X, log_mass + 2 * log_ndtr(side * margins), edge_margins, DOUBTFUL)
        starts = np.vstack([doubt.starts(STARTS), edge.starts(STARTS)])

        def score(E: Array) -> Array:
            return np.log(doubt(E) * crashes.success(E) + (0 if self.belief.depth else edge(E)) + 1e-300)

        return Criterion(score, starts, candidates=32, minds_crashes=True)

    def estimate(self) -> Estimate:
        # While the model is unsure, its error dwarfs that of a smaller sample.
        count = POINTS_PER_REPLICATE // (4 if self.at_stake > SETTLING else 1)
        replicates = [self._population(count, 10 + i) for i in range(REPLICATES)]
        X, log_mass = (np.concatenate(part) for part in zip(*replicates, strict=True))
        margins = self._margins(X)
        each = (np.exp(log_mass) * (margins > 0)).reshape(REPLICATES, -1).sum(axis=1)
        probability, sampling_sd = min(float(each.mean()), 1.0), float(each.std(ddof=1)) / REPLICATES**0.5
        draws = mass_draws(self._fails, X, log_mass - np.log(REPLICATES), margins, DRAWN_POINTS)
        blurred = draws + sampling_sd * self.belief.random(9).standard_t(REPLICATES - 1, len(draws))
        low, high = np.quantile(blurred, [0.025, 0.975]).clip(0, 1).tolist()
        if probability < RESOLUTION:
            return Estimate(0.0, 0.0, max(high, self.exploration.unseen, RESOLUTION), float(draws.std()), sampling_sd)
        return Estimate(probability, min(low, probability), max(high, probability), float(draws.std()), sampling_sd)

    @cached_property
    def _rough(self) -> tuple[float, float]:
        """The probability, and the mass that would be in doubt were the model much less sure than it is."""
        X, log_mass, margins = self._search_population
        margins, mass = self._with_crashes(X, margins), np.exp(log_mass)
        return max(float(mass @ (margins > 0)), RESOLUTION), float(mass @ ndtr(-abs(margins) / DISTRUST))

    @property
    def at_stake(self) -> float:
        return self._rough[1] / self._rough[0]

    @cached_property
    def exploration(self) -> Exploration:
        return Exploration(self.belief, self.copula_root, NEGLIGIBLE * min(self._rough[0], 1))
