"""CPU seconds on one core, each task beside the peer that is quickest at it."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd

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


def timed(task, least=0.5):
    """The task's result, and its quickest time over repeats that fill `least` seconds."""
    times = []
    while sum(times) < least:
        start = time.process_time()
        result = task()
        times.append(time.process_time() - start)
    return result, min(times)


def fit(library, X, y):
    return sd.fit(X, y, pool=OWN[library]) if library in OWN else peers.fit(library, X, y)


def row(task, peer, own_seconds, peer_seconds, **more):
    figures = {"sondage (s)": own_seconds, "peer (s)": peer_seconds, "times faster": peer_seconds / own_seconds}
    return {"task": task, "peer": peer, **figures, **more}


def fits(name, runs, own, peer):
    function, figures = SUITE[name], {own: [], peer: []}
    for seed in range(SEEDS):
        X, y = function.hypercube(runs, seed)
        for library, found in figures.items():
            model, seconds = timed(lambda library=library, X=X, y=y: fit(library, X, y))
            found.append((seconds, score(model, *function.test_set())["error"]))
    (own_seconds, own_error), (peer_seconds, peer_error) = (np.median(found, axis=0) for found in figures.values())
    task = f"fit {own}: {name}, {runs} runs"
    return row(task, peer, own_seconds, peer_seconds, **{"error / peer's": own_error / peer_error})


def predictions():
    function = SUITE["borehole"]
    X, y = function.hypercube(300, 0)
    points = function.scale(np.random.default_rng(0).random((100_000, 8)))
    other = fit("scikit-learn", X, y)
    peer_seconds = timed(lambda: other(points), 3)[1]
    for label in OWN:
        model = fit(label, X, y)
        seconds = timed(lambda model=model: model.predict(points).std, 3)[1]
        yield row(f"predict 100,000 points from 300 runs: {label}", "scikit-learn", seconds, peer_seconds)


def own_step(function, goal, runs, steps=20):
    """Mean seconds to refit and choose, over the steps around `runs`: only some steps search the pool afresh."""
    study, simulate = study_of(function, goal)
    study.run(simulate, budget=runs - steps // 2, progress=False)
    start = time.process_time()
    study.run(simulate, budget=runs + steps // 2, progress=False)
    return (time.process_time() - start) / steps


def cold_step(function, goal, X, y):
    study = study_of(function, goal)[0]
    study.add(table_of(X, y))
    return study.ask()


def steps(title, goal, peer, peer_step):
    function = SUITE["Hartmann-6"]
    designs = [function.hypercube(50, seed) for seed in range(SEEDS)]
    peer_seconds = np.median([timed(lambda design=design: peer_step(*design))[1] for design in designs])
    cold = np.median([timed(lambda design=design: cold_step(function, goal, *design))[1] for design in designs])
    yield row(f"{title}, in a running study", peer, own_step(function, goal, 50), peer_seconds)
    yield row(f"{title}, with no earlier fit", peer, cold, peer_seconds)


def main(options):
    sizes = [(name, runs) for name in ["borehole", "Hartmann-6"] for runs in [300, 1000]]
    rows = [fits(*size, own, "libKriging") for size in sizes for own in [*OWN][:2]]
    rows += [fits("borehole", runs, "the pool", "BoTorch") for runs in [80, 300, 1000]]
    rows += [*predictions(), *steps("learning step", sd.Learn("y"), "Emukit", peers.emukit_step)]
    rows += steps("optimisation step", sd.Minimize("y"), "BoTorch", optimisers.botorch_step)
    print(f"\n## Speed\n\n{pd.DataFrame(rows).fillna('').to_markdown(index=False, floatfmt='.3g')}\n")

    X, y = SUITE["borehole"].hypercube(100, 0)
    for library in OWN:
        model = fit(library, X, y)
        seconds = timed(lambda model=model: [model.predict(x).std for x in X])[1] / len(X)
        print(f"- One point from 100 runs ({library}): {1000 * seconds:.2f} ms")
    peak = subprocess.run([sys.executable, "-c", MILLION_POINTS], capture_output=True, text=True, check=True).stdout
    print(f"- Peak memory of a process that predicts a million points with the pool: {float(peak):.0f} MB")
