"""Outputs that equal their limit, are missing in places, or are large beside their spread."""

import numpy as np
import pytest
from scipy import stats

import sondage as sd
from sondage.errors import SondageError
from sondage.goals import crashes
from tests.goals.helpers import QUICK, SQUARE, finished

GRID = {"alloy": ["x", "y", "z"], "ribs": sd.Integer(1, 3)}
LIGHT = sd.Minimize("y", constraints=[sd.Below("mass", 5)])


def counted(alloy, ribs):
    return {"y": "xyz".index(alloy) + (ribs - 2) ** 2, "parts": ribs}


@pytest.mark.parametrize("limit", [sd.Below("parts", 1), sd.Above("parts", 3)], ids=repr)
def test_a_run_exactly_on_a_constraint_meets_it(limit):
    study = finished(GRID, sd.Minimize("y", constraints=[limit]), counted, 12, pool=None)
    assert study.result().inputs == {"alloy": "x", "ribs": limit.level}
    assert [*study.result().constraints.values()] == [limit.level]
    assert "More runs need wider bounds" in str(study.status())


@pytest.mark.parametrize(("side", "share"), [("below", 4 / 9), ("above", 8 / 9)])
def test_designs_exactly_on_a_threshold_are_in_the_set(side, share):
    found = finished(GRID, sd.LevelSet("y", **{side: 1}), counted, 9, pool=None).result()
    assert (found.volume, *found.volume_interval) == pytest.approx([share] * 3)


def test_a_count_that_equals_the_threshold_is_a_failure():
    inputs = {"a": stats.poisson(3), "b": stats.poisson(2)}
    found = finished(inputs, sd.FailureProbability("y", above=12), lambda a, b: a + b, 14).result()
    assert found.probability == pytest.approx(stats.poisson(5).sf(11), rel=0.03)


def test_a_front_has_no_design_that_is_equal_in_one_output_and_worse_in_the_other():
    study = sd.Study({"n": sd.Integer(1, 3), "waste": (0, 1)}, sd.Pareto("cost", "flow"))
    wastes = (0, 0.2, 0.5, 0.5 + 1e-13, 0.9)
    study.add([{"n": n, "waste": w, "cost": n + w, "flow": n**0.5} for n in (1, 2, 3) for w in wastes])
    assert study.result().front.waste.tolist() == [0, 0, 0]


def test_an_output_that_is_flat_at_the_threshold_is_pointed_out():
    found = finished(SQUARE, sd.LevelSet("y", below=0), lambda a, b: max(0, 0.5 - a), 6).result()
    assert "3 runs gave exactly the threshold" in str(found)


@pytest.mark.parametrize(("lacking", "by_hand"), [("y", False), ("mass", True)])
def test_the_search_and_the_answer_leave_a_region_where_one_output_cannot_be_had(lacking, by_hand):
    def simulate(a, b):
        return {"y": a + b, "mass": b} | ({lacking: np.nan} if a < 0.4 else {})

    study = sd.Study(SQUARE, LIGHT, pool=QUICK)
    for _ in range(20 * by_hand):
        [run] = study.ask()
        study.tell(run.id, simulate(**run.inputs))
    study.run(simulate, budget=20, progress=False)
    best = study.result()
    assert best.inputs["a"] >= 0.4
    assert best.value < 0.6


@pytest.mark.parametrize(("cell", "is_avoided"), [(None, False), ("failed", True)])
def test_a_failed_cell_puts_a_place_off_but_a_blank_one_does_not(cell, is_avoided):
    study = sd.Study(SQUARE, LIGHT, pool=QUICK)
    points = stats.qmc.Sobol(2, rng=0).random(16)
    study.add([{"a": a, "b": b, "y": a + b, "mass": b if a > 0.4 else cell} for a, b in points])
    assert (study.ask()[0].inputs["a"] > 0.25) == is_avoided


def test_failures_at_random_put_no_place_off_however_many_runs_there_are(monkeypatch):
    monkeypatch.setattr(crashes, "MOST_RUNS", 90)
    X = np.random.default_rng(0).random((1000, 2))
    assert crashes.Crashes.learn(X[:850], X[850:], np.zeros(2, bool)).success(X).min() > 0.5


def test_an_output_that_no_run_gives_stops_the_driver_until_it_is_mended():
    study = sd.Study(SQUARE, LIGHT, pool=QUICK)
    with pytest.raises(SondageError, match=r"(?s)No run has given mass.*\(y, weight\)"):
        study.run(lambda a, b: {"y": a, "weight": b}, budget=40, progress=False)
    assert study.runs.y.count() == len(study.runs) == 5
    study.run(lambda a, b: {"y": a, "mass": b}, budget=12, progress=False)
    assert study.result().value < 0.1


def test_large_figures_are_shown_with_the_digits_that_vary():
    def simulate(a):
        return {"y": 1e9 + 0.25 + (a - 1e7), "z": a}

    inputs, limit = {"a": (1e7, 1e7 + 1)}, sd.Above("z", 1e7 + 0.5)
    words = str(finished(inputs, sd.Minimize("y", constraints=[limit]), simulate, 7).result())
    for part in ("a = 10000000.5", "to be 1000000000.75", "z ≥ 10000000.5, at 10000000.5"):
        assert part in words
    assert " 1000000000." in str(finished(inputs, sd.Pareto("y", "z"), simulate, 6).result())
