"""Error and coverage of every library on the same data, and of sondage on the runs that it picks itself."""

from functools import partial

import numpy as np

import sondage as sd
from benchmarks import datasets, peers
from benchmarks.fresh_functions import HELD_OUT, TUNING
from benchmarks.functions import OTHERS, SUITE
from benchmarks.trials import by_method, geometric_mean, measure, show, study_of, table_of

FUNCTIONS = SUITE | OTHERS | TUNING | HELD_OUT
RUNS_PER_INPUT = 10
OWN_DESIGN, AT_RANDOM = "sondage, own design", "sondage, at random"


def score(predict, X, truth, noise=False):
    """RMSE over the test set's sd, and the share of the truth that lies inside the 95% interval."""
    if hasattr(predict, "predict"):
        prediction = predict.predict(X, noise=noise)
        mean, (low, high) = prediction.mean, prediction.interval(0.95)
    else:
        mean, spread = predict(X, noise)
        low, high = mean - 1.96 * spread, mean + 1.96 * spread
    error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
    return {"error": float(error), "coverage": float(np.mean((low <= truth) & (truth <= high)))}


def on_function(name, method, seed, runs_per_input=RUNS_PER_INPUT):
    function = FUNCTIONS[name]
    runs = runs_per_input * function.dimension
    if method == OWN_DESIGN:
        study, simulate = study_of(function, sd.Learn("y"), seed)
        study.run(simulate, budget=runs, progress=False)
        return score(study.model(), *function.test_set())
    model = peers.fit(method, *function.hypercube(runs, seed), seed, noisy=function.noise > 0)
    return score(model, *function.test_set())


def on_table(folder, name, method, seed):
    X, y, X_test, y_test = datasets.split(*datasets.load(folder, name), seed)
    return score(peers.fit(method, X, y, seed, noisy=True), X_test, y_test, noise=True)


def picking_rows(folder, name, method, seed):
    X, y = datasets.load(folder, name)
    if method == AT_RANDOM:
        return on_table(folder, name, "sondage", seed)
    rows, picked = {tuple(x): i for i, x in enumerate(X)}, []

    def look_up(**inputs):
        picked.append(rows[tuple(inputs.values())])
        return y[picked[-1]]

    study = sd.Study(goal=sd.Learn("y"), candidates=table_of(X, y).drop(columns="y"), seed=seed)
    study.run(look_up, budget=60, progress=False)
    return score(study.model(), np.delete(X, picked, axis=0), np.delete(y, picked), noise=True)


def report(title, frame):
    error, coverage = by_method(frame, "error"), by_method(frame, "coverage", "mean")
    others = [name for name in error if name in peers.PEERS]
    if others:
        error["best peer on each"] = error[others].min(axis=1)
    error.loc["geometric mean"], coverage.loc["mean"] = geometric_mean(error), coverage.mean()
    for own in [name for name in error if name.startswith("sondage") and others]:
        for peer in [error.loc["geometric mean", others].idxmin(), "best peer on each"]:
            error[f"{own} / {peer}"] = error[own] / error[peer]
    show(f"{title}: error (median over seeds)", error)
    show(f"{title}: coverage of 95% intervals (mean over seeds)", coverage, ".2f")


def suite(options):
    report("The suite", measure("functions", on_function, SUITE, ["sondage", OWN_DESIGN, *peers.PEERS], options))


def others(options):
    report("Other functions", measure("functions", on_function, OTHERS, ["sondage", *peers.PEERS], options))


def tables(options):
    case = partial(on_table, options.data)
    report("Real tables", measure("tables", case, datasets.TABLES, ["sondage", *peers.PEERS], options))
    frame = measure("tables", partial(picking_rows, options.data), ["yacht"], [OWN_DESIGN, AT_RANDOM], options)
    if len(frame):
        show("Picking 60 rows: error on the others (median over seeds)", by_method(frame, "error"))
