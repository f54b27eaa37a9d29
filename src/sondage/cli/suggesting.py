"""`sondage suggest`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from sondage.cli.fitting import figures
from sondage.cli.printing import counted, note, print_json
from sondage.cli.ranges import Ranges
from sondage.cli.rounding import rounded
from sondage.cli.runs import Runs, naming, warn_if_slow
from sondage.errors import InputError
from sondage.goals import goal_from
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.limits import MAX_BATCH
from sondage.surrogate.results import checked
from sondage.tables import write_csv


def suggest_runs(runs: Runs, ranges: Ranges, kind: str, count: int, seed: int, out: Path | None, as_json: bool) -> None:
    note(*ranges.notes)
    region, output, finished = ranges.region, runs.output, runs.finished
    goal = goal_from({"kind": kind, "output": output})
    goal.check(region.space)
    region.check()
    noise: Any = runs.noise_of(finished)
    with naming(runs.path):
        taken = region.space.encode(runs.X)
        if finished.any():
            # The adviser makes the same checks, but knows runs by number and not by line.
            checked(region.space, runs.X[finished], runs.y[finished], noise)
    rows = zip(runs.y.index[finished], region.space.records(runs.X[finished]), runs.y[finished], strict=True)
    done = [Observation(line, inputs, {output: result}) for line, inputs, result in rows]
    blank = region.space.records(runs.X[~finished])
    # Each run under way costs as much to allow for as one of a batch; any more are only not repeated.
    pending, others = blank[:MAX_BATCH], blank[MAX_BATCH:]
    if blank:
        note("Rows without a result count as under way: they are not suggested again.")
    warn_if_slow(runs)
    adviser = Adviser(region, goal, History(done, lost=others), seed, ModelOptions(noise=noise))
    chosen = rounded(adviser.propose(count, pending), region, taken)
    if not chosen:
        raise InputError(
            f"Every run that is allowed is already in {runs.path}. Widen or refine a --range, or add --candidates."
        )
    check, answer = (adviser.model(output).validate(), adviser.answer) if done else (None, None)
    if answer:
        note(str(check), str(answer))
    if len(runs.X[finished].drop_duplicates()) < (opening := goal.opening.size(region.space)):
        note(f"Until about {opening} runs have a result, new ones mostly just spread out over the ranges.")
    if len(chosen) < count:
        note(f"Of the runs that are allowed, the table lacks only {len(chosen):,}.")
    if out or not as_json:
        note(f"Writing {counted(len(chosen), 'run')} to {out}." if out else "To run next:")
        write_csv(pd.DataFrame(chosen, dtype=object), out or sys.stdout)
    if as_json:
        verdict = {"validation": check and figures(check), "answer": answer and answer.summary()}
        print_json(runs.summary() | ranges.summary() | {"goal": kind, "runs": chosen} | verdict)
