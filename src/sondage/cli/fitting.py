"""`sondage fit`."""

from pathlib import Path

import sondage as sd
from sondage.cli.given import describe
from sondage.cli.printing import aligned, counted, note, print_json
from sondage.cli.runs import Runs, naming, warn_if_slow
from sondage.names import match
from sondage.surrogate.choosing import HYPERPARAMETERS
from sondage.surrogate.validation import Validation


def figures(check: Validation) -> dict[str, float]:
    return {"q2": check.q2, "rmse": check.rmse, "coverage": check.coverage}


def fit_runs(runs: Runs, hyperparameters: str, seed: int, save: Path | None, as_json: bool) -> None:
    how = match(hyperparameters, HYPERPARAMETERS, "--hyperparameters")
    note(*runs.notes())
    done, column = runs.finished, runs.fidelity
    if not done.any():
        raise sd.InputError(f"{runs.path}: No row has a result for {runs.output!r}. Fill in at least one.")
    warn_if_slow(runs)
    with naming(runs.path):
        model = sd.fit(
            runs.X[done],
            runs.Y[done] if len(runs.Y.columns) > 1 else runs.y[done],
            noise=runs.noise_of(done),
            fidelity=column and column.rows[done],
            fidelities=column and list(column.levels),
            hyperparameters=how,
            seed=seed,
        )
    if repeats := int(done.sum()) - model.rows:
        note(f"Rows that repeat another, result and all, count once: {repeats:,}.")
    if save:
        model.save(save)
    check = model.validate()
    if as_json:
        members = {name: figures(member) for name, member in check.members.items()}
        fitted = {"inputs": model.space.state(), "rows": model.rows, "weights": model.weights}
        print_json(runs.summary() | fitted | {"validation": figures(check) | {"members": members}})
    else:
        print(f"Model of {runs.output}, from {counted(model.rows, 'run')} with these inputs:")
        print(*aligned({name: describe(kind) for name, kind in model.inputs.items()}), sep="\n")
        print("Weights:")
        print(*(f"  {weight:6.1%}  {name}" for name, weight in model.weights.items()), check, sep="\n")
    if save:
        note(f"Saved to {save}.")
