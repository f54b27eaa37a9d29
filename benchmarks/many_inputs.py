"""A hundred inputs of which ten matter, in four separate functions: are the groups found, and what is the error?"""

import time

import numpy as np
from scipy.stats import qmc

import sondage as sd
from benchmarks import peers
from benchmarks.accuracy import score
from benchmarks.functions import SUITE
from benchmarks.trials import by_method, measure, show

INPUTS, RUNS = 100, 500
PARTS = ["Ishigami", "Hartmann-3", "Branin", "Franke"]
# Ishigami's second input acts alone.
GROUPS = [(0, 2), (1,), (3, 4, 5), (6, 7), (8, 9)]
PEERS = ["GPy", "BoTorch", "SMT KPLS"]


def response(unit):
    """Of the ten inputs that matter. Each part has unit variance."""
    total, start = 0, 0
    for function in map(SUITE.get, PARTS):
        own = unit[:, start : (start := start + function.dimension)]
        total += function(function.scale(own)) / function.test_set()[1].std()
    return total


def kpls(X, y):
    """SMT's model for many inputs."""
    from smt.surrogate_models import KPLS

    model = KPLS(n_comp=4, print_global=False, eval_noise=True)
    model.set_training_values(X, y)
    model.train()
    return lambda Z, noise: (model.predict_values(Z).ravel(), np.sqrt(model.predict_variances(Z).ravel()))


def trial(_, method, seed):
    rng = np.random.default_rng(seed)
    places = rng.permutation(INPUTS)[:10]
    X, X_test = qmc.LatinHypercube(INPUTS, rng=rng).random(RUNS), rng.random((1000, INPUTS))
    y, start = response(X[:, places]), time.process_time()
    model = kpls(X, y) if method == "SMT KPLS" else peers.fit(method, X, y, seed)
    figures = {"seconds": time.process_time() - start} | score(model, X_test, response(X_test[:, places]))
    if isinstance(model, sd.Surrogate):
        names = np.array(list(model.inputs))
        true = {frozenset(names[places[list(group)]]) for group in GROUPS}
        figures["groups exactly right"] = float(set(map(frozenset, model.validate().groups)) == true)
    return figures


def main(options):
    frame = measure("many-inputs", trial, ["100 inputs"], ["sondage", *PEERS], options, seeds=3)
    show("100 inputs from 500 runs: error (median over seeds)", by_method(frame, "error"))
    figures = frame.drop(columns=["problem", "seed", "error"]).groupby("method", sort=False).mean(numeric_only=True)
    show("100 inputs from 500 runs: means over seeds", figures)
