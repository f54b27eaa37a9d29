"""The fresh functions: error on the same design, and a study against the peers with twice its runs."""

from itertools import pairwise

import pandas as pd

from benchmarks import peers
from benchmarks.accuracy import OWN_DESIGN, RUNS_PER_INPUT, on_function, report
from benchmarks.fresh_functions import HELD_OUT, TUNING
from benchmarks.trials import measure

# By the most inputs. On 400 runs of 20 inputs, SMT and egobox each take a quarter of an hour.
SEEDS = {8: 5, 12: 3, 20: 1}


def measured(part, case, functions, methods, options):
    frames = []
    for fewer, most in pairwise([0, *SEEDS]):
        if names := [name for name, function in functions.items() if fewer < function.dimension <= most]:
            frames.append(measure(part, case, names, methods, options, SEEDS[most]))
    return pd.concat(frames)


def with_twice_the_runs(name, method, seed):
    return on_function(name, method, seed, 2 * RUNS_PER_INPUT)


def compare(title, names, options):
    same = measured("fresh", on_function, names, ["sondage", OWN_DESIGN, *peers.PEERS], options)
    twice = measured("fresh-twice", with_twice_the_runs, names, peers.PEERS, options)
    report(f"{title}, {RUNS_PER_INPUT} runs per input", same)
    if len(twice):
        report(f"{title}, peers with twice the runs", pd.concat([same[same.method == OWN_DESIGN], twice]))


def tuning(options):
    compare("Fresh functions, tuning half", TUNING, options)


def held_out(options):
    compare("Fresh functions, held-out half", HELD_OUT, options)
