"""Regret on functions, runs to a top design in real tables, hypervolume, and optimisation under uncertainty."""

from functools import cache, partial

import numpy as np
import pandas as pd
from numpy import cos, pi, sin, sqrt
from scipy.optimize import minimize
from scipy.stats import norm, qmc

import sondage as sd
from benchmarks import datasets, optimisers
from benchmarks.functions import GRIEWANK, OTHERS, SUITE, Function, branin, cube, currin, hartmann3
from benchmarks.trials import by_method, geometric_mean, measure, show, study_of, table_of

PEERS = ["Optuna", "BoTorch"]


def levy(*x):
    w = 1 + (np.array(x) - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * sin(pi * w[:-1] + 1) ** 2)).sum(axis=0)
    return sin(pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + sin(2 * pi * w[-1]) ** 2)


NAMES = ["Branin", "Goldstein-Price", "six-hump camel", "Franke", "Hartmann-3", "Ackley-3", "Styblinski-Tang-4"]
FUNCTIONS = {name: (SUITE | OTHERS)[name] for name in [*NAMES, "Rosenbrock-4", "Hartmann-6"]} | {
    "Levy-4": Function(levy, cube(4, -10, 10)),
    "Griewank-4, off centre": Function(GRIEWANK.formula, cube(4, -400, 600)),
    "Michalewicz-3": Function(
        lambda *x: -sum(sin(v) * sin(i * v**2 / pi) ** 20 for i, v in enumerate(x, 1)), cube(3, 0, pi)
    ),
}


@cache
def lowest(function):
    """By polishing the best of many points, the origin among them."""
    X = function.scale(qmc.Sobol(function.dimension, seed=0).random(2**15))
    X = np.vstack([X, np.clip(0, *np.transpose(function.bounds))])
    starts = X[np.argsort(function(X))[:30]]
    return min(minimize(function, x, bounds=function.bounds, tol=1e-14).fun for x in starts)


def on_function(name, method, seed):
    function = FUNCTIONS[name]
    runs = 10 * function.dimension
    if method == "sondage":
        study, simulate = study_of(function, sd.Minimize("y"), seed)
        study.run(simulate, budget=runs, progress=False)
        answer, best_run = simulate(**study.result().inputs), study.runs.y.min()
    else:
        peer = optimisers.optuna_runs if method == "Optuna" else optimisers.botorch_runs
        answer = best_run = peer(
            lambda x: float(function(function.scale([x])[0])), function.dimension, runs, seed
        ).min()
    regrets = np.maximum((np.array([answer, best_run]) - lowest(function)) / function.test_set()[1].std(), 1e-6)
    return {"regret": regrets[0], "best run": regrets[1]}


def regret(options):
    frame = measure("regret", on_function, FUNCTIONS, ["sondage", *PEERS], options)
    table = by_method(frame, "regret")
    if "sondage" in table:
        table.insert(1, "sondage's best run", by_method(frame, "best run")["sondage"])
    table.loc["geometric mean"] = geometric_mean(table)
    show("Regret after 10 runs per input, in sds of the function (median over seeds)", table)


def to_top_design(folder, name, method, seed, first=5, most=100):
    """Every method starts from the same rows, and sees the same one of each design's replicates."""
    X, y = datasets.load(folder, name)
    losses, rng = -y if name == "crossed barrel" else y, np.random.default_rng(seed)
    rows, design = np.unique(X, axis=0, return_inverse=True)
    means = np.bincount(design, losses) / np.bincount(design)
    top, seen = means <= np.quantile(means, 0.05), [rng.choice(losses[design == i]) for i in range(len(rows))]
    picked, seen = rng.choice(len(rows), first, replace=False).tolist(), np.array(seen)
    if method == "sondage":
        sign = -1 if name == "crossed barrel" else 1
        goal = sd.Minimize("y") if sign > 0 else sd.Maximize("y")
        study = sd.Study(goal=goal, candidates=table_of(rows, 0).drop(columns="y"), seed=seed)
        study.add(table_of(rows[picked], sign * seen[picked]))
    while not top[picked].any() and len(picked) < most:
        if method == "sondage":
            (run,) = study.ask()
            picked.append(int(abs(rows - [*run.inputs.values()]).sum(axis=1).argmin()))
            study.tell(run.id, sign * seen[picked[-1]])
        else:
            peer = optimisers.optuna_row if method == "Optuna" else optimisers.botorch_row
            picked.append(peer((rows - rows.min(axis=0)) / np.ptp(rows, axis=0), picked, seen[picked], seed))
    return {"runs": int(np.append(top[picked], True).argmax()) + 1}


def top_designs(options):
    case = partial(to_top_design, options.data)
    frame = measure("top", case, ["crossed barrel", "perovskite"], ["sondage", *PEERS], options, seeds=50)
    table = pd.concat({how: by_method(frame, "runs", how) for how in ["median", "mean"]})
    show("Runs to a design in the top 5% by replicate mean", table)


def zdt(shape):
    def losses(x):
        g = 1 + 9 * x[1:].mean()
        return [x[0], g * (1 - (x[0] / g) ** shape)]

    return losses


def dtlz2(x):
    radius, a, b = 1 + ((x[2:] - 0.5) ** 2).sum(), pi / 2 * x[0], pi / 2 * x[1]
    return [radius * cos(a) * cos(b), radius * cos(a) * sin(b), radius * sin(a)]


def truss(x):
    """The four-bar truss: volume against deflection."""
    areas = np.array([1, sqrt(2), sqrt(2), 1]) * (1 - x) + 3 * x
    return [200 * areas @ [2, sqrt(2), sqrt(2), 1], 0.01 * (1 / areas) @ [2, 2 * sqrt(2), -2 * sqrt(2), 2]]


# Name: (losses on the unit cube, inputs, the corner that bounds the hypervolume).
TRADE_OFFS = {
    "Branin-Currin": (lambda x: [branin(15 * x[0] - 5, 15 * x[1]), currin(x[0], x[1] + 1e-9)], 2, [18, 6]),
    "ZDT1": (zdt(0.5), 4, [1.1, 1.1]),
    "ZDT2": (zdt(2), 4, [1.1, 1.1]),
    "DTLZ2": (dtlz2, 4, [1.1, 1.1, 1.1]),
    "truss": (truss, 4, [3400, 0.05]),
}


def counted_hypervolume(losses, corner):
    """By counting quasi-random points, and so independent of sondage's own geometry."""
    best = np.minimum(losses.min(axis=0), corner)
    points = best + (corner - best) * qmc.Sobol(len(corner), seed=0).random(2**16)
    return float((losses[:, None] <= points).all(axis=2).any(axis=0).mean() * (corner - best).prod())


def on_trade_off(name, method, seed):
    losses, dimension, corner = TRADE_OFFS[name]
    runs, outputs = max(10 * dimension, 30), [f"y{k}" for k in range(len(corner))]
    if method == "Optuna":
        found = optimisers.optuna_runs(losses, dimension, runs, seed, len(corner))
    else:
        inputs = {f"x{i}": (0, 1) for i in range(dimension)}
        study = sd.Study(inputs, sd.Pareto(minimize=outputs), seed=seed)
        study.run(lambda **x: dict(zip(outputs, losses(np.array([*x.values()])), strict=True)), runs, progress=False)
        found = np.array([losses(x) for x in study.result().front[[*inputs]].to_numpy()])
    return {"hypervolume": counted_hypervolume(found, np.array(corner))}


def fronts(options):
    frame = measure("fronts", on_trade_off, TRADE_OFFS, ["sondage", "Optuna"], options)
    show("Hypervolume at equal runs (median over seeds)", by_method(frame, "hypervolume"), ".4g")


# Name: (response to two design inputs on the unit square and standard normal ξ, number of ξ, risk).
UNCERTAIN = {
    "Branin with tolerances": (
        lambda a, b, u, v: branin(15 * a - 5 + 0.7 * u, 15 * b + 0.7 * v),
        2,
        sd.Superquantile(0.9),
    ),
    "Hartmann-3, third input random": (lambda a, b, u: hartmann3(a, b, 0.6 + 0.15 * u), 1, sd.Mean()),
    "spring and damper": (
        lambda a, b, u, v: 1 / np.hypot(0.5 + 2 * a + 0.1 * u - (1 + 0.1 * v) ** 2, 0.3 + b) + a + 0.8 * b,
        2,
        sd.MeanStd(2),
    ),
}
DESIGNS, SAMPLES = 20, 32
SAMPLED, JOINT = (
    f"sondage on {SAMPLES}-sample estimates, {DESIGNS * SAMPLES} runs",
    f"sondage, {DESIGNS * SAMPLES // 10} runs",
)


def risk_function(name, sample):
    response, _, risk = UNCERTAIN[name]
    return Function(lambda a, b: risk(response(np.array(a)[..., None], np.array(b)[..., None], *sample.T)), cube(2))


def under_uncertainty(name, method, seed):
    response, count, risk = UNCERTAIN[name]
    if method == SAMPLED:
        estimate = risk_function(name, np.random.default_rng(seed).standard_normal((SAMPLES, count)))
        study, simulate = study_of(estimate, sd.Minimize("y"), seed)
        study.run(simulate, budget=DESIGNS, progress=False)
    else:
        inputs = {"a": (0, 1), "b": (0, 1)} | {f"u{i}": sd.Normal(0, 1) for i in range(count)}
        study = sd.Study(inputs, sd.Minimize("y", risk=risk), seed=seed)
        study.run(lambda **x: float(response(*map(np.float64, x.values()))), DESIGNS * SAMPLES // 10, progress=False)
    truth = risk_function(name, norm.ppf(qmc.Sobol(count, seed=0).random(4096)))
    found, grid = np.array([*study.result().inputs.values()]), qmc.Sobol(2, seed=0).random(512)
    values = truth(grid)
    best = min(minimize(truth, x, bounds=truth.bounds).fun for x in [found, *grid[np.argsort(values)[:5]]])
    return {"regret": max(float(truth(found) - best) / values.std(), 1e-6)}


def uncertainty(options):
    frame = measure("uncertainty", under_uncertainty, UNCERTAIN, [JOINT, SAMPLED], options)
    show("Regret in the true risk, in its sds (median over seeds)", by_method(frame, "regret"))
