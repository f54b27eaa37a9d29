"""Peers' optimisers behind one face. All minimise, on the unit cube."""

import warnings

import numpy as np
from scipy.stats import qmc


def optuna_study(objectives, seed, **options):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    return optuna.create_study(
        directions=["minimize"] * objectives, sampler=optuna.samplers.GPSampler(seed=seed, **options)
    )


def optuna_runs(function, dimension, runs, seed, objectives=1):
    """The results of all its runs."""
    study = optuna_study(objectives, seed, deterministic_objective=True)
    study.optimize(
        lambda trial: function(np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dimension)])), runs
    )
    return np.array([trial.values for trial in study.trials])


def log_improvement(X, y):
    import torch
    from botorch.acquisition import LogExpectedImprovement

    from benchmarks.peers import botorch_model

    warnings.simplefilter("ignore")
    return LogExpectedImprovement(botorch_model(X, y), torch.tensor(y.min()), maximize=False)


def botorch_step(X, y):
    import torch
    from botorch.optim import optimize_acqf

    bounds = torch.tensor([[0.0] * X.shape[1], [1.0] * X.shape[1]], dtype=torch.double)
    return optimize_acqf(log_improvement(X, y), bounds, q=1, num_restarts=10, raw_samples=512)[0].numpy()[0]


def botorch_runs(function, dimension, runs, seed):
    import torch

    torch.manual_seed(seed)
    X = qmc.LatinHypercube(dimension, seed=seed).random(2 * dimension + 2)
    y = np.array([function(x) for x in X])
    while len(y) < runs:
        X = np.vstack([X, botorch_step(X, y)])
        y = np.append(y, function(X[-1]))
    return y


def botorch_row(rows, picked, y, seed):
    """The position of the next row to try."""
    import torch

    torch.manual_seed(seed)
    scores = log_improvement(rows[picked], np.array(y))(torch.tensor(rows[:, None])).detach().numpy()
    scores[picked] = -np.inf
    return int(scores.argmax())


def optuna_row(rows, picked, y, seed):
    """Optuna takes no table, so its suggestion goes to the nearest row not yet tried."""
    import optuna

    study = optuna_study(1, seed + 1000 * len(y), n_startup_trials=1)
    ranges = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(rows.shape[1])}
    for x, value in zip(rows[picked].tolist(), y, strict=True):
        study.add_trial(
            optuna.trial.create_trial(params=dict(zip(ranges, x, strict=True)), distributions=ranges, value=value)
        )
    suggested = study.ask(ranges).params
    distances = np.linalg.norm(rows - [suggested[name] for name in ranges], axis=1)
    distances[picked] = np.inf
    return int(distances.argmin())
