"""One weighted pool for one set of results, from the user's members or the default ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.cliques import groups_of
from sondage.gp.draws import refuse_too_many
from sondage.gp.fitting import Estimate
from sondage.gp.kinds import Fitted, draws_of
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP
from sondage.space import Space
from sondage.surrogate import large, selection, specialists, weights
from sondage.surrogate.memory import Memory, memory_of
from sondage.surrogate.neighbours import ranked
from sondage.surrogate.pool import SMALLEST_WEIGHT, Pool
from sondage.surrogate.recipe import Recipe, origins_of
from sondage.surrogate.results import Results

PROBES = 128
DRAWS, FEWEST_DRAWS, MOST_SAMPLED = 16, 4, 3
HEDGE, STRONG_EVIDENCE, FEW_SITES = 0.2, 7.0, 10


def probes_in(space: Space, rng: np.random.Generator) -> Array:
    return space.draw(rng.random((PROBES, len(space))))


def chosen_pool(
    space: Space, results: Results, recipe: Recipe, probes: Array, rng: np.random.Generator, memory: Memory | None
) -> tuple[Pool, Memory]:
    """`probes` are points between the runs, at which members are checked for wildness."""
    data, mcmc = results.data, recipe.hyperparameters == "mcmc"
    if mcmc:
        refuse_too_many(data)
    estimates: Sequence[Fitted]
    if recipe.specs is not None:
        own = recipe.specs
        able = [spec for spec in own if spec.output_warp != "log" or keeps_one_sign(data.y)]
        estimates, memory = selection.own_pool(able or own, data, memory)
        pool = weighed(estimates, recipe.rule, results, probes)
    elif large.is_large(data):
        pool, memory = large.large_pool(data, memory, recipe.rule)
        return with_groups(pool, large.specs_of(memory), space), memory
    else:
        estimates, searched = selection.default_pool(data, memory, origins_of(space), recipe.phase)
        pool = weights.pruned(weighed(estimates, recipe.rule, results, probes), MOST_SAMPLED if mcmc else None)
        remembered = ranked(estimates)[:3] + [e for e in estimates if e.spec.label in pool.groups]
        memory = memory_of(remembered, searched)
    by_name = {each.spec.label: each for each in estimates}
    return with_groups(with_draws(pool, by_name, recipe, rng), [each.spec for each in estimates], space), memory


def with_draws(pool: Pool, estimates: dict[str, Fitted], recipe: Recipe, rng: np.random.Generator) -> Pool:
    """Each member that is sampled hands its weight to its draws."""
    members, shares, diagnostics = list[Member](), list[float](), {}
    for member, weight in zip(pool.members, pool.weights, strict=True):
        count = max(round(DRAWS * weight), FEWEST_DRAWS)
        draws = draws_of(estimates[member.name], pool.data, recipe.hyperparameters == "mcmc", count, rng)
        group = [member]
        if draws and draws.diagnostics:
            diagnostics[member.name] = draws.diagnostics
            group = [each.posterior(pool.data) for each in draws.estimates]
            if recipe.rule == "auto":
                group = [weights.calibrated(each, pool.data, sampled=True) for each in group]
        members += group
        shares += [weight / len(group)] * len(group)
    return Pool(members, np.array(shares), pool.data, {"diagnostics": diagnostics}) if diagnostics else pool


def with_groups(pool: Pool, specs: Sequence[GP], space: Space) -> Pool:
    """Notes the groups of inputs of the weightiest member that has any, unless it hardly counts."""
    by_name = {spec.label: spec for spec in specs}
    for name, own in sorted(pool.groups.items(), key=lambda item: -pool.weights[item[1]].sum()):
        if (groups := groups_of(by_name[name], len(space))) and pool.weights[own].sum() > 0.1:
            return replace(pool, findings={**pool.findings, "groups": [[space.names[i] for i in g] for g in groups]})
    return pool


def weighed(estimates: Sequence[Fitted], rule: str | dict[str, float], results: Results, probes: Array) -> Pool:
    data: Data = results.data
    if isinstance(rule, dict):
        estimates = [e for e in estimates if rule[e.spec.label] > 0]
        if not estimates:
            raise InputError("Every member with a weight needs results of one sign. Give weight to another member.")
    members: list[Member] = [each.posterior(data) for each in estimates]
    if rule == "auto":
        members = [weights.calibrated(member, data) for member in members]
    if isinstance(rule, dict):
        found = np.array([rule[member.name] for member in members])
    elif len(members) == 1 or data.neighbourhoods.max() < 2:
        found = np.ones(len(members))
    elif rule != "evidence" and (large.is_large(data) or any(e.spec.approximation != "exact" for e in estimates)):
        found = large.by_held_out(members, data, rule)
    elif rule == "bayes":
        found = weights.by_bayes([e.spec for e in estimates], data.take(np.argsort(results.rows)))
    elif rule == "evidence":
        found = weights.by_evidence(members)
    elif rule == "stacking":
        found = weights.by_stacking(members, data)
    else:
        found = hedged(robust(estimates, members, data, probes), estimates, site_count(data))
    return Pool(members, found / found.sum(), data)


def hedged(found: Array, estimates: Sequence[Fitted], sites: int) -> Array:
    """The best member that reads the runs as noisy keeps a share, until the evidence against it is strong.

    Few noisy runs can often be interpolated by luck, at a narrow peak of the likelihood that flatters the evidence.
    This stands in for integrating over the noise, which is where MCMC gains most of its coverage.
    """
    evidence, found = np.array([each.log_evidence for each in estimates]), found / found.sum()
    noisy = np.flatnonzero([each.spec.noise_prior == "noisy" for each in estimates])
    if len(noisy):
        best = noisy[evidence[noisy].argmax()]
        strong = STRONG_EVIDENCE - max(sites - FEW_SITES, 0)
        wanted = HEDGE * expit((strong - evidence.max() + evidence[best]) / 1.5)
        found[best] += max(wanted - found[noisy].sum(), 0) / (1 - wanted)
    return np.asarray(found)


def robust(estimates: Sequence[Fitted], members: list[Member], data: Data, probes: Array) -> Array:
    """Members with regimes are weighed apart: their held-out errors say nothing of where the boundary was put."""
    exact = {j: each for j, each in enumerate(estimates) if isinstance(each, Estimate)}
    rough = [j for j, each in exact.items() if each.spec.has_regimes]
    rest = [j for j in range(len(members)) if j not in rough]
    if not rough or not rest:
        return weights.robust(members, data, probes)
    found, rival = np.zeros(len(members)), max(estimates[j].log_evidence for j in rest)
    wildness = weights.wildness_of([members[j] for j in rough], data, probes)
    found[rough] = specialists.regime_shares([exact[j] for j in rough], wildness, rival, data)
    # A small reserve goes to few members, so that pruning leaves it.
    shares = weights.robust([members[j] for j in rest], data, probes) ** (3 if found.sum() > 0.5 else 1)
    found[rest] = (1 - found.sum()) * shares / shares.sum()
    return found.clip(SMALLEST_WEIGHT)
