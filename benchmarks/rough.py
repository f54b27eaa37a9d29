"""Rough responses, fully Bayesian fits and the real tables, beside stationary GPs, dgpsi and BoTorch."""

import time
from functools import partial

import numpy as np
import pandas as pd

import sondage as sd
from benchmarks import datasets
from benchmarks.accuracy import score
from benchmarks.functions import SUITE, Function
from benchmarks.rough_functions import MORE_ROUGH, ROUGH
from benchmarks.trials import by_method, geometric_mean, measure, show, study_of

FUNCTIONS = ROUGH | MORE_ROUGH
RUNS_PER_INPUT = (20, 30, 40)  # seeds take turns
STATIONARY = {
    f"sondage, {kernel}": sd.GP(kernel)
    for kernel in ("squared_exponential", "rational_quadratic", "matern52", "matern32", "matern12")
}
SPECIAL = {
    "sondage, sigmoid inputs": sd.GP(input_warp="sigmoid"),
    "sondage, beta inputs": sd.GP("matern32", input_warp="beta"),
    "sondage, sigmoid output": sd.GP(output_warp="sigmoid"),
    "sondage, manifold": sd.GP(input_warp="manifold"),
    "sondage, deep": sd.GP(layers=2),
    "sondage, three layers": sd.GP(layers=3),
}
DEFAULT = "sondage, default"
PUBLISHED = {"airfoil": 1.38, "building heating": 0.31, "yacht": 0.48}


def dgpsi(X, y, bounds, seed):
    """Two layers, each node with a Matérn kernel, and the library's default training and imputation."""
    import dgpsi as library

    np.random.seed(seed)  # noqa: NPY002 (dgpsi draws from the global state)
    library.nb_seed(seed)
    (low, high), inputs = np.transpose(bounds), X.shape[1]
    hidden = [library.kernel(length=np.ones(1), name="matern2.5") for _ in range(inputs)]
    outer = library.kernel(length=np.ones(1), name="matern2.5", scale_est=True, connect=np.arange(inputs))
    model = library.dgp((X - low) / (high - low), (y[:, None] - y.mean()) / y.std(), library.combine(hidden, [outer]))
    model.train(disable=True)
    emulator = library.emulator(model.estimate())

    def predict(Z, noise):
        mean, variance = emulator.predict((Z - low) / (high - low))
        return y.mean() + y.std() * mean.ravel(), y.std() * np.sqrt(variance.ravel().clip(0))

    return predict


def fitted(method, function, X, y, seed):
    if method == "dgpsi":
        return dgpsi(X, y, function.bounds, seed)
    return sd.fit(X, y, pool=(STATIONARY | SPECIAL).get(method), seed=seed)


def on_function(name, method, seed):
    function = FUNCTIONS[name]
    X, y = function.hypercube(RUNS_PER_INPUT[seed % 3] * function.dimension, seed)
    start = time.process_time()
    model = fitted(method, function, X, y, seed)
    return {"seconds": time.process_time() - start} | score(model, *function.test_set())


def report(title, frame):
    error, coverage = by_method(frame, "error", geometric_mean), by_method(frame, "coverage", "mean")
    if stationary := [name for name in error if name in STATIONARY]:
        error = error.drop(columns=stationary).assign(**{"best stationary": error[stationary].min(axis=1)})
    error.loc["geometric mean"], coverage.loc["mean"] = geometric_mean(error), coverage.mean()
    if stationary and DEFAULT in error:
        error["times lower by default"] = error["best stationary"] / error[DEFAULT]
    show(f"{title}: error (geometric mean over seeds)", error)
    show(f"{title}: coverage of 95% intervals", coverage, ".2f")


def accuracy(options):
    for title, functions in (("Rough responses", ROUGH), ("Other rough responses", MORE_ROUGH)):
        report(title, measure("rough", on_function, functions, [DEFAULT, *STATIONARY], options, seeds=12))
    report("Members by name", measure("rough", on_function, ROUGH, [*SPECIAL, *STATIONARY], options, seeds=6))


def by_voi(_, method, seed):
    exact = SUITE["Gramacy exponential"]
    X_test, truth = exact.test_set()
    function = Function(exact.formula, exact.bounds, noise=0.001 / truth.std())
    study, simulate = study_of(function, sd.Learn("y"), seed, pool=STATIONARY.get(method))
    first = pd.DataFrame(function.hypercube(20, seed)[0]).add_prefix("x")
    study.add(first.assign(y=[simulate(**row) for row in first.to_dict("records")]))
    start = time.process_time()
    study.run(simulate, budget=75, progress=False)
    figures = {"seconds a step": (time.process_time() - start) / 55} | score(study.model(), X_test, truth)
    return figures | {"RMSE": figures["error"] * truth.std()}


def study(options):
    frame = measure("rough-study", by_voi, ["Gramacy"], [DEFAULT, "sondage, matern52"], options)
    figures = frame.groupby("method", sort=False)[["RMSE", "coverage", "seconds a step"]].agg(["median", "min", "max"])
    show("Gramacy's exponential after 20 + 55 runs; treed GPs reach 0.0035", figures.T)


def sondage_sampler(X, y, seed):
    (figures,) = sd.fit(X, y, pool=sd.GP(), hyperparameters="mcmc", seed=seed).diagnostics.values()
    return figures["effective_draws"]


def botorch_sampler(X, y, seed):
    """The default warm-up and number of draws, with none thinned away, judged by sondage's own estimator."""
    import torch
    from botorch.fit import fit_fully_bayesian_model_nuts
    from botorch.models.fully_bayesian import FullyBayesianSingleTaskGP

    from sondage.gp.convergence import diagnosis

    model = FullyBayesianSingleTaskGP(torch.tensor(X), torch.tensor((y[:, None] - y.mean()) / y.std()))
    fit_fully_bayesian_model_nuts(model, thinning=1, disable_progbar=True, seed=seed)
    draws = torch.hstack([model.covar_module.lengthscale[:, 0], model.likelihood.noise]).detach().numpy()
    return min(diagnosis(each[None])[1] for each in draws.T)


SAMPLERS = {"sondage": sondage_sampler, "BoTorch": botorch_sampler}


def sampling(name, method, seed):
    function = SUITE[name]
    X, y = function.hypercube(50, seed)
    low, high = np.transpose(function.bounds)
    start = time.process_time()
    effective = SAMPLERS[method]((X - low) / (high - low), y, seed)
    return {"effective": effective, "rate": effective / (time.process_time() - start)}


def speed(options):
    frame = measure("mcmc", sampling, ["Hartmann-6", "OTL circuit"], list(SAMPLERS), options, seeds=3)
    if len(frame):
        show("MCMC: effective draws a second, of the worst hyperparameter (median)", by_method(frame, "rate"))
    frame = measure("deep", on_function, ROUGH, ["sondage, deep", "dgpsi"], options, seeds=3)
    if len(frame):
        report("Deep GPs", frame)
        show("Deep GPs: seconds to fit (median, so without compilation)", by_method(frame, "seconds"))


def on_split(folder, name, _, seed):
    X, y = datasets.load(folder, name)
    X, y, X_test, y_test = datasets.split(X, y, seed, train=round(0.9 * len(y)))
    start = time.process_time()
    model = sd.fit(X, y, seed=seed)
    figures = {"seconds": time.process_time() - start} | score(model, X_test, y_test, noise=True)
    return figures | {"RMSE": figures["error"] * y_test.std()}


def splits(options):
    frame = measure("splits", partial(on_split, options.data), PUBLISHED, ["sondage"], options)
    figures = frame.groupby("problem", sort=False)[["RMSE", "coverage", "seconds"]].mean()
    show("Random 90/10 splits (means)", figures.assign(published=pd.Series(PUBLISHED)))
