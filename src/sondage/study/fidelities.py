"""A study's fidelities as the user gives them, and what its runs cost."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from itertools import pairwise
from statistics import fmean
from typing import Any

from sondage.errors import InputError
from sondage.goals.settings import positive
from sondage.limits import MAX_FIDELITIES
from sondage.names import listing, match
from sondage.space.inputs import label_key
from sondage.study.events import Fidelities
from sondage.study.ledger import COUNTED, Ledger, Run

# The journal keeps run times to the millisecond, and a cost must be above 0.
SHORTEST_SECONDS = 0.001
# A fidelity with no timed run is taken to cost this many times the one before it.
ASSUMED_RATIO = 10
UNLIMITED = Decimal("Infinity")


def checked_fidelities(given: Any) -> Fidelities:
    if given is None:
        return {}
    if not isinstance(given, Mapping | list | tuple) or not 1 <= len(given) <= MAX_FIDELITIES:
        raise InputError(
            f"fidelities is {given!r}. Give from 1 to {MAX_FIDELITIES}, cheapest first: "
            "with their costs, as in {'coarse': 1, 'fine': 30}, or as a list of names."
        )
    for name in given:
        if not isinstance(name, str) or not name or name != name.strip():
            raise InputError(f"{name!r} is no name for a fidelity. Give some text, with no spaces around it.")
        if list(map(label_key, given)).count(label_key(name)) > 1:
            raise InputError(f"The fidelity {name!r} is listed twice. Give each a name of its own.")
    uncosted = [name for name in given if not isinstance(given, Mapping) or given[name] is None]
    if len(uncosted) == len(given):
        return dict.fromkeys(given)
    if uncosted:
        raise InputError(f"The fidelity {uncosted[0]!r} has no cost. Give each a cost, or none, to use run times.")
    costs = {name: positive(cost, f"The cost of the fidelity {name!r}") for name, cost in dict(given).items()}
    for cheap, dear in pairwise(costs):
        if costs[dear] < costs[cheap]:
            raise InputError(
                f"The fidelity {dear!r} costs {costs[dear]:g}, less than {cheap!r} before it ({costs[cheap]:g}). "
                "List them cheapest first: the last is the one that answers refer to."
            )
    return dict(costs)


def fidelity_named(name: object, known: Collection[str]) -> str:
    if not known:
        raise InputError(f"The fidelity {name!r} is given, but the study has none. List them where it is defined.")
    # A table's reader turns the name 0.50 into the number 0.5.
    alike = (other for other in known if label_key(other) == label_key(name))
    return next(alike, None) or match(str(name), known, "fidelity")


def are_timed(fidelities: Fidelities) -> bool:
    """Whether costs are learnt from run times."""
    return None in fidelities.values()


def names_of(fidelities: Collection[str]) -> list[str | None]:
    """Every fidelity that a run can have. In a study without any, that is None."""
    return [*fidelities] if fidelities else [None]


def strays(ledger: Ledger, fidelities: Collection[str]) -> list[Run]:
    """The runs from before an edit, whose fidelity is none of today's."""
    known = names_of(fidelities)
    return [run for run in ledger.having(*COUNTED, "lost") if run.fidelity not in known]


def strays_in_words(runs: Collection[Run]) -> str:
    gone = dict.fromkeys(run.fidelity for run in runs)
    return "the study gained fidelities" if None in gone else f"the fidelity {listing(map(repr, gone))} went"


def exact(number: float) -> Decimal:
    """The number as it is written, so that ten runs at 0.1 cost exactly 1."""
    return Decimal(repr(number))


def amount(cost: Decimal | float) -> str:
    return f"{float(cost):.10g}"


class Prices:
    """What runs cost as of now: as given, or else the seconds that they take, or without fidelities 1 each."""

    def __init__(self, fidelities: Fidelities, ledger: Ledger) -> None:
        self.are_timed = are_timed(fidelities)
        self.unit = " s" if self.are_timed else "" if fidelities else " runs"
        known = _mean_seconds(ledger, fidelities) if self.are_timed else {n: c for n, c in fidelities.items() if c}
        self.assumed = [name for name in fidelities if name not in known]
        costs: dict[str | None, float] = {name: _nearest(name, list(fidelities), known) for name in fidelities}
        self.each = {name: exact(cost) for name, cost in (costs or {None: 1}).items()}
        self.spent = self.total(ledger.having(*COUNTED))

    def of(self, run: Run) -> Decimal:
        if self.are_timed and run.seconds is not None and run.status != "pending":
            return exact(max(run.seconds, SHORTEST_SECONDS))
        return self.each.get(run.fidelity, Decimal(0))

    def total(self, runs: Iterable[Run]) -> Decimal:
        if self.are_timed:
            return sum(map(self.of, runs), Decimal(0))
        counts = Counter([run.fidelity for run in runs])
        return sum((cost * counts[name] for name, cost in self.each.items()), Decimal(0))


def _mean_seconds(ledger: Ledger, names: Collection[str]) -> dict[str, float]:
    """Of the runs that succeeded: a crash may take no time at all."""
    times = defaultdict(list)
    for run in ledger.having("done"):
        if run.seconds is not None:
            times[run.fidelity].append(run.seconds)
    return {name: max(round(fmean(times[name]), 3), SHORTEST_SECONDS) for name in names if times[name]}


def _nearest(name: str, names: list[str], known: Mapping[str, float]) -> float:
    """The cost of a fidelity, judged from the nearest one whose cost is known."""
    steps = {other: names.index(name) - names.index(other) for other in known or names[:1]}
    nearest = min(steps, key=lambda other: abs(steps[other]))
    return known.get(nearest, 1.0) * float(ASSUMED_RATIO) ** steps[nearest]
