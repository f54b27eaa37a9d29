"""A study's definition as live objects, and its passage to and from the journal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any

from sondage import limits
from sondage.errors import InputError
from sondage.goals import Goal, goal_from
from sondage.names import fold, listing, match
from sondage.simulators.templates import FIDELITY
from sondage.space import Region, Space
from sondage.space.inputs import finite
from sondage.study.events import Fidelities, Setup
from sondage.study.fidelities import are_timed, checked_fidelities
from sondage.study.grid import Grid, checked_sizes, goal_on_means

# Columns that a study's tables have besides its inputs and outputs.
ID, STATUS, REASON = BOOKKEEPING = ("id", "status", "reason")
SECONDS = "seconds"


def fidelity_columns(fidelities: Fidelities) -> list[str]:
    """The further columns of a study with these fidelities."""
    return [FIDELITY, SECONDS] if are_timed(fidelities) else [FIDELITY] if fidelities else []


@dataclass(frozen=True)
class Plan:
    region: Region  # where the search goes: with a grid, over the design inputs alone
    goal: Goal
    outputs: list[str]  # the goal's, then any others that are to be recorded
    seed: int = 0
    model: dict[str, Any] = field(default_factory=dict)  # those of the keywords of `fit` that were given
    absent_rules: Sequence[str] = ()  # predicates that the study was made with, and opened without
    fidelities: Fidelities = field(default_factory=dict)
    grid: Grid | None = None

    @property
    def space(self) -> Space:
        """All the inputs of a run."""
        return self.grid.space if self.grid else self.region.space

    def setup(self, source: str = "") -> Setup:
        model = self.model | ({"pool": list(map(asdict, self.model["pool"]))} if "pool" in self.model else {})
        rules = self.region.rules
        return Setup(
            inputs=_plain(self.space.state()),
            outputs=self.outputs,
            goal=_plain(self.goal.state()),
            seed=self.seed,
            rules=[rule for rule in rules if isinstance(rule, str)],
            predicates=[getattr(rule, "__name__", type(rule).__name__) for rule in rules if callable(rule)],
            candidates=self.region.candidates,
            model=_plain(model),
            fidelities=self.fidelities,
            samples=self.grid.sizes if self.grid else [],
            source=source,
        )


def _plain(state: Any) -> Any:
    """As it will be read back, with lists for tuples, so that an unchanged plan compares equal."""
    return json.loads(json.dumps(state, default=float))


def stored_maps(setup: Setup) -> dict[str, dict[str, Any]]:
    """By field."""
    return {state["field"]: state["map"] for state in setup.inputs.values() if "map" in state}


def keeping_maps(setup: Setup, old: Setup) -> Setup:
    """With the stored map for any that was learnt again from the same examples, which need not give the same one."""
    inputs, kept = dict(setup.inputs), stored_maps(old)
    for name, state in inputs.items():
        if "map" in state and (known := kept.get(state["field"])) and known["source"] == state["map"]["source"]:
            inputs[name] = state | {"map": known}
    return replace(setup, inputs=inputs)


def restored(setup: Setup, predicates: Sequence[Any] = ()) -> Plan:
    try:
        space = Space.from_state(setup.inputs)
        grid = Grid(space, setup.samples) if setup.samples else None
        region = Region(grid.searched if grid else space, [*setup.rules, *predicates], setup.candidates)
        model = setup.model | ({"pool": members(setup.model["pool"])} if "pool" in setup.model else {})
    except (TypeError, LookupError) as error:
        raise InputError(f"The journal's last setup line is damaged ({error!r}). Restore it from a backup.") from None
    absent = setup.predicates if len(predicates) < len(setup.predicates) else ()
    return Plan(region, goal_from(setup.goal), setup.outputs, setup.seed, model, absent, setup.fidelities, grid)


def members(pool: Iterable[Mapping[str, Any]]) -> list[Any]:
    from sondage.gp.spec import GP

    keys = GP.__dataclass_fields__
    return [GP(**{match(key, keys, "key of a pool member"): value for key, value in m.items()}) for m in pool]


def checked_plan(
    inputs: Any,
    goal: Any,
    *,
    outputs: Sequence[str],
    seed: Any,
    rules: Any,
    candidates: Any,
    fidelities: Any,
    samples: Any,
    **model: Any,
) -> Plan:
    """The plan, or an InputError for whatever would spoil the study later."""
    if isinstance(goal, type) or not all(hasattr(goal, name) for name in ("outputs", "criterion", "state")):
        raise InputError(f"The goal is {goal!r}. Give one such as sd.Learn('stress').")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number of 0 or more.")
    recorded = list(dict.fromkeys([*goal.outputs, *([outputs] if isinstance(outputs, str) else outputs)]))
    table = None if candidates is None else _candidate_table(candidates)
    space = Space(inputs) if inputs is not None or table is None else _inferred(table, recorded)
    levels, options = checked_fidelities(fidelities), _model_options(recorded, **model)
    _check_names([*space.names, *space.fields, *recorded], [*BOOKKEEPING, *fidelity_columns(levels)])
    grid = None if samples is None else Grid(space, checked_sizes(samples, len(levels)))
    _check_members(options.get("pool", []), grid.searched if grid else space)
    if grid is None:
        region = Region(space, rules, table)
        goal.check(space)
        region.check()
        return Plan(region, goal, recorded, int(seed), options, (), levels)
    on_means = goal_on_means(goal)
    _check_names(space.names, [FIDELITY])
    noise = options.get("noise")
    if any(noise.values() if isinstance(noise, dict) else [noise]):
        raise InputError("noise is that of one run, and samples averages many. Leave noise out to learn it, or give 0.")
    try:
        region = Region(grid.searched, rules, table)
        on_means.check(region.space)
        region.check()
    except InputError as error:
        raise InputError(f"{error} With samples, the search is over {listing(grid.design)} alone.") from None
    return Plan(region, goal, recorded, int(seed), options, (), levels, grid)


def _check_members(pool: Sequence[Any], space: Space) -> None:
    """A kernel's formula may name inputs."""
    for member in pool:
        from sondage.surrogate.recipe import resolved

        resolved(member, space)


def _candidate_table(candidates: Any) -> Any:
    from sondage.tables import as_frame

    table = candidates if hasattr(candidates, "ndim") and not hasattr(candidates, "columns") else as_frame(candidates)
    if not 1 <= len(table) <= limits.MAX_CANDIDATES:
        raise InputError(f"There are {len(table):,} candidates. Give from 1 to {limits.MAX_CANDIDATES:,}.")
    return table


def _inferred(table: Any, outputs: Sequence[str]) -> Space:
    from sondage.tables import as_frame, choose_inputs

    frame, results = as_frame(table), set(map(fold, outputs))
    return Space.infer(frame[choose_inputs(frame, [name for name in frame.columns if fold(name) in results]).inputs])


def _check_names(names: Sequence[object], reserved: Sequence[str]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{name!r} is no name for an input or output. Give some text.")
        if name in reserved:
            raise InputError(f"{name!r} is a column of the study's own table ({listing(reserved)}). Use another name.")
        if names.count(name) > 1:
            raise InputError(f"{name!r} is both an input and an output. Rename one.")


def _model_options(outputs: Sequence[str], pool: Any, weights: Any, noise: Any, hyperparameters: Any) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if isinstance(noise, Mapping):
        options["noise"] = {match(name, outputs, "output"): _noise(value) for name, value in noise.items()}
    elif noise is not None:
        options["noise"] = _noise(noise)
    if hyperparameters != "optimize":
        from sondage.surrogate.recipe import HYPERPARAMETERS

        options["hyperparameters"] = match(str(hyperparameters), HYPERPARAMETERS, "hyperparameters")
    if pool is not None or not (isinstance(weights, str) and weights == "auto"):
        from sondage.surrogate.recipe import RULES, fixed_weights, named

        own = None if pool is None else named(pool)
        by_rule = isinstance(weights, str)
        options["weights"] = match(weights, RULES, "weights") if by_rule else [*fixed_weights(weights, own).values()]
        options |= {"pool": own} if own else {}
    return options


def _noise(value: Any) -> float:
    if finite(value, "noise") < 0:
        raise InputError(f"noise is {value:g}. Give a standard deviation of 0 or more, or leave it out to learn it.")
    return float(value)
