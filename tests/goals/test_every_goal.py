"""Every goal through the one search: batches, failures, mixed inputs, candidates, `study.toml` and bad settings."""

import json

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.goals import goal_from
from tests.goals.helpers import QUICK

MIXED = {"t": sd.Real(1, 100, log=True), "ribs": sd.Integer(2, 9), "alloy": ["6061", "7075"]}
LOAD = {"load": sd.Gumbel(10, cov=0.2)}
MASS = [sd.Below("mass", 9)]
CASES = [
    (sd.Learn("stress", "mass"), LOAD),
    (sd.LevelSet("stress", below=3), {}),
    (sd.LevelSet("stress", below=3, rule="variance", risk=sd.MeanStd(1)), LOAD),
    (sd.FailureProbability("stress", above=6), LOAD),
    (sd.Minimize("stress", constraints=MASS), {}),
    (sd.Maximize("stress", rule="superquantile", alpha=0.5), {}),
    (sd.Pareto(["stress", "mass"], "cost"), {}),
    (sd.Pareto(["stress", "mass"], risk=sd.Quantile(0.8)), LOAD),
]
every_goal = pytest.mark.parametrize(("goal", "more"), CASES, ids=[repr(goal) for goal, _ in CASES])


def simulate(t, ribs, alloy, load=10):
    return {
        "stress": load / (np.log(3 * t) + 0.2 * ribs + (alloy == "7075")),
        "mass": t**0.5 + ribs / 2,
        "cost": ribs + t / 50,
    }


@every_goal
@pytest.mark.parametrize("listed", [False, True])
def test_batches_with_pending_and_failed_runs(goal, more, listed):
    rng, inputs = np.random.default_rng(0), MIXED | more
    columns = {"t": rng.uniform(1, 100, 30), "ribs": rng.integers(2, 10, 30), "alloy": rng.choice(MIXED["alloy"], 30)}
    table = pd.DataFrame(columns | {name: rng.uniform(6, 18, 30) for name in more})
    study = sd.Study(inputs, goal, **{"candidates": table, "pool": QUICK} if listed else {})
    waiting, failed, *rest = study.ask(12)
    study.fail(failed.id, "no mesh")
    for run in rest:
        study.tell(run.id, simulate(**run.inputs))
    batch, runs = study.ask(2), study.runs[[*inputs]]
    assert len(batch) == 2
    assert study[waiting.id].status == "pending"
    assert not runs.duplicated().any()
    assert runs.t.between(1, 100).all()
    assert set(runs.ribs) <= set(range(2, 10))
    assert not listed or len(runs.merge(table)) == len(runs)
    assert json.loads(json.dumps(study.result().summary(), allow_nan=False))
    assert "nan" not in str(study.result())


@every_goal
def test_state_rebuilds_the_goal(goal, more):
    assert goal_from(json.loads(json.dumps(goal.state()))).state() == goal.state()


@pytest.mark.parametrize(
    "goal", [sd.Learn("y"), sd.LevelSet("y", below=1), sd.Minimize("y"), sd.Pareto("y", "z")], ids=repr
)
def test_equal_results_leave_the_study_exploring(goal):
    study = sd.Study({"a": (0, 1), "b": (0, 1)}, goal)
    study.run(lambda a, b: {"y": 2.0, "z": 0.0}, budget=10, progress=False)
    points = study.runs[["a", "b"]].to_numpy()
    assert np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(10, 1)].min() > 0.05
    assert "nan" not in str(study.result())


def test_a_goal_with_constraints_and_risk_in_study_toml(tmp_path):
    (tmp_path / "study.toml").write_text("""
        [inputs]
        a = { low = 0, high = 1 }
        load = { distribution = "normal", mean = 0, std = 1 }
        [goal]
        kind = "minimize"
        output = "y"
        risk = { kind = "superquantile", alpha = 0.9 }
        constraints = [{ output = "c", above = 0.5, risk = "mean" }]
        [model]
        pool = [{ kernel = "squared_exponential" }]
    """)
    study = sd.Study.open(tmp_path)
    study.run(lambda a, load: {"y": a + load, "c": a + 0.1 * load}, budget=10, progress=False)
    best = sd.Study.open(tmp_path).result()
    assert (best.inputs["a"], best.value) == pytest.approx((0.5, 0.5 + 1.755), abs=0.02)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sd.LevelSet("y", below=1, alpha=1), "alpha is 1"),
        (lambda: sd.LevelSet("y"), "either below or above"),
        (lambda: sd.LevelSet("y", below=1, rule="varience"), "Did you mean 'variance'"),
        (lambda: sd.Superquantile(-0.1), "alpha is -0.1"),
        (lambda: sd.Quantile(0.99999), "FailureProbability"),
        (lambda: sd.MeanStd(-2), "k is -2"),
        (lambda: sd.Minimize(["y", "z"]), "one output"),
        (lambda: sd.Minimize("y", alpha=0.9), r"risk=sd.Superquantile\(0.9\)"),
        (lambda: sd.Minimize("y", risk=sd.Mean), "sd.Mean()"),
        (lambda: sd.Minimize("y", constraints=["mass < 3"]), "sd.Below"),
        (lambda: sd.Pareto("y"), "two or three"),
        (lambda: sd.Pareto("y", "y"), "once"),
        (lambda: sd.Study(MIXED, sd.Minimize("y", risk=sd.Mean())), "there are none"),
        (lambda: sd.Study(MIXED, sd.Minimize("y", constraints=[sd.Below("c", 1, risk=sd.Mean())])), "there are none"),
        (lambda: sd.Study(LOAD, sd.Minimize("y")), "no design to choose"),
        (lambda: sd.Study(MIXED, sd.FailureProbability("y", below=0)), "needs uncertain inputs"),
        (lambda: sd.FailureProbability("y", below=0, correlation=[["a", "b", 1]]), "between -1 and 1"),
        (lambda: sd.Study(MIXED | LOAD, sd.FailureProbability("y", below=0, correlation=[["t", "load", 0.5]])), "'t'"),
        (lambda: goal_from({"kind": "level-set", "output": "y", "belwo": 1}), "Did you mean 'below'"),
        (lambda: goal_from({"kind": "minimise"}), "Did you mean 'minimize'"),
        (lambda: goal_from({"kind": "minimize"}), "no output"),
    ],
)
def test_bad_settings_are_refused_before_any_run(make, words):
    with pytest.raises(sd.InputError, match=words):
        make()
