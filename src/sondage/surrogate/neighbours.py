"""A best-first search through kinds of member, guided by their evidence.

Crossing every kernel, structure and warp would take hundreds of fits. The search changes one thing at a time about
the best so far, and each fit starts from its parent's hyperparameters.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from sondage.gp.fitting import Estimate, estimate
from sondage.gp.kinds import Fitted
from sondage.gp.likelihood import NUGGET
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.process import Hyperparameters
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP

Scored = TypeVar("Scored", bound=Fitted | Member)
# By keyword of `GP`.
Options = dict[str, list[str]]


def choices(data: Data) -> Options:
    """What is worth varying, for data of this size, dimension and sign."""
    numeric, sites, magnitudes = int((~data.categorical).sum()), site_count(data), abs(data.y)
    # Over a narrow range the logarithm is as good as a straight line.
    logarithmic = keeps_one_sign(data.y) and magnitudes.max() > 1.2 * magnitudes.min()
    return {
        "output_warp": ["none", *["log"] * bool(logarithmic), *["shifted_log"] * bool(sites >= 8)],
        "input_warp": ["none", *["power", "log"] * bool(0 < 4 * numeric < sites)],
        "structure": ["joint", "anova", "additive", "isotropic"] if data.X.shape[1] > 1 else ["joint"],
        "kernel": ["squared_exponential", "matern52", "rational_quadratic", "matern32"],
    }


def neighbours(spec: GP, options: Options) -> Iterator[tuple[tuple[str, str], GP]]:
    for option, values in options.items():
        for value in values:
            if value != getattr(spec, option):
                yield (option, value), replace(spec, **{option: value})  # type: ignore[arg-type]


def child_of(parent: Estimate, spec: GP, data: Data, rival: float, effort: float = 1.0) -> Estimate:
    known: Hyperparameters = dict(parent.process.hyperparameters)
    if NUGGET in known:
        # What the parent put down to noise the child may explain, and a tiny nugget has no gradient.
        known[NUGGET] = [min(max(known[NUGGET][0], -20), -5 if spec.structure == parent.spec.structure else -8)]
    return estimate(spec, data, known, effort, rival=rival)


def ranked(estimates: Sequence[Scored]) -> list[Scored]:
    return sorted(estimates, key=lambda each: -each.log_evidence)


def best_of_each(estimates: Sequence[Estimate]) -> list[Estimate]:
    return list({each.spec.label: each for each in reversed(ranked(estimates))}.values())


def search(data: Data, found: Sequence[Estimate], fits: int, options: Options, effort: float = 1.0) -> list[Estimate]:
    """Adds up to `fits` neighbours of the best members, trying first the changes that were tried least."""
    tried = {each.spec: each for each in found}
    for _ in range(fits):
        uses = Counter((option, getattr(spec, option)) for spec in tried for option in options)
        for parent in (order := ranked(list(tried.values()))):
            if untried := [(change, spec) for change, spec in neighbours(parent.spec, options) if spec not in tried]:
                spec = min(untried, key=lambda pair: uses[pair[0]])[1]
                tried[spec] = child_of(parent, spec, data, order[0].log_evidence, effort)
                break
    return list(tried.values())
