"""Any member serves any goal: each kind is fitted once, and then every goal chooses a batch with it and answers."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import sondage as sd
from sondage.goals import designs, improvement, mapping, reliability, risk_response, search
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.goals.calibration import posterior, sampling
from sondage.gp.approximations import APPROXIMATIONS
from sondage.space import Region, Space
from tests.surrogate.test_every_member import KINDS, method, short_searches, simulate  # noqa: F401 (a fixture)

SIZES = {"gmrf": {"points": 64}, "vecchia": {"points": 20}}
ONE_LEVEL = KINDS + [{"approximation": name, **SIZES.get(name, {})} for name in APPROXIMATIONS]
TWO_LEVELS = [{"coupling": name} for name in ("linear", "varying", "nonlinear", "none")] + [
    {"scheme": "recursive", "output_warp": "log"},
    {"scheme": "recursive", "approximation": "fitc"},
]
CASES = [(kind, {}) for kind in ONE_LEVEL] + [(kind, {"coarse": 1, "fine": 3}) for kind in TWO_LEVELS]
# Both give the same columns, so one fit serves both.
RANGES, LAWS = (Region(Space({"a": (0, 2), "b": b})) for b in [(0, 1), stats.uniform()])
GOALS = [
    (sd.Learn("y"), RANGES),
    (sd.LevelSet("y", below=4), RANGES),
    (sd.FailureProbability("y", above=4.5), LAWS),
    (sd.Minimize("y", constraints=[sd.Above("z", 0.2)]), RANGES),
    (sd.Maximize("y", risk=sd.Superquantile(0.5)), LAWS),
    (sd.Pareto("y", "z"), RANGES),
    (sd.Calibrate({"y": 3.5}, noise=0.1), RANGES),
]


@pytest.fixture(autouse=True)
def _small_searches(monkeypatch):
    for module, sizes in {
        search: {"STEPS": (0.1,), "THOROUGH": replace(search.THOROUGH, gradients=1)},
        designs: {"CANDIDATES": 2, "TRIALS": 2},
        improvement: {"CANDIDATES": 32, "STARTS": 16, "SHORTLIST": {False: 2, True: 2}},
        mapping: {"POPULATION": dict.fromkeys([False, True], (128, 4)), "STARTS": 8},
        reliability: {"SEARCH_POINTS": 128, "POINTS_PER_REPLICATE": 32, "DRAWN_POINTS": 32, "STARTS": 8},
        risk_response: {"FINE": risk_response.ROUGH},
        sampling: {"PARTICLES": 60, "PEAKS": 4, "MOST_STAGES": 2, "LAST_MOVES": 1},
        posterior: {"LONGEST_LINKS": 4, "glided": lambda U, *_: U},
    }.items():
        for name, value in sizes.items():
            monkeypatch.setattr(module, name, value)
    monkeypatch.setattr("sondage.goals.rare.POINTS_PER_ROUND", 256)


def history(costs):
    points = [{"a": a, "b": b} for a in np.linspace(0, 2, 4) for b in np.linspace(0, 1, 4)]
    runs = [(point, simulate(**point)) for point in points]
    if costs:
        cheap = [(point | {"fidelity": "coarse"}, {k: 0.8 * v for k, v in y.items()}) for point, y in runs]
        runs = cheap + [(point | {"fidelity": "fine"}, y) for point, y in runs[1::2]]
    return History([Observation(i, *run) for i, run in enumerate(runs)])


@pytest.mark.parametrize(("kind", "costs"), CASES, ids=[f"{sd.GP(**k).label}, {len(c) or 1}" for k, c in CASES])
def test_every_goal_chooses_and_answers(kind, costs):
    runs, options = history(costs), ModelOptions([sd.GP(**kind)], hyperparameters=method(kind))
    models = {
        "y": Adviser(RANGES, GOALS[0][0], runs, options=options, costs=costs).model("y"),
        "z": Adviser(RANGES, GOALS[0][0], runs, options=ModelOptions([sd.GP()]), costs=costs).model("z"),
    }
    for goal, region in GOALS:
        adviser = Adviser(region, goal, runs, costs=costs)
        adviser._models.update(models)
        pending = {"a": 0.3, "b": 0.5} | ({"fidelity": "coarse"} if costs else {})
        (chosen,) = adviser.propose(1, [pending])
        assert chosen not in [pending, *(run.inputs for run in runs.done)], goal
        assert region.holds(region.space.encode([chosen])).all(), goal
        assert json.dumps(adviser.answer.summary(), allow_nan=False), goal
