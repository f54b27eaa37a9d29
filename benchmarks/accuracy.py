"""Error and coverage of every library on the same data, and of sondage on the runs that it picks itself."""

import json
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import datasets, peers
from benchmarks.functions import OTHERS, SUITE

FUNCTIONS = SUITE | OTHERS
RUNS_PER_INPUT = 10
OWN_DESIGN = "sondage, own design"


def score(predict, X, truth, noise=False):
    """RMSE over the test set's sd, and the share of the truth that lies inside the 95% interval."""
    if hasattr(predict, "predict"):
        prediction = predict.predict(X, noise=noise)
        mean, (low, high) = prediction.mean, prediction.interval(0.95)
    else:
        mean, sd = predict(X, noise)
        low, high = mean - 1.96 * sd, mean + 1.96 * sd
    error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
    return {"error": float(error), "coverage": float(np.mean((low <= truth) & (truth <= high)))}


def learn(function, runs, seed):
    import sondage as sd

    noise = function.noise_source(seed)
    study = sd.Study({f"x{i}": pair for i, pair in enumerate(function.bounds)}, sd.Learn("y"), seed=seed)
    study.run(lambda **x: float(function(np.array([*x.values()]))) + noise(), budget=runs, progress=False)
    return study.model("y")


def on_function(name, library, seed):
    function = FUNCTIONS[name]
    runs = RUNS_PER_INPUT * function.dimension
    if library == OWN_DESIGN:
        return score(learn(function, runs, seed), *function.test_set())
    model = peers.fit(library, *function.hypercube(runs, seed), seed, noisy=function.noise > 0)
    return score(model, *function.test_set())


def on_table(folder, name, library, seed):
    X, y, X_test, y_test = datasets.split(*datasets.load(folder, name), seed)
    return score(peers.fit(library, X, y, seed, noisy=True), X_test, y_test, noise=True)


def measure(case, names, libraries, seeds, cache):
    """One row per problem, library and seed. Peers' rows are kept in `cache`, where one is given."""
    kept = [json.loads(line) for line in cache.read_text().splitlines()] if cache and cache.exists() else []
    known = {(row["problem"], row["library"], row["seed"]): row for row in kept}
    for key in [(name, library, seed) for seed in range(seeds) for name in names for library in libraries]:
        row = known.get(key) or dict(zip(["problem", "library", "seed"], key, strict=True))
        if key not in known and key[1] in peers.PEERS:
            try:
                row |= case(*key)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # egobox's panics are not Exceptions
                row |= {"error": np.nan, "coverage": np.nan, "failure": type(error).__name__}
            if cache:
                with cache.open("a") as file:
                    print(json.dumps(row), file=file)
        elif key not in known:
            row |= case(*key)
        yield row


def report(title, rows):
    frame = pd.DataFrame(rows)
    error = frame.pivot_table("error", "problem", "library", "median", sort=False)
    coverage = frame.pivot_table("coverage", "problem", "library", "mean", sort=False)
    error.loc["geometric mean"] = np.exp(np.log(error).mean())
    coverage.loc["mean"] = coverage.mean()
    others = error[[name for name in error if name in peers.PEERS]]
    best = others.loc["geometric mean"].idxmin()
    error["best peer on each"] = each = others.drop("geometric mean").min(axis=1)
    error.loc["geometric mean", "best peer on each"] = np.exp(np.log(each).mean())
    for own in [name for name in error if name.startswith("sondage")]:
        error[f"{own} / {best}"] = error[own] / error[best]
    error["sondage / best on each"] = error["sondage"] / error["best peer on each"]
    print(f"\n## {title}: error (median over seeds)\n\n{error.to_markdown(floatfmt='.3g')}")
    print(f"\n## {title}: coverage of 95% intervals (mean over seeds)\n\n{coverage.to_markdown(floatfmt='.2f')}")
    if "failure" in frame:
        print(
            "\nFits that failed, left out:",
            frame.groupby(["problem", "library"]).failure.count().pipe(lambda n: n[n > 0]).to_dict(),
        )


def functions(title, names, options):
    libraries = ["sondage", *([] if options.same_design_only else [OWN_DESIGN]), *peers.PEERS]
    report(title, measure(on_function, names, libraries, options.seeds, options.cache))


def tables(options):
    case, libraries = partial(on_table, options.data), ["sondage", *peers.PEERS]
    report("Real tables", measure(case, datasets.TABLES, libraries, options.seeds, options.cache))
