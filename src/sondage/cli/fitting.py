"""`sondage fit`."""

from pathlib import Path

import sondage as sd
from sondage.cli.given import describe
from sondage.cli.printing import aligned, counted, note, print_json
from sondage.cli.runs import Runs, naming, warn_if_slow
from sondage.surrogate.validation import Validation


def figures(check: Validation) -> dict[str, float]:
    return {"q2": check.q2, "rmse": check.rmse, "coverage": check.coverage}


def fit_runs(runs: Runs, seed: int, save: Path | None, as_json: bool) -> None:
    note(*runs.notes())
    if not runs.finished.any():
        raise sd.InputError(f"{runs.path}: No row has a result for {runs.output!r}. Fill in at least one.")
    warn_if_slow(runs)
    with naming(runs.path):
        model = sd.fit(runs.X[runs.finished], runs.y[runs.finished], noise=runs.noise_of(runs.finished), seed=seed)
    if repeats := int(runs.finished.sum()) - model.rows:
        note(f"Rows that repeat another, result and all, count once: {repeats:,}.")
    if save:
        model.save(save)
    check = model.validate()
    if as_json:
        members = {name: figures(member) for name, member in check.members.items()}
        fitted = {"inputs": model.space.state(), "rows": model.rows, "weights": model.weights}
        print_json(runs.summary() | fitted | {"validation": figures(check) | {"members": members}})
    else:
        print(f"Model of {model.output}, from {counted(model.rows, 'run')} with these inputs:")
        print(*aligned({name: describe(kind) for name, kind in model.inputs.items()}), sep="\n")
        print("Weights:")
        print(*(f"  {weight:6.1%}  {name}" for name, weight in model.weights.items()), check, sep="\n")
    if save:
        note(f"Saved to {save}.")
