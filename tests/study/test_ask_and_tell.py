import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import sondage as sd
from tests.study.helpers import SQUARE, quick, statuses, wave


@pytest.fixture(params=["memory", "folder"])
def study(request, tmp_path):
    return quick(path=tmp_path if request.param == "folder" else None)


def test_every_kind_of_input_is_asked_for_in_the_users_own_values(tmp_path):
    inputs = {
        "rate": sd.Real(1e-6, 1e-2, log=True),
        "width": sd.Real(20, 80, step=5),
        "ribs": sd.Integer(2, 9),
        "alloy": ["6061", "7075"],
        "load": stats.norm(100, 15),
    }
    asked = quick(inputs, path=tmp_path).ask(8)
    for run in asked:
        assert 1e-6 <= run.inputs["rate"] <= 1e-2
        assert run.inputs["width"] % 5 == 0
        assert type(run.inputs["ribs"]) is int
        assert run.inputs["alloy"] in ("6061", "7075")
    assert repr(sd.Study.open(tmp_path).pending) == repr(asked) == repr(quick(inputs).ask(8))


def test_separate_asks_keep_away_from_pending_runs(study):
    study.run(wave, 8, progress=False)
    points = [list(study.ask()[0].inputs.values()) for _ in range(4)]
    assert pdist(points).min() > 0.1


def test_threads_that_ask_at_once_get_different_runs(study):
    with ThreadPoolExecutor(4) as threads:
        runs = [run for batch in threads.map(study.ask, [1] * 6) for run in batch]
    assert sorted(run.id for run in runs) == [1, 2, 3, 4, 5, 6]
    assert len({run.inputs["a"] for run in runs}) == 6


def test_a_repeat_is_harmless_and_a_contradiction_needs_a_correction(study):
    [run] = study.ask()
    study.tell(run.id, 1.5)
    study.tell(run.id, {"Y": np.float32(1.5)})
    with pytest.raises(sd.InputError, match=r"already has y = 1\.5, not 2\.5.*correct"):
        study.tell(run.id, 2.5)
    with pytest.raises(sd.InputError, match="has not failed"):
        study.fail(run.id, "crashed")
    assert study.runs.y.tolist() == [1.5]
    assert study.tell(run.id, 2.5, correct=True).outputs == {"y": 2.5}
    assert study.fail(run.id, "crashed", correct=True).status == "failed"
    assert study.tell(run.id, 2.5).status == "failed"


def test_a_late_result_counts(study):
    study.ask(2)
    study.cancel(1)
    study.fail(2, "timed out")
    assert statuses(study) == ["cancelled", "failed"]
    study.tell(1, 1.0)
    study.tell(2, 2.0)
    assert study.model().rows == 2


def test_the_setting_really_used_is_fitted(study):
    [run] = study.ask()
    run.inputs["b"] = 99  # The caller's copy.
    study.tell(run.id, 7.0, inputs={"a": 2.5})
    assert study[run.id].inputs["b"] < 1
    assert study.model().pool.data.X[0, 0] == 1.25


def test_a_withdrawn_result_leaves_the_model_until_it_is_told_as_a_correction(study):
    study.run(wave, 5, progress=False)
    value = study[2].outputs["y"]
    study.withdraw(2, reason="wrong specimen")
    study.tell(2, value)
    assert (study.model().rows, study[2].reason) == (4, "wrong specimen")
    study.tell(2, value, correct=True)
    assert study.model().rows == 5


def test_each_output_is_fitted_on_the_runs_that_have_it():
    study = quick(goal=sd.Learn("y", "z"))
    for run in study.ask(4):
        study.tell(run.id, {"y": run.id, "z": math.nan if run.id < 3 else run.id**2, "mass": 1 / run.id})
    assert [study.model(name).rows for name in ("y", "z", "mass")] == [4, 2, 4]
    assert "z has a result in 2 of the 4" in str(study.status())
    study.tell(1, {"z": 0.5})
    assert study[1].outputs == {"y": 1, "mass": 1, "z": 0.5}
    with pytest.raises(sd.InputError, match="several"):
        study.model()
    with pytest.raises(sd.InputError, match="dict of y, z"):
        study.tell(2, 1.0)


@pytest.mark.parametrize("value", [math.nan, math.inf, None])
def test_no_finite_result_is_a_failure(study, value):
    study.ask()
    assert study.tell(1, value).status == "failed"


def test_a_code_for_failure_is_named_and_can_be_marked(study):
    for run in study.ask(8):
        study.tell(run.id, -9999 if run.id == 3 else wave(**run.inputs))
    with pytest.raises(sd.InputError, match="-9999 in run 3"):
        study.ask()
    assert "-9999 in run 3" in str(study.status())
    study.fail(3, correct=True)
    assert len(study.ask()) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.tell(9, 1.0), "no run 9"),
        (lambda s: s.tell(1, "high"), "'high'.*not a number"),
        (lambda s: s.tell(1, [1, 2]), "not a number"),
        (lambda s: s.tell(1, {}), "No result"),
        (lambda s: s.tell(1, {"stress": 1}), "Unknown name 'stress'"),
        (lambda s: s.tell(1, {"y": 1, "a": 1}), "is an input"),
        (lambda s: s.tell(1, 1, inputs={"c": 1}), "Unknown input 'c'"),
        (lambda s: s.tell(1, 1, inputs={"a": math.inf}), "Run 1: Input 'a' is inf"),
        (lambda s: s.ask(0), "is 0"),
        (lambda s: s.ask(10**6), "from 1 to"),
        (lambda s: s.withdraw(1), "cancel a pending"),
        (lambda s: s.cancel(1, 2), "no run 2"),
        (lambda s: s.model("z"), "Unknown output 'z'"),
        (lambda s: s.result(), "No run has a result"),
        (lambda s: s.run(wave), "budget is None"),
        (lambda s: s.run(wave, 5, workers=0), "workers is 0"),
        (lambda s: s.run(lambda x: x, 5), "Name its arguments a, b"),
        (lambda s: s.run(budget=5), "no simulator"),
    ],
)
def test_a_bad_call_is_explained_and_changes_nothing(study, call, message):
    study.ask()
    before = study.runs
    with pytest.raises(sd.InputError, match=message):
        call(study)
    assert study.runs.equals(before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "y"}, "goal is 'y'"),
        ({"goal": sd.Learn("a")}, "both an input and an output"),
        ({"inputs": {"status": (0, 1)}}, "another name"),
        ({"seed": -1}, "seed is -1"),
        ({"noise": -1}, "noise is -1"),
        ({"noise": {"z": 1}}, "Unknown output 'z'"),
        ({"weights": "bays"}, "Did you mean 'bayes'"),
        ({"weights": [1, 2]}, "own pool"),
        ({"pool": ["matern52"]}, "list of members"),
        ({"rules": "a + b >= 4"}, "No inputs within their bounds"),
        ({"candidates": [{"a": 1}]}, "No value for 'b'"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(sd.InputError, match=message):
        sd.Study(**{"inputs": SQUARE, "goal": sd.Learn("y"), "path": tmp_path / "study"} | options)
    assert not (tmp_path / "study").exists()


def test_the_pool_weights_and_noise_reach_the_model_and_survive_reopening(tmp_path):
    pool = [sd.GP("matern32", name="rough"), sd.GP(length_bounds=(0.1, 2), name="smooth")]
    sd.Study(SQUARE, sd.Learn("y"), path=tmp_path, pool=pool, weights=[1, 3], noise=0.5).run(wave, 4, progress=False)
    model = sd.Study.open(tmp_path).model()
    assert model.weights == {"rough": 0.25, "smooth": 0.75}
    assert model.pool.data.noise.tolist() == [0.5] * 4


def test_only_candidates_are_run_and_each_once():
    rows = list(itertools.product([0.1, 0.7, 1.9], [0.25, 0.5, 0.9]))
    table = pd.DataFrame(rows, columns=["a", "b"]).assign(id=range(9), y=math.nan)
    study = quick(None, candidates=table)
    study.run(wave, 20, progress=False)
    assert sorted(zip(study.runs.a, study.runs.b, strict=True)) == rows
    assert "every run that can be made" in study.result().stopped
    assert study.ask() == []


def test_a_predicate_holds_and_is_not_forgotten_on_reopening(tmp_path):
    def disc(a, b):
        return a * a + b * b < 1

    quick(path=tmp_path, rules=[disc, "a >= b"]).run(wave, 8, progress=False)
    with pytest.raises(sd.InputError, match=r"Python function \(disc\)"):
        sd.Study.open(tmp_path).ask()
    with pytest.raises(sd.InputError, match=r"Python function \(disc\)"):
        quick(path=tmp_path)
    [run] = sd.Study.open(tmp_path, rules=disc).ask()
    sd.Study.open(tmp_path).tell(run.id, 1.0)
    runs = sd.Study.open(tmp_path).runs
    assert (disc(runs.a, runs.b) & (runs.a >= runs.b - 1e-9)).all()
    assert len(quick(path=tmp_path, rules=[]).ask()) == 1
