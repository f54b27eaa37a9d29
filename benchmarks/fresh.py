"""The fresh functions: error on the same design, and a study against the peers with twice its runs."""

import pandas as pd

from benchmarks import peers
from benchmarks.accuracy import OWN_DESIGN, RUNS_PER_INPUT, on_function, report
from benchmarks.fresh_functions import HELD_OUT, TUNING
from benchmarks.trials import measure

SEEDS = 5


def with_twice_the_runs(name, method, seed):
    return on_function(name, method, seed, 2 * RUNS_PER_INPUT)


def compare(title, names, options):
    same = measure("fresh", on_function, names, ["sondage", OWN_DESIGN, *peers.PEERS], options, SEEDS)
    twice = measure("fresh-twice", with_twice_the_runs, names, peers.PEERS, options, SEEDS)
    report(f"{title}, {RUNS_PER_INPUT} runs per input", same)
    if len(twice):
        report(f"{title}, peers with twice the runs", pd.concat([same[same.method == OWN_DESIGN], twice]))


def tuning(options):
    compare("Fresh functions, tuning half", TUNING, options)


def held_out(options):
    compare("Fresh functions, held-out half", HELD_OUT, options)
