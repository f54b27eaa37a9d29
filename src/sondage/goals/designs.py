"""Designs: points of which only the inputs that the user sets matter. Uncertain ones rest at their medians."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.goals.goal import Belief, Criterion
from sondage.goals.response import Response
from sondage.goals.search import best_run
from sondage.space import Space, Value
from sondage.space.columns import split

CANDIDATES, TRIALS = 48, 16
CHEAP_CANDIDATES = 160


def nominal(X: Array, space: Space) -> Array:
    return np.where(space.uncertain, space.from_scores(np.zeros((1, len(space)))), X) if space.uncertain.any() else X


def design_space(space: Space) -> Space:
    return Space(
        {name: kind for (name, kind), law in zip(space.inputs.items(), space.uncertain, strict=True) if not law}
    )


def encoded_designs(points: Any, space: Space) -> Array:
    """From the user's points, with or without columns for the uncertain inputs."""
    own = design_space(space)
    source = split(points, len(own))
    if source.names is None and len(source.values) == len(space):
        source = replace(source, names=space.names)
    columns = own.encode(source)
    X = np.zeros((len(columns), len(space)))
    X[:, ~space.uncertain] = columns
    return nominal(X, space)


def decoded_designs(X: Array, belief: Belief) -> list[dict[str, Value]]:
    own = design_space(belief.region.space)
    return [own.expanded({name: point[name] for name in own.names}) for point in belief.decode(X)]


def best_design(criterion: Criterion, belief: Belief) -> Array:
    """One row. A design's risk is dear to compute, so under uncertainty the search is a smaller one."""
    space, crashes = belief.region.space, belief.crashes
    if space.uncertain.any():
        criterion = replace(criterion, candidates=CANDIDATES, trials=TRIALS, climbs=1, free=~space.uncertain)
    return best_run(criterion, belief.region, belief.made[:0], belief.random(5), crashes)


def run_to_learn(
    criterion: Criterion, responses: Sequence[Response], belief: Belief, stakes: Callable[[Array], Array] | None = None
) -> Criterion:
    """From a score for designs to one for runs, which choose the uncertain inputs too.

    The run is the one that removes most of the variance of the responses at the best design. A cheap run gains its
    share of what a top one would reveal. `stakes` says how much each response matters there, from 0 to 1.
    """
    if not belief.region.space.uncertain.any():
        if not belief.depth:
            return criterion

        def score(X: Array) -> Array:
            shares = np.array([each.revealing(X)[1] for each in responses]) * (stakes(X) if stakes else 1)
            return np.asarray(criterion.score(X) + np.log(shares.max(axis=0) + 1e-300))

        return replace(criterion, score=score, smooth=False, candidates=min(criterion.candidates, CHEAP_CANDIDATES))
    design = best_design(replace(criterion, smooth=False), belief)
    insights = [each.insight(design) for each in responses]
    starts = np.vstack([each.informative(design) for each in responses])
    return Criterion(lambda X: np.log(sum(insight(X)[:, 0] for insight in insights) + 1e-300), starts, candidates=32)
