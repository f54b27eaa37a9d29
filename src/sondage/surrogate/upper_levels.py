"""Choosing and weighing the members of a fidelity that has a cheaper one below it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from sondage.arrays import Array
from sondage.gp.blend import Blend
from sondage.gp.levels.contract import Footing
from sondage.gp.levels.fitting import calibrated, linked
from sondage.gp.levels.linked import MOST_ROWS_MISSING_A_TWIN, Linked
from sondage.gp.levels.scales import share_one_sign
from sondage.gp.levels.summed import Summed, remainder
from sondage.gp.member import Data, Member
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP
from sondage.gp.structures import STRUCTURES
from sondage.surrogate import weights
from sondage.surrogate.ladder import Ladder, footing_of
from sondage.surrogate.memory import Memory, is_recent
from sondage.surrogate.neighbours import ranked
from sondage.surrogate.pool import Pool
from sondage.surrogate.recipe import Recipe
from sondage.surrogate.results import Results

SEARCH_ROWS, REFINED_ROWS, MOST_LINKED_ROWS = 100, 400, 2000
REFINED = 3
MOST_MEMBERS, NEGLIGIBLE = 7, 0.03
# One or two runs cannot show that a cheap model misleads, so it gets the benefit of the doubt.
ALONE_UNTESTED = 0.05
# An unrelated cheap model gains up to about this much log evidence by chance.
CHANCE_EVIDENCE = 3.0

# The pool for one set of results with no level below.
Plain = Callable[[Results, Recipe, Memory | None], tuple[Pool, Memory]]


def suits_logarithms(data: Data, lower: Blend) -> bool:
    """Over a narrow range they are as good as a straight line. Near zero, the level below must be known closely."""
    sizes = abs(lower.data.y)
    if not share_one_sign(data.y, lower.data.y) or sizes.max() < 1.5 * sizes.min():
        return False
    if len(sizes) > MOST_ROWS_MISSING_A_TWIN:
        return True
    return bool(np.quantile(abs(lower.link.output(lower.held_out()[0]) - lower.data.y) / sizes, 0.9) < 1)


def default_specs(data: Data, lower: Blend) -> list[GP]:
    smooth, many = GP("squared_exponential", structure="isotropic"), data.X.shape[1] > 1
    specs = [smooth, replace(smooth, trend="linear"), replace(smooth, coupling="varying")]
    specs += [replace(smooth, coupling="nonlinear"), replace(smooth, kernel="matern52")]
    if many and len(data) > 3:
        specs += [replace(spec, structure="joint") for spec in specs]
        specs += [replace(smooth, structure="additive")]
    if suits_logarithms(data, lower):
        kept = [spec for spec in specs if spec.coupling == "linear" and spec.kernel == smooth.kernel]
        specs += [replace(spec, output_warp="log") for spec in kept[:3]]
    return specs + [replace(smooth, noise_prior="noisy")] * (data.noise is None and len(data) > 3)


def titled(spec: GP) -> GP:
    plain = replace(spec, coupling="linear").label
    return replace(spec, name={"varying": "varying ρ"}.get(spec.coupling, spec.coupling) + f": {plain}")


def as_link(spec: GP, is_large: bool) -> GP:
    """What a member keeps above the cheapest level. If it is to be summed, the link only finds ρ."""
    structure = spec.structure if spec.structure in STRUCTURES else "joint"
    link = GP(spec.kernel, spec.trend, structure, length_bounds=spec.length_bounds, noise_prior=spec.noise_prior)
    logarithmic = spec.output_warp == "log" and spec.approximation == "exact" and not is_large
    link = replace(link, output_warp="log") if logarithmic else link
    return replace(link, name=spec.label, coupling=spec.coupling, scheme=spec.scheme)


def fitted_links(
    specs: list[GP], footing: Footing, data: Data, memory: Memory, kept: int, phase: float
) -> tuple[list[Linked], Memory]:
    """Searches on the leading rows. If there are more, the best `kept` members go on to them."""
    known = {name: (np.array(theta), slope) for name, (theta, slope) in memory.get("members", {}).items()}
    searched, remembered = memory.get("searched", 0), [spec for spec in specs if spec.label in known]
    if remembered and is_recent(memory, data, phase):
        found = [linked(spec, footing, data.take(slice(REFINED_ROWS)), known[spec.label]) for spec in remembered]
    else:
        searched, found = len(data), [linked(spec, footing, data.take(slice(SEARCH_ROWS))) for spec in specs]
        if len(data) > SEARCH_ROWS:
            head = data.take(slice(REFINED_ROWS))
            found = [linked(m.relation.spec, footing, head, (m.theta, m.slope)) for m in ranked(found)[:kept]]
    members = {member.name: [member.theta.tolist(), member.slope] for member in ranked(found)[: 2 * kept]}
    return found, {"searched": searched, "members": members}


def on_all(member: Linked, data: Data) -> Linked:
    return replace(member, data=data, log_evidence=member.log_evidence * len(data) / len(member.data))


class Level:
    """The fit of one level. `kept` gathers what the next fit may start from."""

    def __init__(self, footing: Footing, results: Results, recipe: Recipe, plain: Plain, memory: Memory) -> None:
        self.footing, self.results, self.data, self.recipe = footing, results, results.data, recipe
        self.plain, self.memory = plain, memory
        self.kept: Memory = {}
        self.trust = 1.0

    def _blend(self, data: Data, spec: GP | None, key: str) -> Blend:
        """Of one member, or of the default pool, with no level below."""
        rule = self.recipe.rule if isinstance(self.recipe.rule, str) else "evidence"
        recipe = replace(self.recipe, specs=None if spec is None else [spec], rule=rule)
        pool, self.kept[key] = self.plain(replace(self.results, data=data), recipe, self.memory.get(key))
        return Blend.of(pool.members, pool.weights, data)

    def alone(self) -> list[Blend]:
        specs = self.recipe.specs
        wanted = [None] if specs is None else [spec for spec in specs if spec.coupling == "none"]
        return [self._blend(self.data, spec, "alone") for spec in wanted]

    def leaning(self) -> list[Member]:
        data, own, is_large = self.data, self.recipe.specs, len(self.data) > MOST_LINKED_ROWS
        specs = {
            spec.label: spec
            for spec in own or map(titled, default_specs(data, self.footing.blend))
            if spec.coupling != "none"
        }
        exact = [as_link(spec, is_large) for spec in specs.values()]
        known, count = self.memory.get("links", {}), len(exact) if own else REFINED
        links, self.kept["links"] = fitted_links(exact, self.footing, data, known, count, self.recipe.phase)
        self.trust = 1.0 if own else self._trust(links)
        if is_large and not own:
            return [self._summed("linear, recursive", ranked(links)[0], None)]
        members: list[Member] = []
        for member in links:
            if is_large or specs[member.name].approximation != "exact":
                members.append(self._summed(member.name, member, replace(specs[member.name], output_warp="none")))
            else:
                members.append(on_all(calibrated(member) if self.recipe.rule == "auto" else member, data))
        return members

    def _trust(self, links: list[Linked]) -> float:
        """How far the runs bear out that the level below says anything of this one.

        The best members are set against themselves with the lean taken out, so no other difference flatters them.
        """
        best = ranked(links)[:REFINED]
        specs = dict.fromkeys(replace(member.relation.spec, coupling="none", name="") for member in best)
        blind, self.kept["blind"] = fitted_links(
            [*specs], self.footing, best[0].data, self.memory.get("blind", {}), REFINED, self.recipe.phase
        )
        # Three or four runs can hardly tell, and a cheap model is usually a good one.
        chance = min(CHANCE_EVIDENCE, 2 * site_count(self.data) - 7)
        return float(expit(1.5 * (best[0].log_evidence - ranked(blind)[0].log_evidence - chance)))

    def _summed(self, name: str, link: Linked, spec: GP | None) -> Summed:
        rho = link.slope / link.relation.equal
        own = self._blend(remainder(self.data, self.footing, rho), spec, "left")
        return Summed(name, own, rho, self.footing, self.data)

    def weights(self, leaning: list[Member], alone: list[Blend], probes: Array) -> Array:
        members, rule, data = [*leaning, *alone], self.recipe.rule, self.data
        if isinstance(rule, dict):
            return np.array([rule[member.name] for member in members])
        if len(members) == 1 or data.neighbourhoods.max() < 2:
            return np.repeat([1.0, ALONE_UNTESTED * len(members)], [len(leaning), len(alone)])
        if rule == "auto" and self.recipe.specs is None:
            # By evidence, since the doubt that leaning members inherit would otherwise be held against them.
            lead = max(member.log_evidence for member in leaning) - alone[0].log_evidence
            share = max(min(float(expit(lead / 1.5)), self.trust), 1e-9)
            found = weights.robust(leaning, data, probes) if len(leaning) > 1 else np.ones(1)
            # A small share goes to few members, so that pruning leaves it.
            found **= 1 if share > 0.5 else 4
            return np.append(share * found / found.sum(), 1 - share)
        if rule == "auto":
            return weights.robust(members, data, probes)
        return weights.by_stacking(members, data) if rule == "stacking" else weights.by_evidence(members)


def upper_pool(
    below: Pool, gap: int, results: Results, recipe: Recipe, probes: Array, plain: Plain, memory: Memory
) -> tuple[Ladder, Memory]:
    level, is_default = Level(footing_of(below), results, recipe, plain, memory), recipe.specs is None
    members, alone = level.leaning(), level.alone()
    found, own = np.split(level.weights(members, alone, probes), [len(members)])
    # A pool that stands alone is weighed as one, so that it is just what ignoring the cheap runs would give.
    for blend, weight in zip(alone, own, strict=True):
        title = "alone: " * is_default
        members += [Summed(title + part.name, part, 0.0, level.footing, level.data) for part in blend.parts]
        found = np.append(found, weight * blend.weights)
    ladder = Ladder(members, found, level.data, below.findings, below=below, footing=level.footing, gap=gap)
    if not is_default:
        return ladder.keeping(np.flatnonzero(found)), level.kept
    totals = {name: found[group].sum() for name, group in ladder.groups.items()}
    best = sorted(totals, key=lambda name: -totals[name])[:MOST_MEMBERS]
    kept = [j for name in best if totals[name] > NEGLIGIBLE * totals[best[0]] for j in ladder.groups[name]]
    return ladder.keeping(kept), level.kept
