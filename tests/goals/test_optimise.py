import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import sondage as sd
from tests.goals.helpers import QUICK, SQUARE, finished


def bowl(a, b):
    return (a - 0.3) ** 2 + (b - 0.6) ** 2


@pytest.mark.parametrize(("rule", "pool"), [("improvement", None), ("superquantile", QUICK)])
def test_both_rules_find_a_maximum(rule, pool):
    best = finished(SQUARE, sd.Maximize("y", rule=rule), lambda a, b: 2 - bowl(a, b), 14, pool).result()
    assert best.inputs == pytest.approx({"a": 0.3, "b": 0.6}, abs=0.01)
    assert best.value == pytest.approx(2, abs=1e-3)


def test_a_long_search_never_repeats_a_run_and_stops_only_if_told_to():
    study = finished({"a": (0, 1)}, sd.Minimize("y"), lambda a: bowl(a, 0.6), 30)
    assert study.runs.a.nunique() == 30
    assert study.result().inputs["a"] == pytest.approx(0.3, abs=1e-3)
    early = finished({"a": (0, 1)}, sd.Minimize("y", min_gain=1e-4), lambda a: bowl(a, 0.6), 30)
    assert len(early.runs) < 15
    assert "min_gain" in early.result().stopped


def test_the_answer_is_the_models_best_design_and_not_the_luckiest_result():
    a = np.linspace(0, 1, 41)
    y = 4 * bowl(a, 0.6) + 0.1 * np.random.default_rng(1).standard_normal(41)
    y[22] = y.min() - 0.05
    study = sd.Study({"a": (0, 1)}, sd.Minimize("y"))
    study.add(pd.DataFrame({"a": a, "y": y}))
    assert study.result().inputs["a"] == pytest.approx(0.3, abs=0.1)
    assert study.result().value > y.min() + 0.1
    assert pdist([[run.inputs["a"]] for run in study.ask(3)]).min() > 0.03


def test_a_small_feasible_region_is_searched_for_and_no_infeasible_best_is_reported():
    def simulate(a, b):
        return {"y": a + b, "c": (a - 0.8) ** 2 + (b - 0.8) ** 2}

    study = sd.Study(SQUARE, sd.Minimize("y", constraints=[sd.Below("c", 0.01)]), pool=QUICK)
    study.add([{"a": a, "b": b, **simulate(a, b)} for a in (0, 0.3, 0.6) for b in (0.1, 0.5)])
    assert study.result().inputs is None
    assert "No design is known" in str(study.result())
    study.run(simulate, budget=18, progress=False)
    best = study.result()
    assert simulate(**best.inputs)["c"] <= 0.01
    assert best.value == pytest.approx(1.6 - 0.1 * 2**0.5, abs=0.005)


@pytest.mark.parametrize("low", [0.5, 0.97])
def test_the_answer_and_the_runs_stay_inside_narrowed_bounds(low):
    study = sd.Study({"a": (low, 1)}, sd.Minimize("y"))
    study.add([{"a": a, "y": bowl(a, 0.6)} for a in np.linspace(0, 0.95, 9)])
    assert study.result().inputs["a"] == pytest.approx(low, abs=1e-3)
    assert all(low <= run.inputs["a"] <= 1 for run in study.ask(2))


def test_an_optimum_on_the_edge_of_the_crashes_is_reached():
    def simulate(a, b):
        return np.nan if a < 0.4 else bowl(a, b)

    study = finished(SQUARE, sd.Minimize("y"), simulate, 30)
    assert simulate(**study.result().inputs) < 0.01 + 0.004


def test_fractions_that_sum_to_one():
    inputs, target = dict.fromkeys("abc", (0, 1)), np.array([0.2, 0.5, 0.3])
    study = finished(inputs, sd.Minimize("y"), lambda **x: np.sum(([*x.values()] - target) ** 2), 15, rules="a+b+c=1")
    np.testing.assert_allclose(study.runs[[*inputs]].sum(axis=1), 1)
    np.testing.assert_allclose([*study.result().inputs.values()], target, atol=0.02)


def test_a_front_is_feasible_undominated_and_spread_along_the_true_one():
    goal = sd.Pareto(minimize=["mass"], maximize=["stiffness"], constraints=[sd.Above("stiffness", 0.3)])
    front = finished(SQUARE, goal, lambda a, b: {"mass": a, "stiffness": a**0.5 - (b - 0.4) ** 2}, 18).result().front
    assert len(front) >= 7
    assert (front.diff().dropna()[["mass", "stiffness"]] > 0).all(axis=None)
    assert front.stiffness.min() >= 0.3
    assert front.stiffness.max() > 0.97
    assert (front.mass**0.5 - front.stiffness).median() < 0.01


@pytest.mark.parametrize(
    ("goal", "sign", "expected"),
    [
        (sd.Minimize("y"), 1, 0.6),
        (sd.Minimize("y", risk=sd.Superquantile(0.9)), 1, 0.6 - 0.1 * 1.755),
        (sd.Maximize("y", risk=sd.Quantile(0.9)), -1, 0.6 - 0.1 * 1.2816),
        (sd.Minimize("y", constraints=[sd.Above("c", 0, risk=sd.MeanStd(2))]), 1, 0.3),
    ],
)
def test_risks_guard_the_unfavourable_tail(goal, sign, expected):
    def simulate(a, load):
        return {"y": sign * ((a - 0.6) ** 2 + 0.2 * a * load), "c": 0.5 - a + 0.1 * load}

    best = finished({"a": (0, 1), "load": sd.Normal(0, 1)}, goal, simulate, 14).result()
    assert best.inputs == pytest.approx({"a": expected}, abs=0.015)


def test_a_noisy_constraint_is_met_with_confidence():
    a = np.linspace(0, 1, 25)
    study = sd.Study({"a": (0, 1)}, sd.Minimize("y", constraints=[sd.Above("z", 0.5)]))
    study.add(pd.DataFrame({"a": a, "y": a, "z": a + 0.05 * np.random.default_rng(0).standard_normal(25)}))
    best = study.result().inputs
    assert study.model("z").predict(best).cdf(0.5) < 0.025
    assert 0.5 <= best["a"] < 0.6


@pytest.mark.parametrize(("law", "scale"), [(sd.LogNormal(1, cov=1).law, 1), (stats.bernoulli(0.002), 2000)])
def test_the_error_of_a_mean_covers_skewed_and_rare_outcomes(law, scale):
    study = sd.Study({"a": (0, 1), "b": law}, sd.Minimize("y"))
    loads = law.ppf([0.001, 0.05, 0.3, 0.6, 0.9, 0.99, 0.9999])
    study.add([{"a": a, "b": b, "y": a + scale * b} for a in (0, 0.4, 1) for b in np.unique(loads)])
    best = study.result()
    assert abs(best.value - scale * law.mean()) < min(2 * best.std, 0.05 * best.value)
