"""What a report on a run adds to the journal: nothing for a repeat, and a refusal for a contradiction."""

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sondage.errors import InputError
from sondage.names import find, fold, listing, match, unknown
from sondage.simulators.templates import FIDELITY
from sondage.space import Space
from sondage.space.columns import as_number
from sondage.space.inputs import finite
from sondage.study.events import Amended, Ended, Event, Inputs, Outputs
from sondage.study.ledger import COUNTED, Run

# A spreadsheet keeps fifteen digits of a number that passes through it.
SAME_NUMBER = 1e-14
MISSPELLING = 0.8
CORRECT = "give it as a correction (--correct, or correct=True)"


@dataclass(frozen=True)
class Report:
    outputs: Outputs = field(default_factory=dict)
    failure: str | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)  # those that were really set, if they are known
    gaps: str = ""  # the outputs that were sought and could not be had, in words
    fidelity: str | None = None  # that at which the run was really made, if it is known
    seconds: float | None = None

    @property
    def is_blank(self) -> bool:
        return self.failure is None and not self.outputs


def report_of(given: Any, inputs: Any, needed: Sequence[str], known: Sequence[str], names: Sequence[str]) -> Report:
    """The report for a number or a dict of them. `needed` are the goal's outputs, and `names` the inputs."""
    if not hasattr(given, "items"):
        if len(needed) > 1:
            raise InputError(f"The result is {given!r}, but the study has several. Give a dict of {listing(needed)}.")
        given = {needed[0]: given}
    values = {find(str(name), known) or str(name): _number(name, value) for name, value in given.items()}
    if not values:
        raise InputError(f"No result is given. Give a value for {listing(needed)}.")
    others = {fold(name): name for name in [*known, *names] if name not in values or name in names}
    for name in values:
        if name in names:
            raise InputError(f"{name!r} is an input. Give the setting that was used as inputs={{{name!r}: ...}}.")
        # A further output is welcome, but not one that may be a slip for a name that was expected.
        is_slip = difflib.get_close_matches(fold(name), others, 1, MISSPELLING) or values.keys().isdisjoint(known)
        if name not in known and is_slip:
            raise unknown(name, others.values(), "name")
    outputs = {name: value for name, value in values.items() if math.isfinite(value)}
    failure = None if outputs else "; ".join(f"{name} is {value}" for name, value in values.items())
    gaps = "; ".join(f"{name} is {values[name]}" for name in needed if name in values.keys() - outputs.keys())
    return Report(outputs, failure, settings_of(inputs), gaps)


def settings_of(inputs: Any) -> Mapping[str, Any]:
    if inputs is not None and not hasattr(inputs, "items"):
        raise InputError(f"inputs is {inputs!r}. Give a dict of the settings that differed from those asked for.")
    return {} if inputs is None else dict(inputs.items())


def run_time(seconds: Any) -> float | None:
    if seconds is not None and finite(seconds, "seconds") < 0:
        raise InputError(f"seconds is {seconds:g}. Give the time that the run took.")
    return None if seconds is None else float(seconds)


def _number(name: object, value: Any) -> float:
    number = as_number(value.item() if getattr(value, "size", None) == 1 else value)
    if number is None:
        raise InputError(f"{name} is {value!r}, which is not a number. Give a plain one, or mark the run as failed.")
    return number


def same(a: object, b: object) -> bool:
    return math.isclose(a, b, rel_tol=SAME_NUMBER) if isinstance(a, float) and isinstance(b, float) else a == b


def clashes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} = {old[name]!r}, not {new[name]!r}" for name in new if not same(old.get(name, new[name]), new[name])
    ]


def events_for(run: Run, report: Report, space: Callable[[], Space], correct: bool = False) -> list[Event]:
    """`space` is called only if settings need checking, because an uncertain input is slow to load."""
    inputs = _settings(run, report, space()) if report.inputs or run.status not in COUNTED else run.inputs
    fidelity = report.fidelity or run.fidelity
    moved = clashes(run.inputs, inputs) + clashes({FIDELITY: run.fidelity}, {FIDELITY: fidelity})
    amended: list[Event] = [Amended(id=run.id, inputs=inputs, fidelity=fidelity)] if moved else []
    seconds = run.seconds if report.seconds is None else report.seconds
    is_retimed = run.status == "done" and not same(seconds, run.seconds)
    if report.is_blank:
        return amended if run.status == "pending" else []
    if not correct and (run.outputs or run.status in ("withdrawn", "dropped")):
        differences = moved + clashes(run.outputs, report.outputs)
        if is_retimed and run.seconds is not None:
            differences.append(f"seconds = {run.seconds}, not {seconds}")
        if report.failure is not None and run.status == "done":
            differences.append("a result, and has not failed")
        if differences:
            raise InputError(f"Run {run.id} already has {'; '.join(differences)}. To replace that, {CORRECT}.")
        if report.outputs.keys() <= run.outputs.keys() and not is_retimed:
            return []
        if run.status != "done":
            raise InputError(f"Run {run.id} is marked as {run.status}. To count it again, {CORRECT}.")
    if report.failure is not None:
        # Its outputs stay on record, so that telling an old sheet again does not bring them back.
        ended = Ended(id=run.id, status="failed", outputs=run.outputs, reason=report.failure, seconds=seconds)
        return amended if run.status == "failed" and not correct else [*amended, ended]
    outputs = (run.outputs if run.status == "done" else {}) | report.outputs
    if run.status == "done" and outputs == run.outputs and not is_retimed:
        return amended
    return [*amended, Ended(id=run.id, status="done", outputs=outputs, reason=report.gaps, seconds=seconds)]


def _settings(run: Run, report: Report, space: Space) -> Inputs:
    names = [*space.names, *space.fields]
    point = run.inputs | {match(str(name), names, "input"): value for name, value in report.inputs.items()}
    try:
        return space.records([point])[0]
    except InputError as error:
        raise InputError(f"Run {run.id}: {str(error).replace(' in row 0', '')}") from None
