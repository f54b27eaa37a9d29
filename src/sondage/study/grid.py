"""Fidelity in probability space: means over the uncertain inputs, each estimated from a group of ordinary runs.

The journal records no groups. A run belongs to the estimates at its design and fidelity whose points include its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.goals import Goal, goal_from
from sondage.limits import MAX_ESTIMATE_POINTS, MAX_FIDELITIES
from sondage.names import listing
from sondage.space import Space
from sondage.study.events import Event, Inputs, Marked, Outputs
from sondage.study.ledger import Ledger, Run

ABANDONED = "another run of its estimate gave no result"
# Of several runs at one point, that with the last of these statuses stands for it.
_PRECEDENCE = ("cancelled", "lost", "blank", "failed", "pending", "done")
_Key = tuple[object, ...]
Group = dict[_Key, Run]  # the runs at one design and fidelity, by their uncertain inputs


def checked_sizes(given: Any, fidelities: int) -> list[int]:
    sizes = list(given) if isinstance(given, list | tuple) else [given]
    are_counts = all(
        isinstance(n, Integral) and not isinstance(n, bool) and 1 <= int(n) <= MAX_ESTIMATE_POINTS for n in sizes
    )
    if not sizes or not are_counts or len(set(sizes)) < len(sizes) or max(sizes) < 2:
        raise InputError(
            f"samples is {given!r}. Give different numbers of points, such as [2, 8, 32]: "
            f"whole numbers up to {MAX_ESTIMATE_POINTS:,}, the largest at least 2."
        )
    if (cells := len(sizes) * max(fidelities, 1)) > MAX_FIDELITIES:
        raise InputError(f"The fidelities and samples make {cells} levels; the limit is {MAX_FIDELITIES}. Give fewer.")
    return sorted(map(int, sizes))


def goal_on_means(goal: Goal) -> Goal:
    """The same goal for outputs that are means already."""
    state = goal.state()
    if goal.kind == "failure_probability":
        raise InputError("samples estimates means, and a failure probability is none. Leave samples out.")
    for part in [state, *state.get("constraints", [])]:
        if (risk := part.pop("risk", None)) and risk["kind"] != "mean":
            raise InputError(
                f"samples estimates means, but the goal has the risk {risk['kind']!r}. "
                "Leave samples out: the uncertain inputs are then modelled like the others, which serves any risk."
            )
    return goal_from(state)


def _is_abandoned(run: Run) -> bool:
    return run.status == "cancelled" and run.reason == ABANDONED


class Grid:
    def __init__(self, space: Space, sizes: Sequence[int]) -> None:
        from sondage.goals.designs import design_space

        if space.uncertain.all() or not space.uncertain.any():
            raise InputError(
                "samples estimates a design's mean over the uncertain inputs, so it needs an input with a law, such as "
                "sd.Normal(100, 15), and one without. Add what is lacking, or leave samples out."
            )
        self.space, self.sizes, self.searched = space, list(sizes), design_space(space)
        self.design = self.searched.names
        self.uncertain = [name for name in space.names if name not in self.design]

    @cached_property
    def _uniform(self) -> Array:
        from sondage.study.quadrature import nested_points

        return nested_points(self.sizes[-1], len(self.uncertain))

    @cached_property
    def _weights(self) -> dict[int, Array]:
        from sondage.study.quadrature import weights

        return {size: weights(self._uniform[:size]) for size in {*self.sizes, self.sizes[-1] // 2}}

    @cached_property
    def _points(self) -> list[tuple[_Key, Inputs]]:
        laws = Space({name: self.space.inputs[name] for name in self.uncertain})
        return [(self._key(point), point) for point in laws.decode(laws.draw(self._uniform))]

    def _key(self, inputs: Inputs) -> _Key:
        # Fewer digits than a spreadsheet keeps.
        return tuple(float(f"{inputs[name]:.11g}") for name in self.uncertain)

    def runs_in(self, size: int) -> int:
        """A law of whole numbers repeats some points, and each is run once."""
        return len(dict(self._points[:size]))

    def place(self, inputs: Mapping[str, Any], fidelity: str | None) -> _Key:
        # The search may name a design again with its last digit changed.
        design = (inputs[name] for name in self.design)
        return (fidelity, *(float(f"{x:.13g}") if isinstance(x, float) else x for x in design))

    def groups(self, ledger: Ledger) -> dict[_Key, Group]:
        groups: dict[_Key, Group] = defaultdict(dict)
        for run in sorted(ledger.having(*_PRECEDENCE), key=lambda run: _PRECEDENCE.index(run.status)):
            groups[self.place(run.inputs, run.fidelity)][self._key(run.inputs)] = run
        return groups

    def _members(self, group: Group, size: int) -> list[Run]:
        return [group[key] for key, _ in self._points[:size] if key in group]

    def estimates(self, ledger: Ledger) -> Iterator[tuple[int, Run, list[Run]]]:
        """Each one that is whole, under way or spoilt: its size, itself as a run of the design, and its runs."""
        for group in self.groups(ledger).values():
            for size in self.sizes:
                runs = [run for run in self._members(group, size) if run.status != "cancelled"]
                statuses = {run.status for run in runs}
                status = next((s for s in ("failed", "lost", "blank", "pending") if s in statuses), "done")
                if len(runs) == size or status not in ("pending", "done"):
                    design = {name: runs[0].inputs[name] for name in self.design}
                    means = self._means(runs) if status == "done" else {}
                    reason = listing(filter(None, (run.reason for run in runs)), 1)
                    yield size, Run(max(run.id for run in runs), design, status, means, reason, runs[0].fidelity), runs

    def _means(self, runs: Sequence[Run]) -> Outputs:
        shared = [name for name in runs[0].outputs if all(name in run.outputs for run in runs)]
        return {name: float(self._weights[len(runs)] @ [run.outputs[name] for run in runs]) for name in shared}

    def doubt(self, runs: Sequence[Run]) -> Outputs:
        """How far the largest estimate, made of these runs, lies from that of the first half of them."""
        half = self._means(runs[: len(runs) // 2])
        return {name: abs(mean - half[name]) for name, mean in self._means(runs).items()}

    def lacking(self, group: Group, design: Inputs, fidelity: str | None, size: int) -> list[Run]:
        """The runs, as yet without ids, that an estimate still needs. They join the group."""
        new = []
        for key, point in self._points[:size]:
            if key not in group or group[key].status == "cancelled":
                group[key] = Run(0, {name: (design | point)[name] for name in self.space.names}, fidelity=fidelity)
                new.append(group[key])
        return new

    def triage(self, ledger: Ledger, going: set[int]) -> list[Event]:
        """Cancel a driver's waiting runs that can complete no estimate, and bring them back once they can."""
        events: list[Event] = []
        for group in self.groups(ledger).values() if ledger.having("failed", "lost", "cancelled") else ():
            judged = set(going)  # A run goes by the smallest estimate that needs it.
            for size in self.sizes:
                members = self._members(group, size)
                is_spoilt = any(run.status in ("failed", "lost", "blank") for run in members)
                is_mended = sum(run.status == "done" or _is_abandoned(run) for run in members) == size
                runs = {run.id: run for run in members if run.driven and run.id not in judged}
                for run in runs.values():
                    if is_spoilt and run.status == "pending" and not run.failed_before:
                        events.append(Marked(id=run.id, status="cancelled", reason=ABANDONED))
                    elif is_mended and _is_abandoned(run):
                        events.append(Marked(id=run.id, status="pending"))
                judged.update(runs)
        return events
