"""The default pool's members. They are searched for on the leading sites, and fewer go on to each larger share."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from sondage.gp.fitting import FEWEST_SITES, Estimate, estimate
from sondage.gp.kinds import Fitted, fitted
from sondage.gp.likelihood import NUGGET
from sondage.gp.member import Data
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.replicates import leading, site_count
from sondage.gp.spec import GP, Origins
from sondage.surrogate import specialists
from sondage.surrogate.directions import one_ridge_more, with_directions
from sondage.surrogate.memory import Known, Memory, is_recent, memory_of, recalled
from sondage.surrogate.neighbours import best_of_each, choices, ranked, search

SMOOTH, PLAIN = GP("squared_exponential"), GP("matern52")
FITS = 16
MANY_INPUTS, DECISIVE = 12, 30.0
FEWEST_SEARCH_SITES, SEARCH_SITES = 100, 150
IN_DOUBT = 0.03  # a held-out error, over the sd of the results
NOISE_IN_DOUBT_ROWS = 40
# Leads in log evidence per site. Groups are not tried where ridges lead by the second.
FAR_BEHIND, PAST_GROUPS = 0.3, 1.0
LEAST_EFFORT, REFINING = 0.1, 0.7
# After the search, so many members are refitted on so many sites.
SECOND_MEMBERS, SECOND_SITES = 6, 450
LAST_MEMBERS, LAST_SITES = 3, 1500


def noisy_twins(data: Data, found: Sequence[Estimate]) -> list[Estimate]:
    """Few runs can be interpolated whether they are noisy or not, so the pool holds both readings."""
    best = ranked(found)[0].process
    if data.noise is not None or site_count(data) > NOISE_IN_DOUBT_ROWS:
        return []
    specs = dict.fromkeys(replace(spec, noise_prior="noisy") for spec in (best.spec, SMOOTH))
    return [estimate(spec, data, best.hyperparameters | {NUGGET: [-3.0]}) for spec in specs]


def survivors(estimates: Sequence[Estimate], count: int) -> list[Estimate]:
    """The best few, among them the best with a plain output, a Matérn, and no ridges: more rows may favour those."""
    order = ranked(estimates)
    simple = [e for e in order if not e.spec.ridges]
    unwarped = [e for e in [order[0], *simple] if e.spec.output_warp == "none" and not e.spec.has_regimes]
    rough = [e for e in order if e.spec.kernel.startswith("matern")]
    return list({e.spec: e for e in [*order[:1], *unwarped[:1], *rough[:1], *simple[:1], *order]}.values())[:count]


def lead(best: Estimate, other: Estimate, data: Data) -> float:
    """In log evidence per site, which is about the log of the ratio of their errors."""
    return (best.log_evidence - other.log_evidence) / site_count(data)


def first_round(head: Data, origins: Origins, effort: float) -> list[Estimate]:
    inputs, options, smooth = head.X.shape[1], choices(head), estimate(replace(SMOOTH, origins=origins), head)
    grouped = specialists.on_groups(head, "none") if inputs > MANY_INPUTS else []
    if grouped and ranked(grouped)[0].log_evidence > smooth.log_evidence + DECISIVE:
        # Members on all the inputs are dear, and cannot make up so much.
        logged = specialists.on_groups(head, "log") if "log" in options["output_warp"] else []
        return [smooth, *grouped, *logged]
    plain = estimate(replace(PLAIN, origins=origins), head)
    found = search(head, [smooth, plain], 2, {"structure": options["structure"][:3]})
    found = with_directions(head, search(head, found, FITS - len(found), options), effort)
    found += noisy_twins(head, found)
    best, unridged = ranked(found)[0], ranked([each for each in found if not each.spec.ridges])[0]
    if inputs <= MANY_INPUTS and lead(best, unridged, head) < PAST_GROUPS:
        grouped = specialists.on_groups(head, best.spec.output_warp)
    return specialists.with_regimes(head, found + grouped, plain)


def refined(fewer: Data, data: Data, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Unless the best now fits worse, a few steps do for those far behind on `fewer` rows, and a third with ridges."""
    best, *others = estimates
    found = [best.refined(data, REFINING)]
    holds = found[0].misfit < best.misfit
    for each in others:
        is_twin = each.spec.ridges and sum(bool(e.spec.ridges) for e in found) > 1
        effort = LEAST_EFFORT if holds and (is_twin or lead(best, each, fewer) > FAR_BEHIND) else REFINING
        found.append(each.refined(data, effort, rival=ranked(found)[0].log_evidence))
    return found


def searched_first(data: Data) -> Data:
    """The sites for the search. A response that they leave in doubt gets more, as far as half of all there are."""
    inputs = data.X.shape[1]
    head = leading(data, max(FEWEST_SEARCH_SITES, min(10 * inputs, SEARCH_SITES), 6 * inputs))
    if (more := min(site_count(data) // 2, SEARCH_SITES)) <= site_count(head):
        return head
    member = estimate(SMOOTH, head).posterior(head)
    missed = (member.held_out()[0] - member.link.latent(head.y)).std()
    return leading(data, more) if missed > IN_DOUBT else head


def searched_afresh(data: Data, remembered: Known, origins: Origins) -> list[Estimate]:
    inputs = data.X.shape[1]
    head = searched_first(data)
    # Fits that will go on to more rows need not be finished.
    found = first_round(head, origins, 1.0 if head is data else 0.55)
    # The leading rows may keep one sign where the rest do not.
    found = [each for each in found if each.spec.output_warp != "log" or keeps_one_sign(data.y)]
    if site_count(head) < min(SECOND_SITES, site_count(data)):
        fewer, head = head, leading(data, SECOND_SITES)
        found = refined(fewer, head, survivors(with_noise_explained(fewer, found), SECOND_MEMBERS))
        if inputs > MANY_INPUTS:
            found += specialists.on_groups(head, "none")
        elif head is not data:
            found += one_ridge_more(head, ranked(found)[0])
    found += [estimate(spec, head, known, 0.5, rival=ranked(found)[0].log_evidence) for spec, known in remembered[:3]]
    found = with_noise_explained(head, best_of_each(found))
    if site_count(head) < min(LAST_SITES, site_count(data)):
        fewer, head = head, leading(data, LAST_SITES)
        found = with_noise_explained(head, refined(fewer, head, survivors(found, LAST_MEMBERS)))
    return found if site_count(head) <= SECOND_SITES else survivors(found, LAST_MEMBERS)


def with_noise_explained(data: Data, found: list[Estimate]) -> list[Estimate]:
    found = found + specialists.two_scales(data, found)
    best, *others = ranked(best_of_each(found + specialists.other_noise_model(data, ranked(found)[0])))
    constant = [each for each in others if each.spec.noise_model == "constant"]
    if best.spec.noise_model == "constant" or not constant or best.log_evidence < constant[0].log_evidence + DECISIVE:
        return [best, *others]
    # Stacking judges means alone, and would keep members whose noise is plainly wrong.
    varied = [specialists.with_noise_model(each, data, "varying") for each in survivors(constant, 3)]
    return best_of_each([best, *varied, *(each for each in others if each.spec.noise_model == "varying")])


def own_pool(specs: Sequence[GP], data: Data, memory: Memory | None) -> tuple[list[Fitted], Memory]:
    """The user's members. Those that are dear to search for go on from the last fit, until the runs have grown."""
    wanted = [asdict(spec) for spec in specs if spec.exact_only]
    recent = bool(memory and is_recent(memory, data) and str(memory.get("wanted")) == json.dumps(wanted))
    known = {spec.label: (spec, values) for spec, values in recalled(memory if recent else None)}
    estimates = [fitted(each, data, values) for each, values in (known.get(s.label, (s, None)) for s in specs)]
    dear = [e for e, spec in zip(estimates, specs, strict=True) if spec.exact_only and isinstance(e, Estimate)]
    searched = memory["searched"] if memory and recent else len(data)
    return estimates, memory_of(dear, searched) | {"wanted": json.dumps(wanted)} if dear else {}


def default_pool(
    data: Data, memory: Memory | None, origins: Origins = None, phase: float = 0.0
) -> tuple[list[Estimate], int]:
    """The members, and the number of rows at the last full search. `memory` is from an earlier fit of fewer rows."""
    if site_count(data) <= FEWEST_SITES or data.y.min() == data.y.max():
        return [estimate(PLAIN, data)], 0
    options = choices(data)
    remembered = [
        (replace(spec, origins=origins), known)
        for spec, known in recalled(memory)
        if spec.output_warp in options["output_warp"] and spec.input_warp in [*options["input_warp"], "rotate"]
    ]
    if memory and "wanted" in memory:
        remembered = []  # They were the user's own members.
    if not memory or not remembered or not is_recent(memory, data, phase):
        return searched_afresh(data, remembered, origins), len(data)
    # One more row hardly moves the hyperparameters of a large fit, though it may move a boundary.
    effort = 0.5 if site_count(data) <= SEARCH_SITES else 0.0
    found = [estimate(spec, data, known, 0.5 if spec.has_regimes else effort) for spec, known in remembered]
    return found, memory["searched"]
