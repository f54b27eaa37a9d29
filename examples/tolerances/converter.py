"""A buck converter whose parts have tolerances: three questions, each checked by brute force. Needs ngspice.

python examples/tolerances/converter.py [safe] [overshoot] [design]
"""

import itertools
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from string import Template

import numpy as np
import pandas as pd
from scipy.stats import binomtest, qmc

import sondage as sd

DECK = Template(Path(__file__).with_name("converter.cir").read_text())
DESIGN = {"microhenry": sd.Real(20, 120, log=True), "microfarad": sd.Real(10, 47, log=True)}
SPREAD = {"coil": sd.Normal(1, 0.07), "capacitor": sd.LogNormal(1, cov=0.1), "load": sd.Normal(3, 0.3)}
WORST_TENTH = sd.Superquantile(0.9)


def simulate(microhenry, microfarad, coil, capacitor, load):
    """Ripple in V, overshoot in per cent and rise time in s."""
    deck = DECK.substitute(inductance=microhenry * coil * 1e-6, capacitance=microfarad * capacitor * 1e-6, load=load)
    printed = subprocess.run(["ngspice", "-b"], input=deck, capture_output=True, text=True, check=True).stdout
    return {name: float(value) for name, value in re.findall(r"^(ripple|overshoot|rise)\s*=\s*(\S+)", printed, re.M)}


def built_converters(design, count):
    """The simulated outputs of `count` converters built to one design."""
    uniform = (np.floor(qmc.Sobol(len(SPREAD), rng=0).random(count) * count) + 0.5) / count
    parts = np.transpose([kind.law.ppf(column) for kind, column in zip(SPREAD.values(), uniform.T, strict=True)])
    return pd.DataFrame([simulate(*design, *row) for row in parts])


def grid(count):
    return list(itertools.product(*(np.geomspace(kind.low, kind.high, count) for kind in DESIGN.values())))


def answer(inputs, goal, function, budget):
    study = sd.Study(inputs, goal)
    study.run(function, budget=budget)
    print(f"\n{study.result()}")
    return study.result()


def safe():
    """Which designs keep the worst tenth of converters under 35% overshoot, on average?"""
    found = answer(DESIGN | SPREAD, sd.LevelSet("overshoot", below=35, risk=WORST_TENTH), simulate, 40)
    designs = grid(6)
    true = np.array([WORST_TENTH(built_converters(design, 32).overshoot.to_numpy()) <= 35 for design in designs])
    claimed = found.contains(designs)
    print(f"Brute force, {32 * len(designs)} runs: {true.sum()} of {len(designs)} designs are safe.")
    print(f"The set holds {(claimed & true).sum()} of those, and {(claimed & ~true).sum()} others.")


def overshoot():
    """How often does one design overshoot by more than 35%?"""
    design, count = (68, 22), 1024
    answer(SPREAD, sd.FailureProbability("overshoot", above=35), partial(simulate, *design), 20)
    failures = binomtest(int((built_converters(design, count).overshoot >= 35).sum()), count)
    low, high = failures.proportion_ci()
    print(f"Brute force, {count} runs: {failures.statistic:.3g} ({low:.3g} to {high:.3g}).")


def design():
    """Which design has the least ripple in its worst tenth, if the output must rise in 80 µs on average?"""
    goal = sd.Minimize("ripple", risk=WORST_TENTH, constraints=[sd.Below("rise", 80e-6)])
    found = answer(DESIGN | SPREAD, goal, simulate, 40)
    rows = []
    for candidate in [tuple(found.inputs.values()), *grid(6)]:
        built = built_converters(candidate, 32)
        rows.append([*candidate, float(WORST_TENTH(built.ripple.to_numpy())), built.rise.mean()])
    table = pd.DataFrame(rows, columns=[*DESIGN, "ripple", "rise"])
    best = table[1:].query("rise <= 80e-6").nsmallest(1, "ripple")
    print(f"Brute force, {32 * len(table)} runs: that design, then the best feasible one of a grid.")
    print(pd.concat([table[:1], best]).to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    questions = {question.__name__: question for question in (safe, overshoot, design)}
    for name in sys.argv[1:] or questions:
        questions[name]()
