"""A study's definition as live objects, and its passage to and from the journal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import Any

from sondage import limits
from sondage.errors import InputError
from sondage.goals import Goal, goal_from
from sondage.names import fold, listing, match
from sondage.space import Region, Space
from sondage.space.inputs import finite
from sondage.study.events import Setup

# Columns that a study's tables have besides its inputs and outputs.
ID, STATUS, REASON = BOOKKEEPING = ("id", "status", "reason")


@dataclass(frozen=True)
class Plan:
    region: Region
    goal: Goal
    outputs: list[str]  # the goal's, then any others that are to be recorded
    seed: int = 0
    model: dict[str, Any] = field(default_factory=dict)  # those of pool, weights and noise that were given
    absent_rules: Sequence[str] = ()  # predicates that the study was made with, and opened without

    def setup(self, source: str = "") -> Setup:
        model = self.model | ({"pool": list(map(asdict, self.model["pool"]))} if "pool" in self.model else {})
        rules = self.region.rules
        return Setup(
            inputs=_plain(self.region.space.state()),
            outputs=self.outputs,
            goal=_plain(self.goal.state()),
            seed=self.seed,
            rules=[rule for rule in rules if isinstance(rule, str)],
            predicates=[getattr(rule, "__name__", type(rule).__name__) for rule in rules if callable(rule)],
            candidates=self.region.candidates,
            model=_plain(model),
            source=source,
        )


def _plain(state: Any) -> Any:
    """As it will be read back, with lists for tuples, so that an unchanged plan compares equal."""
    return json.loads(json.dumps(state, default=float))


def restored(setup: Setup, predicates: Sequence[Any] = ()) -> Plan:
    try:
        region = Region(Space.from_state(setup.inputs), [*setup.rules, *predicates], setup.candidates)
        model = setup.model | ({"pool": members(setup.model["pool"])} if "pool" in setup.model else {})
    except (TypeError, LookupError) as error:
        raise InputError(f"The journal's last setup line is damaged ({error!r}). Restore it from a backup.") from None
    absent = setup.predicates if len(predicates) < len(setup.predicates) else ()
    return Plan(region, goal_from(setup.goal), setup.outputs, setup.seed, model, absent)


def members(pool: Iterable[Mapping[str, Any]]) -> list[Any]:
    from sondage.gp.spec import GP

    keys = GP.__dataclass_fields__
    return [GP(**{match(key, keys, "key of a pool member"): value for key, value in m.items()}) for m in pool]


def checked_plan(
    inputs: Any, goal: Any, *, outputs: Sequence[str], seed: Any, rules: Any, candidates: Any, **model: Any
) -> Plan:
    """The plan, or an InputError for whatever would spoil the study later."""
    if isinstance(goal, type) or not all(hasattr(goal, name) for name in ("outputs", "criterion", "state")):
        raise InputError(f"The goal is {goal!r}. Give one such as sd.Learn('stress').")
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number of 0 or more.")
    recorded = list(dict.fromkeys([*goal.outputs, *([outputs] if isinstance(outputs, str) else outputs)]))
    table = None if candidates is None else _candidate_table(candidates)
    space = Space(inputs) if inputs is not None or table is None else _inferred(table, recorded)
    _check_names([*space.names, *recorded])
    region = Region(space, rules, table)
    goal.check(space)
    region.check()
    return Plan(region, goal, recorded, int(seed), _model_options(recorded, **model))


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


def _check_names(names: Sequence[object]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{name!r} is no name for an input or output. Give some text.")
        if name in BOOKKEEPING:
            raise InputError(f"{name!r} is a column of every study's table ({listing(BOOKKEEPING)}). Use another name.")
        if names.count(name) > 1:
            raise InputError(f"{name!r} is both an input and an output. Rename one.")


def _model_options(outputs: Sequence[str], pool: Any, weights: Any, noise: Any) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if isinstance(noise, Mapping):
        options["noise"] = {match(name, outputs, "output"): _noise(value) for name, value in noise.items()}
    elif noise is not None:
        options["noise"] = _noise(noise)
    if pool is not None or not (isinstance(weights, str) and weights == "auto"):
        from sondage.surrogate.choosing import RULES, fixed_weights, named

        own = None if pool is None else named(pool)
        by_rule = isinstance(weights, str)
        options["weights"] = match(weights, RULES, "weights") if by_rule else [*fixed_weights(weights, own).values()]
        options |= {"pool": own} if own else {}
    return options


def _noise(value: Any) -> float:
    if finite(value, "noise") < 0:
        raise InputError(f"noise is {value:g}. Give a standard deviation of 0 or more, or leave it out to learn it.")
    return float(value)
