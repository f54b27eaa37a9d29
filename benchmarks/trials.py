"""Running a case for every problem, method and seed, with the option of keeping finished ones in a file."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import sondage as sd


def attempt(case, key):
    row = dict(zip(["problem", "method", "seed"], key, strict=True))
    try:
        return row | case(*key)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # egobox's panics are not Exceptions
        if key[1].startswith("sondage"):
            raise
        return row | {"failure": type(error).__name__}


def kept_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path and path.exists() else []


def keep(row, path):
    if path:
        with path.open("a") as file:
            print(json.dumps(row), file=file)


def measure(part, case, problems, methods, options, seeds=10):
    """A row for each `case(problem, method, seed)`."""
    kept = options.cache and options.cache / f"{part}.jsonl"
    rows = {(row["problem"], row["method"], row["seed"]): row for row in kept_rows(kept)}
    methods = [method for method in methods if options.only in method]
    keys = [(name, method, seed) for seed in range(options.seeds or seeds) for name in problems for method in methods]
    missing = [key for key in keys if key not in rows]
    with ProcessPoolExecutor(options.jobs) as workers:
        for key, row in zip(missing, workers.map(partial(attempt, case), missing), strict=True):
            rows[key] = row
            keep(row, kept)
    frame = pd.DataFrame([rows[key] for key in keys])
    if "failure" in frame:
        print("\nFailed, and left out:", frame.dropna(subset="failure").groupby(["problem", "method"]).size().to_dict())
    return frame


def by_method(frame, figure, how="median"):
    return frame.pivot_table(figure, "problem", "method", how, sort=False)


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def show(title, table, digits=".3g"):
    print(f"\n## {title}\n\n{table.to_markdown(floatfmt=digits)}", flush=True)


def study_of(function, goal, seed=0, **options):
    """A study of a test function, with inputs x0, x1, ... and output y; and its simulator."""
    noise = function.noise_source(seed)
    study = sd.Study({f"x{i}": pair for i, pair in enumerate(function.bounds)}, goal, seed=seed, **options)
    return study, lambda **inputs: float(function(np.array([*inputs.values()]))) + noise()


def table_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)
