"""Safe regions on the four functions of Perdikaris (2017), and a rerun of his table of iterations."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

import sondage as sd
from benchmarks.functions import GRIEWANK, SUITE
from benchmarks.trials import by_method, measure, show, study_of, table_of

FUNCTIONS = {name: SUITE[name] for name in ["Hartmann-3", "Hartmann-6", "Styblinski-Tang-4"]} | {"Griewank-4": GRIEWANK}
PROBLEMS = {f"{name}, {share:.0%}": (name, share) for name in FUNCTIONS for share in (0.1, 0.3)}
ONE_GP = {"pool": [sd.GP("squared_exponential", likelihood="plain")], "weights": [1]}
TALK, TALK_GP = "sondage, the talk's rule", "sondage, the talk's rule and one GP"
PUBLISHED = {
    "Hartmann-3": (6.7, 7.3, 8.1),
    "Hartmann-6": (6.2, 6.2, 6.5),
    "Griewank-4": (6.5, 6.5, 6.6),
    "Styblinski-Tang-4": (9.3, 10.6, 12.3),
}
ALPHAS = {f"sondage, α = {alpha}": alpha for alpha in (0, 0.5, 0.9)}


def truth(function, share):
    """Points of the unit cube, which of them are in the true set, and its threshold."""
    unit = qmc.Sobol(function.dimension, seed=1).random(2**14)
    values = function(function.scale(unit))
    return unit, values <= np.quantile(values, share), float(np.quantile(values, share))


def excess(of, over):
    """How far the farthest point of one set lies from the other."""
    return float(KDTree(over).query(of)[0].max()) if len(of) and len(over) else np.nan


def answer_from(function, goal, runs):
    study = study_of(function, goal)[0]
    study.add(runs.drop(columns=["id", "status", "reason"]))
    return study.result()


def mapped(problem, method, seed):
    function = FUNCTIONS[PROBLEMS[problem][0]]
    unit, true, level = truth(function, PROBLEMS[problem][1])
    goal = sd.LevelSet("y", below=level, alpha=0, rule="misclassification" if method == "sondage" else "variance")
    study, simulate = study_of(function, goal, seed, **(ONE_GP if method == TALK_GP else {}))
    study.run(simulate, budget=20 * function.dimension, progress=False)
    answer = study.result()
    figures = {"misclassified": float((answer.contains(function.scale(unit)) != true).mean())}
    if method != "sondage":
        return figures
    # The default rule's runs do not depend on alpha.
    goal = sd.LevelSet("y", below=level, alpha=0.9)
    cautious, before = (answer_from(function, goal, study.runs[:end]) for end in (None, -1))
    inside, (low, high) = cautious.contains(function.scale(unit)), cautious.volume_interval
    return figures | {
        "wrongly safe": float((inside & ~true).sum() / max(inside.sum(), 1)),
        "found": float(inside[true].mean()),
        "δV": abs(cautious.volume - before.volume),
        "E(P, T)": excess(unit[inside], unit[true]),
        "E(T, P)": excess(unit[true], unit[inside]),
        "interval holds": float(low <= true.mean() <= high),
    }


def main(options):
    frame = measure("level_sets", mapped, PROBLEMS, ["sondage", TALK, TALK_GP], options)
    own = frame[frame.method == "sondage"].drop(columns=["method", "seed", "misclassified"]).groupby("problem")
    table = by_method(frame, "misclassified").join(own.median())
    table["interval holds"] = own["interval holds"].mean()
    show("Level sets after 20 runs per input (medians; misclassified at α = 0, the rest at α = 0.9)", table)


def runs_to_find(problem, method, seed, batch=20, most=600):
    function = FUNCTIONS[PROBLEMS[problem][0]]
    unit, true, level = truth(function, PROBLEMS[problem][1])
    study, simulate = study_of(function, sd.LevelSet("y", below=level), seed)
    for runs in range(batch, most + 1, batch):
        for run in study.ask(batch):
            study.tell(run.id, simulate(**run.inputs))
        if runs >= 20 * function.dimension and study.result().contains(function.scale(unit[true])).mean() >= 0.8:
            return {"runs": runs}
    return {"runs": np.inf}


def hardest(options):
    frame = measure("hardest", runs_to_find, ["Hartmann-6, 10%", "Hartmann-6, 30%"], ["sondage"], options, seeds=3)
    show("Runs, 20 at a time, until the set at α = 0.9 holds 80% of the true one (median)", by_method(frame, "runs"))


def iterations(name, method, seed):
    """One GP as in the talk, a hypercube of 10 runs per input, the 30% quantile, and a tolerance of 0.001."""
    function = FUNCTIONS[name]
    unit, true, level = truth(function, 0.3)
    goal = sd.LevelSet("y", below=level, alpha=ALPHAS[method], rule="variance", tolerance=0.001)
    study, simulate = study_of(function, goal, seed, **ONE_GP)
    first = function.scale(qmc.LatinHypercube(function.dimension, seed=seed).random(10 * function.dimension))
    study.add(table_of(first, function(first)))
    study.run(simulate, budget=len(first) + 50, progress=False)
    inside = study.result().contains(function.scale(unit))
    return {"iterations": len(study.runs) - len(first), "found": float(inside[true].mean())}


def talk_table(options):
    frame = measure("talk", iterations, FUNCTIONS, ALPHAS, options, seeds=100)
    table = frame.groupby(["problem", "method"])[["iterations", "found"]].mean()
    table["published"] = [PUBLISHED[name][[*ALPHAS].index(method)] for name, method in table.index]
    show("The talk's rule: mean iterations to convergence, and the share of the true set then found", table)
