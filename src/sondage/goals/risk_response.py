"""The posterior of a quantity's risk over designs, for a pool."""

import numpy as np

from sondage.arrays import Array, blocks
from sondage.goals.goal import Belief
from sondage.goals.outcomes import KEPT, Outcomes, WorstOutcomes
from sondage.goals.quantities import Quantity
from sondage.goals.response import Response, heaviest
from sondage.goals.risk import Mean
from sondage.goals.risk_paths import ANCHORS, POINTS_PER_BLOCK, RiskPaths, RiskView
from sondage.gp.links import Affine
from sondage.gp.member import View
from sondage.surrogate.mixture import Mixture

# Outcomes in the tail that decides a risk, and in all: few to steer the search, more for the answer.
ROUGH, FINE = (6, 2 * ANCHORS), (48, 512)
CRUDE_OUTCOMES, MOST_OUTCOMES = 8, 16_384
MOST_MEMBERS = 3


class RiskResponse(Response):
    points_per_design = ANCHORS

    def __init__(self, belief: Belief, quantity: Quantity, fine: bool) -> None:
        super().__init__(heaviest(belief.pools[quantity.output], MOST_MEMBERS), belief.depth)
        self.links = [Affine(0.0, 1.0)] * len(self.links)
        self.belief, self.risk, self.worse = belief, quantity.risk or Mean(), quantity.worse
        outcomes, rng = self._outcomes(fine), belief.random(11)
        self.paths = [RiskPaths(member, self.risk, self.worse, outcomes, fine, rng) for member in self.pool.members]

    def _outcomes(self, fine: bool) -> Outcomes:
        tail, fewest = FINE if fine else ROUGH
        count = min(1 << (max(int(tail / self.risk.tail), fewest) - 1).bit_length(), MOST_OUTCOMES)
        kind = Outcomes if fine or count <= 2 * KEPT else WorstOutcomes
        return kind(self.belief.region.space, count, self.belief.random(1))

    def view(self, member: int, X: Array) -> RiskView:
        return self.paths[member].at(X)

    def run_view(self, view: View, X: Array) -> RiskView:
        return RiskView(view, X[:, None], np.ones((len(X), 1)), view.mean, view.variance)

    def informative(self, X: Array) -> Array:
        return self.paths[0].moments(X)[0].reshape(-1, X.shape[1])

    def predict(self, X: Array) -> Mixture:
        means, variances = np.swapaxes([paths.moments(X)[2:] for paths in self.paths], 0, 1)
        return Mixture(self.pool.weights, self.links, means, variances)

    def noise(self, X: Array, law: Mixture) -> Array:
        return np.zeros(len(X))

    def sketch(self, X: Array, crude: bool = False) -> Array:
        """From the weightiest member's mean alone."""
        member, losses, space = self.pool.members[0], np.empty(len(X)), self.belief.region.space
        outcomes = Outcomes(space, CRUDE_OUTCOMES, self.belief.random(1)) if crude else self._outcomes(fine=False)
        for block in blocks(len(X), POINTS_PER_BLOCK // outcomes.size):
            points = outcomes.of(X[block], member, self.worse)
            values = member.link.output(member.at(points.reshape(-1, X.shape[1])).mean)
            losses[block] = self.risk(self.worse * values.reshape(-1, outcomes.size), outcomes.count)
        return self.worse * losses


def response(belief: Belief, quantity: Quantity, fine: bool = False) -> Response:
    if belief.region.space.uncertain.any():
        return RiskResponse(belief, quantity, fine)
    return Response(belief.pools[quantity.output], belief.depth)
