"""`sondage fit`."""

from pathlib import Path

import sondage as sd
from sondage.cli.printing import aligned, note, print_json
from sondage.cli.runs import Runs, warn_if_slow
from sondage.names import counted, match, naming
from sondage.space.wording import describe
from sondage.study.findings import figures
from sondage.surrogate.recipe import HYPERPARAMETERS

OUTPUTS_SHOWN = 6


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
            fidelity=column.rows[done] if column else None,
            fidelities=list(column.levels) if column else None,
            hyperparameters=how,
            seed=seed,
        )
    if model.blank_rows:
        note(f"Rows that lack some of the results, and are left out where they do: {model.blank_rows:,}.")
    elif repeats := int(done.sum()) - model.rows:
        note(f"Rows that repeat another, result and all, count once: {repeats:,}.")
    if save:
        model.save(save)
    check = model.validate()
    # The members of a field's validation are its outputs.
    weights = model.weights if isinstance(model, sd.Surrogate) else {}
    if as_json:
        members = {name: figures(member) for name, member in check.members.items()}
        fitted = {"inputs": model.space.state(), "rows": model.rows, "weights": weights}
        print_json(runs.summary() | fitted | {"validation": figures(check) | {"members": members}})
    else:
        print(f"Model of {runs.output}, from {counted(model.rows, 'run')} with these inputs:")
        print(*aligned({name: describe(kind) for name, kind in model.inputs.items()}), sep="\n")
        if weights:
            print("Weights:", *(f"  {weight:6.1%}  {name}" for name, weight in weights.items()), sep="\n")
        else:
            ranked = sorted(check.members.items(), key=lambda pair: pair[1].q2)[:OUTPUTS_SHOWN]
            print("The outputs, least well predicted first:")
            print(*aligned({name: f"RMSE {own.rmse:.3g}, Q² {own.q2:.4f}" for name, own in ranked}), sep="\n")
        print(check)
    if save:
        note(f"Saved to {save}.")
