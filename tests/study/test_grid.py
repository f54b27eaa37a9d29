import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtri

import sondage as sd
from sondage.study.quadrature import nested_points, weights
from tests.study.helpers import TOML, edit, on_disk, quick, statuses

INPUTS = {"a": (0.0, 2.0), "load": sd.Normal(1, 0.5)}


def response(a, load, fidelity="fine"):
    """Its mean, (a − 1.25)² + 1.5625 − 1.25², is least at 1.25, where that at the mean load is least at 1."""
    return a * a - 2 * a * load * load + 1.5625 + (0.3 * a - 1) * (fidelity == "coarse")


def estimates(study):
    return study.core.view().history.done


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.integers(1, 70), st.integers(0, 70))
def test_rules_are_nested_and_their_weights_are_probabilities(dimension, count, more):
    points = nested_points(count, dimension)
    assert np.array_equal(points, nested_points(count + more, dimension)[:count])
    assert ((points > 0) & (points < 1)).all()
    assert weights(points).min() > 0
    assert weights(points).sum() == pytest.approx(1)


@pytest.mark.parametrize(("dimension", "count"), [(1, 4), (1, 8), (2, 16), (3, 32), (5, 128)])
def test_rules_give_known_expectations(dimension, count):
    points = nested_points(count, dimension)
    total = ndtri(points).sum(axis=1) / dimension**0.5
    assert weights(points) @ (total + 2) ** 2 == pytest.approx(5)
    assert weights(points) @ np.exp(total / 2) == pytest.approx(math.exp(1 / 8), rel=0.01)


def test_the_points_never_change():
    """Runs in users' journals count only while they lie on them."""
    assert nested_points(4, 2) == pytest.approx(np.array([[41, 16], [7, 32], [29, 40], [19, 8]]) / 48, abs=1e-8)


@pytest.mark.parametrize(("fidelities", "budget"), [(None, 90), ({"coarse": 1, "fine": 4}, 260)])
def test_the_best_mean_is_found(fidelities, budget):
    study = quick(INPUTS, sd.Minimize("y", risk=sd.Mean()), fidelities=fidelities, samples=[2, 8])
    study.run(response, budget, progress=False)
    best, state = study.result(), study.status()
    assert best.inputs == pytest.approx({"a": 1.25}, abs=0.05)
    assert best.value == pytest.approx(0, abs=0.02)
    assert state.spent <= budget
    assert len(state.estimates) == (4 if fidelities else 2)
    assert not study.runs.drop(columns="id").duplicated().any()


def test_a_large_estimate_yields_the_small_one_and_survives_an_export():
    study, other = (quick(INPUTS, samples=sizes) for sizes in (8, [2, 4, 8]))
    runs = study.ask()
    assert len(runs) == 8
    for run in runs:
        assert not estimates(study)
        study.tell(run.id, response(**run.inputs))
    other.add(study.runs.map(lambda x: float(f"{x:.15g}") if isinstance(x, float) else x))
    small, middle, large = estimates(other)
    assert [e.inputs["fidelity"] for e in (small, middle, large)] == ["2 points", "4 points", "8 points"]
    assert small.outputs["y"] == pytest.approx(study.runs.y[:2].mean())
    assert large.outputs["y"] == pytest.approx((runs[0].inputs["a"] - 1.25) ** 2)


def test_status_gives_the_top_estimates_own_error_and_the_runs_that_became_futile():
    study = quick(INPUTS, samples=4)
    runs = study.ask(2)
    for run in runs[:4]:
        study.tell(run.id, run.inputs["load"] ** 2)
    study.fail(runs[4].id)
    words = str(study.status())
    assert f"with half as many, y moves by {abs(study.runs.y[:2].mean() - 1.25):.2g}" in words
    assert "can complete no estimate: runs 6, 7, 8" in words


def test_more_samples_reuse_the_runs_that_a_design_has(tmp_path):
    options = {"inputs": INPUTS, "path": tmp_path, "candidates": [{"a": 0.5}]}
    quick(samples=4, **options).run(response, 50, progress=False)
    study = quick(samples=16, **options)
    assert "no complete estimate: runs 1, 2, 3, 4" in str(study.status())
    study.run(response, 50, progress=False)
    assert statuses(study) == ["done"] * 16
    assert estimates(study)[0].outputs["y"] == pytest.approx(0.75**2)


def test_a_law_of_whole_numbers_runs_each_value_once():
    study = quick({"a": (0.0, 2.0), "n": stats.bernoulli(0.25)}, samples=32)
    study.run(lambda a, n: n, 2, progress=False)
    assert sorted(study.runs.n) == [0, 1]
    assert estimates(study)[0].outputs["y"] == pytest.approx(0.25, abs=0.02)


def test_a_failed_run_spoils_its_estimate_until_it_is_made_again():
    def fragile(a, load):
        calls.append(load)
        return math.nan if len(calls) == 3 else response(a, load)

    calls, study = [], quick(INPUTS, samples=8, candidates=[{"a": 0.5}])
    study.run(fragile, 30, progress=False)
    assert statuses(study) == ["done", "done", "failed", *["cancelled"] * 5]
    assert not estimates(study)
    assert study.core.view().history.failed == [{"a": 0.5}]
    study.retry()
    study.run(fragile, 30, progress=False)
    assert statuses(study) == ["done"] * 8
    assert len(estimates(study)) == 1


def test_an_interrupted_estimate_is_finished_on_resuming(tmp_path):
    def interrupted(a, b):
        if statuses(study).count("done") == 3:
            raise KeyboardInterrupt
        return a + b

    edit(on_disk(tmp_path, "samples = [8]" + TOML) / "study.toml", "b = {", 'b = { distribution = "uniform",')
    study = sd.Study.open(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        study.run(interrupted, 8, progress=False)
    study = sd.Study.open(tmp_path)
    study.run(lambda a, b: a + b, 8, progress=False)
    assert statuses(study) == ["done"] * 8
    assert estimates(study)[0].outputs["y"] == pytest.approx(study[1].inputs["a"] + 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": sd.Minimize("y", risk=sd.Superquantile(0.9))}, "risk 'superquantile'. Leave samples out"),
        ({"goal": sd.Minimize("y", constraints=[sd.Below("z", 1, risk=sd.MeanStd(2))])}, "risk 'mean_std'"),
        ({"goal": sd.LevelSet("y", below=1, risk=sd.Quantile(0.9))}, "risk 'quantile'"),
        ({"goal": sd.FailureProbability("y", below=0)}, "failure probability is none. Leave samples out"),
        ({"inputs": {"a": (0, 1)}}, "needs an input with a law"),
        ({"rules": "a + load <= 3"}, "search is over a alone"),
        ({"samples": [2, 2.5]}, r"samples is \[2, 2.5\]"),
        ({"samples": [2, 10**9]}, "up to 4,096"),
        ({"noise": 0.1}, "Leave noise out"),
    ],
)
def test_what_a_mean_cannot_serve_is_refused(options, message):
    with pytest.raises(sd.InputError, match=message):
        quick(**{"inputs": INPUTS, "samples": [2, 8]} | options)
