"""What one fit hands to the next in a study, so that most steps only refit the members that mattered."""

from collections.abc import Sequence
from dataclasses import asdict
from math import floor, log
from typing import Any

from sondage.gp.fitting import Estimate
from sondage.gp.member import Data
from sondage.gp.process import Hyperparameters
from sondage.gp.spec import GP

GROWTH_BETWEEN_SEARCHES = 1.12

# Plain JSON values.
Memory = dict[str, Any]
Known = list[tuple[GP, Hyperparameters]]


def memory_of(estimates: Sequence[Estimate], searched: int) -> Memory:
    """`searched` is the number of rows at the last full search."""
    known = {each.spec: each.known for each in estimates}
    return {"searched": searched, "members": [{"spec": asdict(s), "hyperparameters": h} for s, h in known.items()]}


def recalled(memory: Memory | None) -> Known:
    return [(GP(**member["spec"]), member["hyperparameters"]) for member in (memory or {}).get("members", [])]


def is_recent(memory: Memory | None, data: Data, phase: float = 0.0) -> bool:
    """Searches fall due at sizes a fixed ratio apart. Pools of different `phase` take turns at them."""
    searched = (memory or {}).get("searched", 0)
    if not 0 < searched <= len(data):
        return False
    then, now = (floor(log(rows, GROWTH_BETWEEN_SEARCHES) + phase) for rows in (searched, len(data)))
    return then == now
