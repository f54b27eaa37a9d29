"""sondage's side of `waiting`. A case takes a `Bench`, and returns its figures."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import sondage as sd
from benchmarks import waiting_problem as problem
from benchmarks.waiting_problem import Size, quickest, seconds

# From this many runs, a search of the pool is made once and shared among the goals.
MANY_RUNS = 1000
STEPS, GROWTH = 5, 0.15
COMMAND = """
import atexit, re, sys
from pathlib import Path
from sondage.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]))
main()
"""

# Name: (the goal at a size, the share of the inputs that are uncertain).
GOALS = {
    "learn": (lambda size: sd.Learn("y0"), 0),
    "level set": (lambda size: sd.LevelSet("y0", below=size.level(0.2)), 0),
    "failure probability": (lambda size: sd.FailureProbability("y0", above=size.level(0.99)), 1),
    "minimise": (lambda size: sd.Minimize("y0"), 0),
    "constrained": (lambda size: sd.Minimize("y0", constraints=[sd.Below("y1", size.level(0.3, 1))]), 0),
    "two objectives": (lambda size: sd.Pareto(["y0", "y1"]), 0),
    "minimise a risk": (lambda size: sd.Minimize("y0", risk=sd.Superquantile(0.9)), 0.5),
    "level set of a risk": (lambda size: sd.LevelSet("y0", below=size.level(0.6), risk=sd.Superquantile(0.9)), 0.5),
    "calibrate": (lambda size: sd.Calibrate(size.measured(2), problem.NOISE), 0),
    "calibrate 50 outputs": (lambda size: sd.Calibrate(size.measured(50), problem.NOISE), 0),
    "learn at two fidelities": (lambda size: sd.Learn("y0"), 0),
    "minimise at two fidelities": (lambda size: sd.Minimize("y0"), 0),
}


@dataclass
class Bench:
    size: Size
    pool: list | None
    folder: Path  # keeps the fits that cases share

    def scratch(self, name):
        return Path(mkdtemp(dir=self.folder)) / name

    def fit(self):
        return sd.fit(self.size.design(), problem.response(self.size.design()), pool=self.pool)

    def saved(self):
        if not (path := self.folder / "model.json").exists():
            self.fit().save(path)
        return path

    def rows(self, name, runs=None, seed=0):
        if "fidelities" in name:
            return self.size.two_levels(runs, seed)
        return self.size.table(len(GOALS[name][0](self.size).outputs), runs, seed)

    def study(self, name, path=None):
        goal, share = GOALS[name]
        chosen = self.size.inputs * (1 - share)
        law = sd.Normal(problem.CENTRE, problem.SD)
        inputs = {x: (0, 1) if i < chosen else law for i, x in enumerate(self.size.names)}
        fidelities = problem.COSTS if "fidelities" in name else None
        return sd.Study(inputs, goal(self.size), path=path, pool=self.pool, fidelities=fidelities)

    def running(self, name):
        """The folder of a study that has made a step. Goals with the same table and inputs go on from the same fit."""
        rows = self.rows(name)
        if not (shared := self.folder / f"study-{rows.columns[-1]}-{GOALS[name][1]}").exists():
            study = self.study(name, first := self.scratch("study"))
            study.add(rows)
            self.step(study)
            first.rename(shared)
        self.study(name, path := shutil.copytree(shared, self.scratch("study")))
        return path

    def step(self, study, count=1):
        """Refit and choose; then the results, which are not timed."""
        runs = []
        taken = seconds(lambda: runs.extend(study.ask(count)))
        outputs = [name for name in study.runs if name.startswith("y")]
        for run in runs:
            x = np.array([[run.inputs[name] for name in self.size.names]])
            results = {name: problem.response(x, int(name[1:]))[0] for name in outputs}
            study.tell(run.id, {"y0": problem.rough(x)[0]} if run.fidelity == "coarse" else results)
        return taken


def fit(bench):
    models = []
    taken = quickest(lambda: models.append(bench.fit()))
    models[0].save(bench.folder / "model.json")
    return {"seconds": taken}


def fit_levels(bench):
    table = bench.size.two_levels()
    levels = {"fidelity": table.fidelity, "fidelities": [*problem.COSTS]}
    return {"seconds": quickest(lambda: sd.fit(table[bench.size.names], table.y0, pool=bench.pool, **levels))}


def use(task, bench):
    model = sd.load(bench.saved())
    return {"seconds": quickest(lambda: task(model, bench))}


def validate(bench):
    """A model keeps its figures, so each repeat has a new one."""
    models = [sd.load(bench.saved()) for _ in range(2 if bench.size.runs < MANY_RUNS else 1)]
    return {"seconds": min(seconds(model.validate) for model in models)}


def predict(count, model, bench):
    return model.predict(np.random.default_rng(0).random((count, bench.size.inputs))).std


def sample(model, bench):
    return model.sample(bench.size.design(problem.DRAWN_POINTS, 1), problem.DRAWS)


def save_and_load(model, bench):
    model.save(path := bench.scratch("model.json"))
    return predict(1, sd.load(path), bench)


def steps(name, bench):
    if bench.size.runs >= MANY_RUNS:
        return {"seconds": bench.step(sd.Study.open(bench.running(name)))}
    study = bench.study(name)
    study.add(bench.rows(name))
    cold, usual = bench.step(study), [bench.step(study) for _ in range(STEPS)]
    # The pool is searched afresh only when the runs have grown by some share, which is the slowest kind of step.
    study.add(bench.rows(name, max(int(GROWTH * bench.size.runs), 5), seed=2))
    return {"seconds": np.mean(usual), "slowest": max(*usual, bench.step(study)), "cold": cold}


def batch(name, bench):
    return {"seconds": bench.step(sd.Study.open(bench.running(name)), problem.BATCH)}


def on_study(task, name, bench):
    path = bench.running(name)
    return {"seconds": quickest(lambda: task(path))}


def command(*words):
    """In a new process, imports included. Its memory is the whole process's."""
    before = sum(os.times()[2:4])
    done = subprocess.run([sys.executable, "-c", COMMAND, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return {"seconds": sum(os.times()[2:4]) - before, "MB": int(done.stdout.split()[-1]) / 1024}


def on_table(verb, name, bench):
    bench.rows(name).to_csv(path := bench.scratch("runs.csv"), index=False)
    return command(verb, path, "--output", "y0", *["--save", path.with_suffix(".json")] * (verb == "fit"))


def predict_table(bench):
    model = sd.load(bench.saved())
    table = bench.size.table(0, problem.POINTS).set_axis([*model.inputs], axis=1)
    table.to_csv(path := bench.scratch("points.csv"), index=False)
    return command("predict", bench.saved(), path, "--out", path.with_name("predicted.csv"))


def on_folder(verb, name, options, bench):
    return command(verb, bench.running(name), *options)


IN_PYTHON = {
    "fit": fit,
    "predict": partial(use, partial(predict, problem.POINTS)),
    "predict ten times the points": partial(use, partial(predict, 10 * problem.POINTS)),
    "validate": validate,
    "sample": partial(use, sample),
    "sensitivity": partial(use, lambda model, _: model.sensitivity()),
    "save and load": partial(use, save_and_load),
    "fit two fidelities": fit_levels,
    **{f"step: {name}": partial(steps, name) for name in GOALS},
    **{f"batch: {name}": partial(batch, name) for name in GOALS if "50" not in name},
    **{
        f"answer: {name}": partial(on_study, lambda path: sd.Study.open(path).result(), name)
        for name in GOALS
        if "50" not in name and "fidelities" not in name
    },
    "open a study": partial(on_study, lambda path: sd.Study.open(path).runs, "learn"),
    "report": partial(on_study, lambda path: sd.write_report(sd.Study.open(path), path / "report.html"), "learn"),
}
COMMANDS = {
    "sondage fit": partial(on_table, "fit", "learn"),
    "sondage fit: two fidelities": partial(on_table, "fit", "learn at two fidelities"),
    "sondage predict": predict_table,
    "sondage suggest": partial(on_table, "suggest", "learn"),
    **{f"sondage ask: {name}": partial(on_folder, "ask", name, []) for name in GOALS if "50" not in name},
    "sondage ask -n 16": partial(on_folder, "ask", "learn", ["-n", problem.BATCH]),
    "sondage status": partial(on_folder, "status", "learn", []),
    "sondage report": partial(on_folder, "report", "learn", []),
}
