"""Several fidelities: error against the peers, harm from a useless cheap model, speed, and cost saved in a study."""

import time
from functools import partial

import numpy as np
import pandas as pd

import sondage as sd
from benchmarks.accuracy import score
from benchmarks.ladders import LADDERS, OTHER_LADDERS, design
from benchmarks.trials import by_method, geometric_mean, measure, show

ALL = LADDERS | OTHER_LADDERS
ONE_MEMBER, TOP_ONLY = "sondage, one linear member", "sondage, top level only"
COST_RATIO, RUNS_PER_INPUT = 10, 10


def smt(Xs, ys, seed, noisy):
    from smt.applications import MFK

    model = MFK(theta0=[1.0] * Xs[0].shape[1], print_global=False, eval_noise=noisy, seed=seed)
    for level, (X, y) in enumerate(zip(Xs, ys, strict=True)):
        model.set_training_values(X, y, **({"name": level} if level < len(Xs) - 1 else {}))
    model.train()
    return lambda Z: (model.predict_values(Z), model.predict_variances(Z))


def emukit_linear(Xs, ys, seed, noisy):
    """As in Emukit's tutorial, with a length scale per input."""
    import GPy
    from emukit.model_wrappers.gpy_model_wrappers import GPyMultiOutputWrapper
    from emukit.multi_fidelity import convert_lists_to_array, kernels, models

    kernel = kernels.LinearMultiFidelityKernel([GPy.kern.RBF(Xs[0].shape[1], ARD=True) for _ in Xs])
    inner = models.GPyLinearMultiFidelityModel(
        *convert_lists_to_array.convert_xy_lists_to_arrays(Xs, ys), kernel, len(Xs)
    )
    for noise in [] if noisy else inner.mixed_noise.likelihoods_list:
        noise.fix(0)
    model = GPyMultiOutputWrapper(inner, len(Xs), n_optimization_restarts=5, verbose_optimization=False)
    model.optimize()
    return lambda Z: model.predict(np.column_stack([Z, np.full(len(Z), len(Xs) - 1)]))


def emukit_nonlinear(Xs, ys, seed, noisy):
    import GPy
    from emukit.multi_fidelity.convert_lists_to_array import convert_xy_lists_to_arrays
    from emukit.multi_fidelity.models.non_linear_multi_fidelity_model import (
        NonLinearMultiFidelityModel,
        make_non_linear_kernels,
    )

    kernels = make_non_linear_kernels(GPy.kern.RBF, len(Xs), Xs[0].shape[1], ARD=True)
    model = NonLinearMultiFidelityModel(*convert_xy_lists_to_arrays(Xs, ys), len(Xs), kernels, optimization_restarts=5)
    for each in [] if noisy else model.models:
        each.Gaussian_noise.variance.fix(0)
    model.optimize()
    return lambda Z: model.predict(np.column_stack([Z, np.full(len(Z), len(Xs) - 1)]))


LINEAR_PEERS = {"SMT MFK": smt, "Emukit linear": emukit_linear}
PEERS = LINEAR_PEERS | {"Emukit nonlinear": emukit_nonlinear}


def fitted(method, X, y, fidelity, seed, noisy=False):
    top = fidelity == fidelity.max()
    if method == TOP_ONLY:
        return sd.fit(X[top], y[top])
    if method not in PEERS:
        return sd.fit(X, y, fidelity=fidelity, pool=[sd.GP("squared_exponential")] if method == ONE_MEMBER else None)
    np.random.seed(seed)  # noqa: NPY002 (GPy draws its restarts from the global state)
    low, span, centre, spread = X.min(axis=0), np.ptp(X, axis=0), y.mean(), y.std()
    rows = [fidelity == level for level in np.unique(fidelity)]
    Xs, ys = [(X[own] - low) / span for own in rows], [(y[own, None] - centre) / spread for own in rows]
    scaled = PEERS[method](Xs, ys, seed, noisy)

    def predict(Z, noise):
        mean, variance = scaled((Z - low) / span)
        return centre + spread * np.ravel(mean), spread * np.sqrt(np.ravel(variance).clip(0))

    return predict


def on_ladder(name, method, seed, nested=True):
    levels, runs = ALL[name]
    model = fitted(method, *design(levels, runs, seed, nested), seed, levels[0].noise > 0)
    return score(model, *levels[-1].test_set())


def misled(name, method, seed):
    """The cheap levels give noise, or a smooth response that has nothing to do with the top one."""
    levels, runs = LADDERS[name]
    (X, y, fidelity), rng = design(levels, runs, seed), np.random.default_rng([seed, 2])
    unit, truth = (X - X.min(axis=0)) / np.ptp(X, axis=0), levels[-1].test_set()[1]
    waves = np.cos(unit @ rng.normal(0, 6 / X.shape[1] ** 0.5, (X.shape[1], 20)) + rng.uniform(0, 7, 20)).sum(axis=1)
    junk = rng.standard_normal(len(y)) if method.endswith("noise") else waves / 10**0.5
    y = np.where(fidelity == fidelity.max(), y, truth.mean() + truth.std() * junk)
    return score(fitted(method, X, y, fidelity, seed), *levels[-1].test_set())


def report(title, frame):
    error, coverage = by_method(frame, "error"), by_method(frame, "coverage", "mean")
    if peers := [name for name in LINEAR_PEERS if name in error]:
        error["better linear peer / sondage"] = error[peers].min(axis=1) / error["sondage"]
    error.loc["geometric mean"], coverage.loc["mean"] = geometric_mean(error), coverage.mean()
    show(f"{title}: error (median over seeds)", error)
    show(f"{title}: coverage of 95% intervals (mean over seeds)", coverage, ".2f")


def accuracy(options):
    methods = ["sondage", ONE_MEMBER, TOP_ONLY, *LINEAR_PEERS]
    report("Several fidelities", measure("ladders", on_ladder, LADDERS, methods, options, 5))
    frame = measure("ladders", on_ladder, ["nonlinear sine"], ["sondage", "Emukit nonlinear"], options, 5)
    show("The nonlinear pair: error (median over seeds)", by_method(frame, "error"))
    report("Other ladders", measure("ladders", on_ladder, OTHER_LADDERS, methods, options, 2))
    report("Not nested", measure("apart", partial(on_ladder, nested=False), LADDERS, ["sondage", TOP_ONLY], options, 5))
    frame = measure("misled", misled, LADDERS, [TOP_ONLY, "sondage, with noise", "sondage, unrelated"], options)
    error = by_method(frame, "error")
    ratio = error.div(error[TOP_ONLY], axis=0).drop(columns=TOP_ONLY)
    ratio.loc["geometric mean"] = geometric_mean(ratio)
    show("A useless cheap model: error over that of ignoring it (medians over seeds)", ratio)


def speed(options):
    seconds, methods = {}, [each for each in (ONE_MEMBER, "sondage", *LINEAR_PEERS) if options.only in each]
    for method in methods:
        fitted(method, *design(*LADDERS["Forrester"], 0), 0)  # so that no import is timed
    for name, (levels, runs) in LADDERS.items():
        for method in methods:
            times = []
            for seed in range(options.seeds or 1):
                rows, start = design(levels, runs, seed), time.perf_counter()
                fitted(method, *rows, seed)
                times.append(time.perf_counter() - start)
            seconds.setdefault(method, {})[name] = np.median(times)
    table = pd.DataFrame(seconds)
    if peers := [name for name in LINEAR_PEERS if name in table]:
        table["faster peer / one member"] = table[peers].min(axis=1) / table[ONE_MEMBER]
    show("Seconds to fit (median over seeds)", table)


def on_study(goal, name, method, seed):
    """The top level alone gets 10 runs per input, and at least 12; all levels together get half that cost."""
    levels = ALL[name][0]
    top, costs = levels[-1], {str(i): COST_RATIO ** (i / (len(levels) - 1) - 1) for i in range(len(levels))}
    budget, several = max(RUNS_PER_INPUT * top.dimension, 12), method == "sondage, half the cost"
    inputs = {f"x{i}": pair for i, pair in enumerate(top.bounds)}
    side, noise = -1 if name in MAXIMISED else 1, top.noise_source(seed)
    aim = sd.Learn("y") if goal == "learn" else sd.Minimize("y")
    study = sd.Study(inputs, aim, seed=seed, **({"fidelities": costs} if several else {}))

    def simulate(fidelity=-1, **inputs):
        return side * float(levels[int(fidelity)](np.array([*inputs.values()]))) + noise()

    study.run(simulate, budget=budget // 2 if several else budget, progress=False)
    X, truth = top.test_set()
    if goal == "learn":
        return score(study.model(), X, side * truth)
    found = side * top(np.array([*study.result().inputs.values()]))
    return {"error": max(float(found - least(top, side)) / truth.std(), LEAST_REGRET)}


MAXIMISED = {"Currin", "Hartmann-3"}
LEAST_REGRET = 1e-6


def least(function, side):
    from scipy.optimize import minimize

    X, y = function.test_set()
    starts = X[np.argsort(side * y)[:10]]
    low, span = np.array(function.bounds)[:, 0], np.ptp(function.bounds, axis=1)
    unit = [(0, 1)] * function.dimension
    return min(minimize(lambda u: side * function(low + span * u), (x - low) / span, bounds=unit).fun for x in starts)


def studies(options):
    methods = ["sondage, half the cost", "sondage, top level only"]
    for goal, figure in [("learn", "error"), ("minimize", "regret, as a share of the function's sd")]:
        error = by_method(measure(f"fidelity-{goal}", partial(on_study, goal), LADDERS, methods, options, 3), "error")
        error.loc["geometric mean"] = geometric_mean(error)
        show(f"Studies at a cost ratio of {COST_RATIO}: {figure} (median over seeds)", error)


def matter_power(options):
    def table(name):
        return np.loadtxt(options.data / "matter_power" / f"{name}.txt")

    X, Y = (np.vstack([table(f"train_{kind}_fidelity_{level}") for level in (0, 1)]) for kind in ("input", "output"))
    fine, X_test, truth = (
        np.arange(len(X)) >= len(table("train_input_fidelity_0")),
        table("test_input"),
        table("test_output"),
    )
    models = {
        "both fidelities": sd.fit(X, Y, fidelity=fine.astype(int)),
        "coarse runs only": sd.fit(X[~fine], Y[~fine]),
        "fine runs only": sd.fit(X[fine], Y[fine]),
    }
    rows = {}
    for name, model in models.items():
        prediction = model.predict(X_test)
        low, high = prediction.interval(0.95)
        error = 100 * abs(10 ** (prediction.mean - truth) - 1)
        rows[name] = {
            "mean %": error.mean(),
            "largest %": error.max(),
            "coverage": ((low <= truth) & (truth <= high)).mean(),
        }
    show("Matter power: relative error on the 10 test runs", pd.DataFrame(rows).T)
