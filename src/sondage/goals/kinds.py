"""Goals by the name that `study.toml` and the journal give them."""

from collections.abc import Callable, Mapping
from typing import Any

from sondage.goals.calibrate import Calibrate
from sondage.goals.failure import FailureProbability
from sondage.goals.goal import Goal
from sondage.goals.learn import Learn
from sondage.goals.level_set import LevelSet
from sondage.goals.optimise import Maximize, Minimize, Pareto
from sondage.goals.settings import of_kind

GOALS: dict[str, Callable[..., Goal]] = {
    goal.kind: goal for goal in (Learn, LevelSet, FailureProbability, Minimize, Maximize, Pareto, Calibrate)
}


def goal_from(settings: Mapping[str, Any]) -> Goal:
    """The goal that a `[goal]` table, or a goal's `state()`, describes."""
    return of_kind(GOALS, settings, "goal")
