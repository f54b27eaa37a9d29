"""`sondage suggest`."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sondage.arrays import Mask
from sondage.cli.printing import note, print_json
from sondage.cli.ranges import Ranges
from sondage.cli.rounding import Point, rounded
from sondage.cli.runs import Runs, warn_if_slow
from sondage.errors import InputError
from sondage.goals import goal_from
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.goals.settings import positive
from sondage.limits import MAX_BATCH
from sondage.names import counted, naming
from sondage.simulators.templates import FIDELITY
from sondage.space import Space, Value
from sondage.study.advice import ROUNDING_ALLOWANCE
from sondage.study.findings import figures
from sondage.tables import write_csv


def _costs(runs: Runs, budget: float | None) -> dict[str, float]:
    if runs.fidelity is None:
        if budget is not None:
            raise InputError("--budget is a cost, for a table with fidelities. Give the number of runs with -n.")
        return {}
    if not (costs := {name: cost for name, cost in runs.fidelity.levels.items() if cost}):
        example = ",".join(f"{name}={10**i}" for i, name in enumerate(runs.fidelity.levels))
        raise InputError(f"To choose a fidelity, the cost of each is needed. Give them as in --fidelities {example}")
    return costs


def _points(runs: Runs, rows: Mask, space: Space) -> list[Point]:
    points = space.records(runs.X[rows])
    return _at(points, runs.fidelity.rows[rows]) if runs.fidelity else points


def _at(points: list[Point], fidelities: Iterable[Value], column: str = FIDELITY) -> list[Point]:
    return [point | {column: name} for point, name in zip(points, fidelities, strict=True)]


def suggest_runs(
    runs: Runs, ranges: Ranges, kind: str, count: int, budget: float | None, seed: int, out: Path | None, as_json: bool
) -> None:
    costs = _costs(runs, budget)
    unspent = math.inf if budget is None else positive(budget, "--budget") * (1 + ROUNDING_ALLOWANCE)
    note(*ranges.notes)
    region, output, finished = ranges.region, runs.output, runs.finished
    goal = goal_from({"kind": kind, "output": output})
    goal.check(region.space)
    region.check()
    noise: Any = runs.noise_of(finished)
    with naming(runs.path):
        if runs.fidelity and FIDELITY in region.space.names:
            column = runs.fidelity.name
            raise InputError(f"The fidelity is in column {column!r}, so no input can be {FIDELITY!r}. Rename it.")
        taken = region.space.encode(runs.X)
    rows = zip(runs.y.index[finished], _points(runs, finished, region.space), runs.y[finished], strict=True)
    done = [Observation(line, inputs, {output: result}) for line, inputs, result in rows]
    blank = _points(runs, ~finished, region.space)
    # Each run under way costs as much to allow for as one of a batch; any more are only not repeated.
    pending, others = blank[:MAX_BATCH], blank[MAX_BATCH:]
    if blank:
        note("Rows without a result count as under way: they are not suggested again.")
    warn_if_slow(runs)
    history, top = History(done, lost=others, noun="line"), [*costs][-1] if costs else None
    adviser = Adviser(region, goal, history, seed, ModelOptions(noise=noise), costs=costs)
    has_answer = any(top is None or run.inputs[FIDELITY] == top for run in done)
    with naming(runs.path):
        chosen = adviser.propose(count, pending, unspent)
        check, answer = (adviser.model(output).validate(), adviser.answer) if has_answer else (None, None)
    if not chosen and budget is not None:
        raise InputError(f"A budget of {budget:g} buys no useful run that {runs.path} lacks. Give a larger one.")
    if not chosen:
        raise InputError(
            f"Every run that is allowed is already in {runs.path}. Widen or refine a --range, or add --candidates."
        )
    levels = [point.pop(FIDELITY) for point in chosen] if costs else []
    chosen = rounded(chosen, region, taken, region.space.records(runs.X) if costs else [])
    chosen = _at(chosen, levels, runs.fidelity.name) if runs.fidelity else chosen
    if answer:
        note(str(check), str(answer))
    elif done:
        note(f"No run at the fidelity {top!r} has a result yet, so there is no answer.")
    if len(runs.X[finished].drop_duplicates()) < (opening := goal.opening.size(region.space)):
        note(f"Until about {opening} runs have a result, new ones mostly just spread out over the ranges.")
    if len(chosen) < count:
        note(
            f"Of the runs that are allowed, the table lacks only {len(chosen):,}."
            if budget is None
            else f"The budget buys only {counted(len(chosen), 'useful run')}."
        )
    if out or not as_json:
        note(f"Writing {counted(len(chosen), 'run')} to {out}." if out else "To run next:")
        write_csv(pd.DataFrame(chosen, dtype=object), out or sys.stdout)
    if as_json:
        verdict = {"validation": check and figures(check), "answer": answer and answer.summary()}
        print_json(runs.summary() | ranges.summary() | {"goal": kind, "runs": chosen} | verdict)
