"""How long a user waits: for the import, the demo and a report, each in a new process. And scikit-learn's checks."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import sondage as sd
from benchmarks.functions import SUITE
from benchmarks.trials import show, study_of, table_of

REPEATS = 3
# An exact response, and one with noise of this share of its spread.
REPORTS = [("borehole", 0.0), ("borehole", 0.05)]
RUNS = 200
ENVIRONMENT = dict(os.environ)


def timed(*words, repeats=REPEATS):
    """Medians. On a busy machine, the CPU time is the better guide."""
    times = []
    for _ in range(repeats):
        start, before = time.perf_counter(), os.times()
        subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
        times.append([time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])])
    return dict(zip(["seconds", "CPU seconds"], np.median(times, axis=0), strict=True))


def with_bytecode(folder):
    """pip compiles what it installs, but other installers do not, and every import would then take seconds."""
    ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
    ENVIRONMENT["PYTHONPYCACHEPREFIX"] = str(folder)
    timed("-c", "import sondage.cli, sondage.report, matplotlib.backends.backend_svg", repeats=1)


def report(folder, name, noise, repeats):
    """Imported runs, so that no earlier fit helps."""
    function, rng = SUITE[name], np.random.default_rng(0)
    low, high = np.transpose(function.bounds)
    X = rng.uniform(low, high, (RUNS, len(low)))
    y = function(X)
    study_of(function, sd.Learn("y"), path=folder)[0].add(table_of(X, y + noise * y.std() * rng.normal(size=RUNS)))
    figures = timed("-m", "sondage", "report", folder, repeats=repeats)
    return figures | {"MB": (folder / "report.html").stat().st_size / 1e6}


def estimator_checks():
    from sklearn.utils.estimator_checks import check_estimator

    from sondage.sklearn import SurrogateRegressor

    results = pd.DataFrame(check_estimator(SurrogateRegressor(), on_fail=None))
    print("\nscikit-learn's checks, on the default pool:", results.status.value_counts().to_dict())


def main(options):
    repeats = options.seeds or REPEATS
    with TemporaryDirectory() as name:
        folder = Path(name)
        with_bytecode(folder / "bytecode")
        rows = {
            "python -c 'import sondage'": timed("-c", "import sondage", repeats=repeats),
            "sondage demo": timed("-m", "sondage", "demo", "--out", folder / "demo", repeats=repeats),
        }
        for i, (function, noise) in enumerate(REPORTS):
            title = f"sondage report: {RUNS} runs of {function}, {noise:.0%} noise"
            rows[title] = report(folder / str(i), function, noise, repeats)
    show("Waiting", pd.DataFrame(rows).T.astype(object).where(lambda table: table.notna(), None))
    estimator_checks()
