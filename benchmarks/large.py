"""Large data: a real table, the sparse GPs of other libraries, and how time and memory grow with the rows."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
from numpy import exp, pi

import sondage as sd
from benchmarks import datasets, peers
from benchmarks.accuracy import score
from benchmarks.functions import SUITE, Function, cube
from benchmarks.trials import measure, show

ROWS = 100_000
# An arm of four segments (An and Owen, 2001): the distance of its hand from its shoulder.
ARM = Function(
    lambda *x: abs((np.array(x[4:]) * exp(1j * np.cumsum(x[:4], axis=0))).sum(axis=0)), cube(4, 0, 2 * pi) + cube(4)
)
PROBLEMS = {"noisy borehole": replace(SUITE["borehole"], noise=0.1), "robot arm": ARM}
# As in GPyTorch's tutorials, which leave out the length scale per input that is added here.
INDUCING, SGPR_STEPS, SVGP_EPOCHS, SVGP_BATCH = 500, 25, 4, 1024
# As in SMT's example.
SMT_INDUCING = 30


def torch_parts(X, y, seed, precision):
    import gpytorch
    import torch

    torch.manual_seed(seed)
    torch.set_default_dtype(getattr(torch, precision))
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1]))
    return torch.Tensor(2 * X - 1), torch.Tensor(y), kernel, gpytorch.likelihoods.GaussianLikelihood()


def trained(model, kernel, likelihood, objective, batches, rate):
    import gpytorch
    import torch

    model.mean_module, model.covar_module = gpytorch.means.ConstantMean(), kernel
    model.forward = lambda x: gpytorch.distributions.MultivariateNormal(model.mean_module(x), kernel(x))
    optimiser = torch.optim.Adam(objective.train().parameters(), lr=rate)
    for inputs, results in batches:
        optimiser.zero_grad()
        (-objective(model(inputs), results)).backward()
        optimiser.step()
    objective.eval()

    def predict(Z, noise):
        with torch.no_grad():
            law = model(torch.Tensor(2 * Z - 1))
            law = likelihood(law) if noise else law
            return law.mean.numpy(), law.variance.numpy()

    return predict


def sgpr(X, y, seed, noisy):
    import gpytorch

    # In single precision, 100,000 rows give it negative variances and seven times the error of SVGP.
    X, y, kernel, likelihood = torch_parts(X, y, seed, "float64")
    model = gpytorch.models.ExactGP(X, y, likelihood)
    kernel = gpytorch.kernels.InducingPointKernel(kernel, X[:INDUCING].clone(), likelihood)
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    return trained(model, kernel, likelihood, objective, [(X, y)] * SGPR_STEPS, 0.1)


def svgp(X, y, seed, noisy):
    import gpytorch
    import torch
    from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy

    X, y, kernel, likelihood = torch_parts(X, y, seed, "float32")
    model = gpytorch.models.ApproximateGP(None)
    model.variational_strategy = VariationalStrategy(model, X[:INDUCING], CholeskyVariationalDistribution(INDUCING))
    batches = ((X[rows], y[rows]) for _ in range(SVGP_EPOCHS) for rows in torch.randperm(len(y)).split(SVGP_BATCH))
    return trained(model, kernel, likelihood, gpytorch.mlls.VariationalELBO(likelihood, model, len(y)), batches, 0.01)


def sgp(X, y, seed, noisy):
    from smt.surrogate_models import SGP

    model = SGP(print_global=False, seed=seed)
    model.set_training_values(X, y)
    model.set_inducing_inputs(Z=X[:SMT_INDUCING].copy())
    model.train()
    return lambda Z, noise: (
        model.predict_values(Z),
        model.predict_variances(Z) - (0 if noise else model.optimal_noise),
    )


SPARSE_PEERS = {"GPyTorch SVGP": svgp, "GPyTorch SGPR": sgpr, "SMT SGP": sgp}


def fitted_and_scored(function, rows, method, seed):
    X = function.scale(np.random.default_rng(seed).random((rows, function.dimension)))
    y = function(X) + function.noise_source(seed)(rows)
    if method.startswith("GPyTorch"):
        import gpytorch  # noqa: F401 (no library is timed on its import)
    elif method.startswith("SMT"):
        import smt.surrogate_models  # noqa: F401
    peers.PEERS.update(SPARSE_PEERS)  # in this process alone
    start = time.process_time()
    model = peers.fit(method, X, y, seed)
    fitted = time.process_time()
    figures = score(model, *function.test_set())
    seconds = {"fit, s": fitted - start, "predict 2,048, s": time.process_time() - fitted}
    return figures | seconds | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def on_problem(name, rows, method, seed):
    return fitted_and_scored(PROBLEMS[name], rows, method, seed)


def alone(*arguments):
    """In a new process, so that the peak of memory is this fit's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        return worker.submit(on_problem, *arguments).result()


def at_full_size(name, method, seed):
    return alone(name, ROWS, method, seed)


def at_size(name, size, seed):
    return alone(name, int(size.split()[-1]), "sondage", seed)


def on_power_plant(folder, name, method, seed):
    X, y = datasets.load(folder, name)
    X, y, X_test, y_test = datasets.split(X, y, seed, train=round(0.9 * len(y)))
    start = time.process_time()
    model = sd.fit(X, y)
    seconds = time.process_time() - start
    figures = score(model, X_test, y_test, noise=True)
    return {"RMSE": figures["error"] * y_test.std(), "coverage": figures["coverage"], "fit, s": seconds}


def medians(frame):
    return frame.drop(columns="seed").groupby(["problem", "method"], sort=False).median(numeric_only=True).reset_index()


def power_plant(options):
    frame = measure("power-plant", partial(on_power_plant, options.data), ["power plant"], ["sondage"], options, 5)
    show("Power plant, 90/10 splits", frame.drop(columns=["problem", "method"]).set_index("seed"))


def against_peers(options):
    # SGPR and SGP take many minutes a fit, so they get only the problem that suits inducing points.
    methods = {"noisy borehole": ["sondage", *SPARSE_PEERS], "robot arm": ["sondage", "GPyTorch SVGP"]}
    frame = pd.concat(measure("large", at_full_size, [name], methods[name], options, seeds=1) for name in PROBLEMS)
    show(f"{ROWS:,} rows of 8 inputs", medians(frame).set_index("problem"))


def growth(options):
    sizes = [f"sondage {rows}" for rows in (10_000, 100_000, 1_000_000)]
    table = medians(measure("growth", at_size, PROBLEMS, sizes, options, seeds=1))
    table["rows"] = [f"{int(size.split()[-1]):,}" for size in table.pop("method")]
    table["time ÷ that of a tenth"] = table["fit, s"] / table.groupby("problem")["fit, s"].shift()
    show("Growth with the rows, 8 inputs", table.set_index("rows"), ".4g")
