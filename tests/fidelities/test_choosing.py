"""Every goal chooses a fidelity as well as a place."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sondage as sd
from sondage.goals.response import Response
from sondage.goals.schedule import Schedule
from tests.fidelities.test_levels import PROBES, Block, fitted
from tests.goals.helpers import QUICK
from tests.goals.test_every_goal import MIXED, every_goal, simulate

COSTS = {"coarse": 1, "fine": 10}


def test_the_share_of_variance_that_a_cheap_run_removes():
    model = fitted([14, 4], sd.GP())
    block = Block(model)
    across, cheap, top = (block.posterior((s, PROBES), (t, PROBES))[1].diagonal() for s, t in [(0, 1), (0, 0), (1, 1)])
    response = Response(model.pool, 1)
    np.testing.assert_allclose(response.revealing(PROBES)[1], across**2 / (cheap + 0.05**2) / top, rtol=1e-4)
    np.testing.assert_allclose(response.insight(PROBES)(PROBES).diagonal(), response.revealing(PROBES)[1])


@every_goal
def test_every_goal_keeps_to_the_budget(goal, more):
    study = sd.Study(MIXED | more, goal, fidelities={"coarse": 2, "fine": 7}, pool=sd.GP(structure="isotropic"))
    while batch := study.ask(9, budget=37):
        for run in batch:
            bias = 0.8 if run.fidelity == "coarse" else 1
            study.tell(run.id, {name: bias * value for name, value in simulate(**run.inputs).items()})
    runs = study.runs
    assert 36 <= runs.fidelity.map({"coarse": 2, "fine": 7}).sum() <= 37
    assert (runs.fidelity == "fine").sum() >= 2
    assert not runs[[*MIXED, *more, "fidelity"]].duplicated().any()
    assert json.loads(json.dumps(study.result().summary(), allow_nan=False))


def test_the_best_is_judged_at_the_top_though_a_cheap_run_is_lower():
    def valley(x, fidelity):
        return np.sin(9 * x) + x if fidelity == "fine" else 0.8 * np.sin(9 * x) - 2 * x - 5

    study = sd.Study({"x": (0, 1.3)}, sd.Minimize("y"), fidelities=COSTS)
    study.run(valley, budget=70, progress=False)
    grid, result = np.linspace(0, 1.3, 10_001), study.result()
    assert result.value == pytest.approx(valley(grid, "fine").min(), abs=0.01)
    assert result.inputs["x"] == pytest.approx(grid[valley(grid, "fine").argmin()], abs=0.02)
    assert study.runs.fidelity.iloc[-1] == "fine"


def test_a_useless_cheap_level_gets_little_of_the_budget():
    rng = np.random.default_rng(0)
    study = sd.Study({"x": (0, 1)}, sd.Learn("y"), fidelities=COSTS)
    study.run(lambda x, fidelity: np.sin(14 * x) if fidelity == "fine" else rng.normal(), budget=130, progress=False)
    assert (study.runs.fidelity == "fine").sum() >= 10


def test_a_cheap_model_need_not_give_every_output():
    def beam(x, fidelity):
        return {"mass": x + (fidelity == "fine") * 0.1} | ({"stress": 1 / (x + 0.2)} if fidelity == "fine" else {})

    goal = sd.Minimize("mass", constraints=[sd.Below("stress", 2)])
    study = sd.Study({"x": (0, 1)}, goal, fidelities=COSTS, pool=QUICK)
    while batch := study.ask(3, budget=110):
        for run in batch:
            study.tell(run.id, beam(**run.inputs, fidelity=run.fidelity))
    assert study.result().inputs["x"] == pytest.approx(0.3, abs=0.03)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.05, 5), min_size=2, max_size=4), st.floats(1, 12), st.booleans())
def test_a_taste_for_cheap_runs_cannot_starve_the_top(costs, top_runs, untested):
    costs = np.sort(costs)
    schedule = Schedule(costs, np.zeros(len(costs), int), budget := top_runs * costs[-1])
    while levels := schedule.allowed(range(len(costs)), untested):
        schedule = schedule.after(np.array(levels[:1]))
    assert costs @ schedule.made <= budget * (1 + 1e-8)
    assert schedule.made[-1] >= max(1, int(0.2 * top_runs))
