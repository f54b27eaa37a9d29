"""CPU seconds on one core, each task beside the peer that is quickest at it."""

import subprocess
import sys
import time
from collections import Counter
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy.linalg import lapack
from scipy.stats import qmc

import sondage as sd
from benchmarks import optimisers, peers
from benchmarks.accuracy import score
from benchmarks.functions import SUITE
from benchmarks.trials import study_of, table_of

OWN = {"one radial GP": [sd.GP()], "one product GP": [sd.GP(structure="product")], "the pool": None}
SEEDS = 3
MILLION_POINTS = """
import resource, numpy as np, sondage as sd
from benchmarks.functions import SUITE
function = SUITE["borehole"]
model = sd.fit(*function.hypercube(300, 0))
points = np.random.default_rng(0).uniform(*np.transpose(function.bounds), (1_000_000, 8))
model.predict(points).std
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def design(function, runs, seed):
    """A plain Latin hypercube: optimising a large one would take longer than the fits."""
    X = function.scale(qmc.LatinHypercube(function.dimension, seed=seed).random(runs))
    return X, function(X)


def timed(task, least=0.3):
    """The task's result, and its quickest time over repeats that fill `least` seconds."""
    times = []
    while sum(times) < least:
        start = time.process_time()
        result = task()
        times.append(time.process_time() - start)
    return result, min(times)


def fit(library, X, y):
    return sd.fit(X, y, pool=OWN[library]) if library in OWN else peers.fit(library, X, y)


def row(task, peer, own, other, error=np.nan):
    return f"| {task} | {peer} | {own:.3g} | {other:.3g} | {other / own:.2f} | {error:.2f} |".replace("nan", "")


def fits(name, runs, own, peer, seeds=SEEDS):
    function, figures = SUITE[name], {own: [], peer: []}
    for seed in range(seeds):
        X, y = design(function, runs, seed)
        for library, found in figures.items():
            model, seconds = timed(lambda library=library, X=X, y=y: fit(library, X, y))
            found.append((seconds, score(model, *function.test_set())["error"]))
    (own_seconds, own_error), (peer_seconds, peer_error) = (np.median(found, axis=0) for found in figures.values())
    task = f"fit {own}: {name}, {runs} runs"
    return row(task, peer, own_seconds, peer_seconds, own_error / peer_error)


def predictions():
    function = SUITE["borehole"]
    X, y = design(function, 300, 0)
    points = function.scale(np.random.default_rng(0).random((100_000, 8)))
    other = fit("scikit-learn", X, y)
    peer_seconds = timed(lambda: other(points), 2)[1]
    for label in OWN:
        model = fit(label, X, y)
        seconds = timed(lambda model=model: model.predict(points).std, 2)[1]
        yield row(f"predict 100,000 points from 300 runs: {label}", "scikit-learn", seconds, peer_seconds)


def factorisations():
    """How much of a fit is LAPACK's: the same factorisations and inversions, by themselves."""
    function = SUITE["borehole"]
    for label, runs in product(["one radial GP", "the pool"], [80, 300, 1000]):
        X, y = design(function, runs, 0)
        seconds = timed(lambda label=label, X=X, y=y: fit(label, X, y))[1]
        with patch.object(lapack, "dpotrf", wraps=lapack.dpotrf) as calls:
            fit(label, X, y)
        sizes, alone = Counter(len(call.args[0]) for call in calls.call_args_list), 0.0
        for size, count in sizes.items():
            K = np.asfortranarray(np.eye(size) + 0.5)
            alone += count * timed(lambda K=K: lapack.dpotri(lapack.dpotrf(K, lower=True)[0], lower=True), 0.05)[1]
        yield f"| {label} | {runs} | {seconds:.3g} | {sizes.total()} | {alone:.3g} | {seconds / alone:.1f} |"


def own_step(function, goal, runs, steps=20, pool=None):
    """Mean seconds to refit and choose, over the steps around `runs`: only some steps search the pool afresh."""
    study, simulate = study_of(function, goal, pool=pool)
    study.run(simulate, budget=runs - steps // 2, progress=False)
    start = time.process_time()
    study.run(simulate, budget=runs + steps // 2, progress=False)
    return (time.process_time() - start) / steps


def cold_step(function, goal, X, y):
    study = study_of(function, goal)[0]
    study.add(table_of(X, y))
    return study.ask()


def learning_steps():
    function, goal = SUITE["Hartmann-6"], sd.Learn("y")
    designs = [design(function, 50, seed) for seed in range(SEEDS)]
    peer_seconds = np.median([timed(lambda runs=runs: peers.emukit_step(*runs))[1] for runs in designs])
    cold = np.median([timed(lambda runs=runs: cold_step(function, goal, *runs))[1] for runs in designs])
    yield row("learning step, in a running study", "Emukit", own_step(function, goal, 50), peer_seconds)
    yield row("learning step, with no earlier fit", "Emukit", cold, peer_seconds)


def optuna_step(function, runs, steps=20):
    study = optimisers.optuna_study(1, 0)

    def objective(trial):
        return float(
            function(np.array([trial.suggest_float(f"x{i}", *ends) for i, ends in enumerate(function.bounds)]))
        )

    study.optimize(objective, runs - steps // 2)
    start = time.process_time()
    study.optimize(objective, steps)
    return (time.process_time() - start) / steps


def rows():
    yield from learning_steps()
    peer_seconds = optuna_step(SUITE["Hartmann-6"], 50)
    for label in ["one radial GP", "the pool"]:
        seconds = own_step(SUITE["Hartmann-6"], sd.Minimize("y"), 50, pool=OWN[label])
        yield row(f"optimisation step, in a running study: {label}", "Optuna", seconds, peer_seconds)
    yield from predictions()
    for name, runs, own in product(["borehole", "Hartmann-6"], [80, 300, 1000], [*OWN][:2]):
        yield fits(name, runs, own, "libKriging")
    for runs in [80, 300, 1000]:
        yield fits("borehole", runs, "the pool", "BoTorch", seeds=SEEDS if runs < 1000 else 1)


def main(options):
    print("\n## Speed\n")
    X, y = SUITE["borehole"].hypercube(100, 0)
    for library in OWN:
        model = fit(library, X, y)
        seconds = timed(lambda model=model: [model.predict(x).std for x in X])[1] / len(X)
        print(f"- One point from 100 runs ({library}): {1000 * seconds:.2f} ms")
    peak = subprocess.run([sys.executable, "-c", MILLION_POINTS], capture_output=True, text=True, check=True).stdout
    print(f"- Peak memory of a process that predicts a million points with the pool: {float(peak):.0f} MB")
    print("\n| task | peer | sondage (s) | peer (s) | times faster | error / peer's |\n" + "| --- " * 6 + "|")
    for line in rows():
        print(line, flush=True)
    print("\n| fit | runs | seconds | factorisations | LAPACK's seconds | ratio |\n" + "| --- " * 6 + "|")
    print(*factorisations(), sep="\n")
