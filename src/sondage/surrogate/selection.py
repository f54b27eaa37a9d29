"""The default pool: a best-first search through kinds of member, guided by their evidence.

Crossing every kernel, structure and warp would take hundreds of fits. The search starts from a few plain
members and changes one thing at a time about the best so far, each fit starting from its parent's
hyperparameters. On large data it runs on the leading sites, and fewer members go on to each larger share.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeVar

from sondage.gp.fitting import FEWEST_SITES, Estimate, estimate
from sondage.gp.kinds import Fitted, fitted
from sondage.gp.likelihood import NUGGET
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.process import Hyperparameters
from sondage.gp.replicates import leading, site_count
from sondage.gp.spec import GP
from sondage.surrogate import specialists

SMOOTH, PLAIN = GP("squared_exponential"), GP("matern52")
FITS = 18
MANY_INPUTS, DECISIVE = 12, 30.0
SEARCH_ROWS = 150
NOISE_IN_DOUBT_ROWS = 40
# (rows, members that are refitted on that many)
ROUNDS = ((450, 6), (1500, 3))
MOST_ROTATED_INPUTS = 12
GROWTH_BETWEEN_SEARCHES = 1.12

Scored = TypeVar("Scored", bound=Fitted | Member)
Known = list[tuple[GP, Hyperparameters]]


def choices(data: Data) -> dict[str, list[str]]:
    """What is worth varying, for data of this size, dimension and sign."""
    numeric, sites, magnitudes = int((~data.categorical).sum()), site_count(data), abs(data.y)
    # Over a narrow range the logarithm is as good as a straight line.
    logarithmic = keeps_one_sign(data.y) and magnitudes.max() > 1.2 * magnitudes.min()
    rotatable = 2 <= numeric <= MOST_ROTATED_INPUTS and numeric**2 < sites
    return {
        "output_warp": ["none", *["log"] * bool(logarithmic), *["shifted_log"] * bool(sites >= 8)],
        "input_warp": ["none", *["stretch", "log"] * bool(0 < 4 * numeric < sites), *["rotate"] * bool(rotatable)],
        "structure": ["joint", "anova", "additive", "isotropic"] if data.X.shape[1] > 1 else ["joint"],
        "kernel": ["squared_exponential", "matern52", "rational_quadratic", "matern32"],
    }


def neighbours(spec: GP, options: dict[str, list[str]]) -> Iterator[tuple[tuple[str, str], GP]]:
    for option, values in options.items():
        for value in values:
            other = replace(spec, **{option: value})  # type: ignore[arg-type]
            if value == "rotate":
                # Only the joint structure is the same whichever way the axes lie.
                other = replace(other, structure="joint")
            if other.input_warp != "rotate" or other.structure == "joint":
                yield (option, value), other


def inheritance(parent: Estimate, child: GP) -> Hyperparameters:
    known = dict(parent.process.hyperparameters)
    if NUGGET in known:
        # What the parent put down to noise the child may explain, and a tiny nugget has no gradient.
        known[NUGGET] = [
            min(max(known[NUGGET][0], -20), -5 if child.structure == parent.process.spec.structure else -8)
        ]
    return known


def ranked(estimates: Sequence[Scored]) -> list[Scored]:
    return sorted(estimates, key=lambda each: -each.log_evidence)


def search(data: Data, found: Sequence[Estimate], fits: int) -> list[Estimate]:
    """Adds up to `fits` neighbours of the best members, trying first the changes that were tried least."""
    options, tried = choices(data), {each.spec: each for each in found}
    for _ in range(fits):
        uses = Counter((option, getattr(spec, option)) for spec in tried for option in options)
        for parent in ranked(list(tried.values())):
            untried = [(change, spec) for change, spec in neighbours(parent.process.spec, options) if spec not in tried]
            if untried:
                spec = min(untried, key=lambda pair: uses[pair[0]])[1]
                tried[spec] = estimate(spec, data, inheritance(parent, spec))
                break
    return list(tried.values())


def noisy_twins(data: Data, found: Sequence[Estimate]) -> list[Estimate]:
    """Few runs can be interpolated whether they are noisy or not, so the pool holds both readings."""
    best = ranked(found)[0].process
    if data.noise is not None or site_count(data) > NOISE_IN_DOUBT_ROWS:
        return []
    specs = dict.fromkeys(replace(spec, noise_prior="noisy") for spec in (best.spec, SMOOTH))
    return [estimate(spec, data, best.hyperparameters | {NUGGET: [-3.0]}) for spec in specs]


def survivors(estimates: Sequence[Estimate], count: int) -> list[Estimate]:
    """The best few, with the best Matérn and the best unwarped output among them: more rows may favour those."""
    order = ranked(estimates)
    rough = [e for e in order if e.process.spec.kernel.startswith("matern")]
    unwarped = [e for e in order if e.spec.output_warp == "none" and not e.spec.has_regimes]
    return list({e.process.spec: e for e in [*order[:1], *unwarped[:1], *rough[:1], *order]}.values())[:count]


def first_round(head: Data) -> list[Estimate]:
    inputs, smooth = head.X.shape[1], estimate(SMOOTH, head)
    grouped = specialists.on_groups(head, "none") if inputs > MANY_INPUTS else []
    if grouped and ranked(grouped)[0].log_evidence > smooth.log_evidence + DECISIVE:
        # Members on all the inputs are dear, and cannot make up so much.
        logged = specialists.on_groups(head, "log") if "log" in choices(head)["output_warp"] else []
        return [smooth, *grouped, *logged]
    found = [smooth, *(estimate(replace(SMOOTH, structure=each), head) for each in choices(head)["structure"][1:3])]
    found.append(plain := estimate(PLAIN, head))
    found = search(head, found, FITS - len(found))
    found += noisy_twins(head, found)
    if inputs <= MANY_INPUTS:
        grouped = specialists.on_groups(head, ranked(found)[0].spec.output_warp)
    return specialists.with_regimes(head, found + grouped, plain)


def searched_afresh(data: Data, remembered: Known) -> list[Estimate]:
    head = leading(data, max(SEARCH_ROWS, 6 * data.X.shape[1]))
    # The leading rows may keep one sign where the rest do not.
    found = [each for each in first_round(head) if each.spec.output_warp != "log" or keeps_one_sign(data.y)]
    found = best_of_each([*found, *(estimate(spec, head, known) for spec, known in remembered[:3])])
    found = with_noise_explained(head, found)
    for sites, count in ROUNDS:
        if site_count(head) < min(sites, site_count(data)):
            head = leading(data, sites)
            found = [each.refined(head) for each in survivors(found, count)]
            if sites == ROUNDS[0][0] and head.X.shape[1] > MANY_INPUTS:
                found += specialists.on_groups(head, "none")
            found = with_noise_explained(head, found)
    return found if site_count(head) <= ROUNDS[0][0] else survivors(found, ROUNDS[-1][1])


def with_noise_explained(data: Data, found: list[Estimate]) -> list[Estimate]:
    found = found + specialists.two_scales(data, found)
    best, *others = ranked(best_of_each(found + specialists.other_noise_model(data, ranked(found)[0])))
    constant = [each for each in others if each.spec.noise_model == "constant"]
    if best.spec.noise_model == "constant" or not constant or best.log_evidence < constant[0].log_evidence + DECISIVE:
        return [best, *others]
    # Stacking judges means alone, and would keep members whose noise is plainly wrong.
    varied = [specialists.with_noise_model(each, data, "varying") for each in survivors(constant, 3)]
    return best_of_each([best, *varied, *(each for each in others if each.spec.noise_model == "varying")])


def best_of_each(estimates: Sequence[Estimate]) -> list[Estimate]:
    return list({each.spec.label: each for each in reversed(ranked(estimates))}.values())


def memory_of(estimates: Sequence[Estimate], searched: int) -> dict[str, Any]:
    known = {each.spec: each.known for each in estimates}
    return {"searched": searched, "members": [{"spec": asdict(s), "hyperparameters": h} for s, h in known.items()]}


def recalled(memory: dict[str, Any] | None) -> Known:
    return [(GP(**member["spec"]), member["hyperparameters"]) for member in (memory or {}).get("members", [])]


def is_recent(memory: dict[str, Any] | None, data: Data) -> bool:
    searched = (memory or {}).get("searched", 0)
    return bool(searched <= len(data) < GROWTH_BETWEEN_SEARCHES * searched)


def own_pool(specs: Sequence[GP], data: Data, memory: dict[str, Any] | None) -> tuple[list[Fitted], dict[str, Any]]:
    """The user's members. Those that are dear to search for go on from the last fit, until the runs have grown."""
    wanted = [asdict(spec) for spec in specs if spec.exact_only]
    recent = bool(memory and is_recent(memory, data) and str(memory.get("wanted")) == json.dumps(wanted))
    known = {spec.label: (spec, values) for spec, values in recalled(memory if recent else None)}
    estimates = [fitted(each, data, values) for each, values in (known.get(s.label, (s, None)) for s in specs)]
    dear = [e for e, spec in zip(estimates, specs, strict=True) if spec.exact_only and isinstance(e, Estimate)]
    searched = memory["searched"] if memory and recent else len(data)
    return estimates, memory_of(dear, searched) | {"wanted": json.dumps(wanted)} if dear else {}


def default_pool(data: Data, memory: dict[str, Any] | None) -> tuple[list[Estimate], int]:
    """The members, and the number of rows at the last full search. `memory` is from an earlier fit of fewer rows."""
    if site_count(data) <= FEWEST_SITES or data.y.min() == data.y.max():
        return [estimate(PLAIN, data)], 0
    options = choices(data)
    remembered = [
        (spec, known)
        for spec, known in recalled(memory)
        if spec.output_warp in options["output_warp"] and spec.input_warp in options["input_warp"]
    ]
    if memory and "wanted" in memory:
        remembered = []  # They were the user's own members.
    if not memory or not remembered or not is_recent(memory, data):
        return searched_afresh(data, remembered), len(data)
    # One more row hardly moves the hyperparameters of a large fit, though it may move a boundary.
    effort = 0.5 if site_count(data) <= SEARCH_ROWS else 0.0
    found = [estimate(spec, data, known, 0.5 if spec.has_regimes else effort) for spec, known in remembered]
    return found, memory["searched"]
