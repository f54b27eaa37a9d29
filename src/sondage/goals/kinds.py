"""Goals by the name that `study.toml` and the journal give them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from sondage.errors import InputError
from sondage.goals.goal import Goal
from sondage.goals.learn import Learn
from sondage.names import listing, match

GOALS: dict[str, Callable[..., Goal]] = {goal.kind: goal for goal in (Learn,)}


def goal_from(settings: Mapping[str, Any]) -> Goal:
    """The goal that a `[goal]` table, or a goal's `state()`, describes."""
    if not isinstance(settings.get("kind"), str):
        raise InputError(f"The goal needs a kind. Choose from: {listing(GOALS)}.")
    kind = match(settings["kind"], GOALS, "kind of goal")
    parameters = {n: p for n, p in inspect.signature(GOALS[kind]).parameters.items() if p.kind != p.VAR_POSITIONAL}
    given = {match(key, parameters, f"key of a {kind} goal"): value for key, value in settings.items() if key != "kind"}
    if missing := [name for name, p in parameters.items() if p.default is p.empty and name not in given]:
        raise InputError(f"A {kind} goal needs {listing(missing)}. Add it to the goal.")
    return GOALS[kind](**given)
