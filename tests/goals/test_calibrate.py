"""`sd.Calibrate` as users meet it, with its posterior checked against grids of the true simulator."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import sondage as sd
from sondage.goals import goal_from
from sondage.goals.calibration.ridges import glided
from tests.goals.helpers import QUICK, finished

SQUARE = {"a": (-1, 1), "b": (-1, 1)}


def bent(a, b):
    return {"u": np.exp(a) + 0.3 * b, "v": np.sin(b) - a * b / 2}


def on_grid(simulate, measured, noise, axes, prior=lambda **_: 1.0):
    """The exact posterior's points and weights."""
    points = dict(zip(axes, (axis.ravel() for axis in np.meshgrid(*axes.values())), strict=True))
    squares = sum(((values - measured[name]) / noise) ** 2 for name, values in simulate(**points).items())
    weights = np.exp(-0.5 * squares) * prior(**points)
    return points, weights / weights.sum()


def assert_same_law(samples, points, weights, tolerance=0.09):
    for name, values in points.items():
        distinct, places = np.unique(values, return_inverse=True)
        found = np.searchsorted(np.sort(samples[name]), distinct, "right") / len(samples)
        assert abs(found - np.bincount(places, weights).cumsum()).max() < tolerance, name


def test_the_posterior_is_that_of_a_grid_and_laws_are_priors():
    laws, measured = {"a": stats.norm(0.3, 0.15), "b": stats.beta(2, 4, -1, 2)}, bent(-0.1, 0.4)
    result = finished(laws, sd.Calibrate(measured, noise=0.2), bent, 16).result()
    axes = dict.fromkeys("ab", np.linspace(-1, 1, 400))
    points, weights = on_grid(bent, measured, 0.2, axes, lambda a, b: laws["a"].pdf(a) * laws["b"].pdf(b))
    assert_same_law(result.samples, points, weights)
    assert result.inputs == pytest.approx({name: points[name][weights.argmax()] for name in "ab"}, abs=0.01)
    assert len(result.solutions) == 1


def test_two_solutions_show_as_two_with_their_shares():
    def even(a, b):
        return {"u": a * a + 0.2 * b, "v": b + 0.1 * a * a}

    prior = stats.norm(0.1, 0.4)
    result = finished(
        {"a": prior, "b": (-1, 1)}, sd.Calibrate(even(0.6, 0.2), noise=0.005), even, 18, pool=None
    ).result()
    share = prior.pdf(0.6) / (prior.pdf(0.6) + prior.pdf(-0.6))
    assert [s["inputs"]["a"] for s in result.solutions] == pytest.approx([0.6, -0.6], abs=0.01)
    assert [s["share"] for s in result.solutions] == pytest.approx([share, 1 - share], abs=0.07)
    assert "2 separate solutions" in str(result)


def test_a_ring_of_solutions_is_one_and_is_covered_evenly():
    result = finished(SQUARE, sd.Calibrate({"r": 0.5}, 0.01), lambda a, b: a * a + b * b, 16).result()
    a, b = result.samples.T.to_numpy()
    assert stats.kstest(np.arctan2(a, b), stats.uniform(-np.pi, 2 * np.pi).cdf).statistic < 0.09
    assert np.std(a * a + b * b) == pytest.approx(0.01, rel=0.2)
    assert len(result.solutions) == 1


def test_moves_along_a_thin_curved_ridge_reach_its_law_however_its_width_varies():
    def ridge(U):
        return 1e4 * (U[:, 1:] - 0.3 * U[:, :1] ** 2), 2 * np.tanh(U[:, 0])

    def log_density(U):
        gaps, log_width = ridge(U)
        return -0.5 * ((gaps[:, 0] / np.exp(log_width)) ** 2 + (U**2).sum(axis=1)) - log_width

    rng, along = np.random.default_rng(0), np.linspace(-4, 4, 2000)
    U = np.column_stack([np.zeros(1000), 1e-4 * rng.standard_normal(1000)])
    for _ in range(3):
        U = glided(U, ridge, log_density, np.full(2, 1e-7), rng)
    weights = np.exp(-0.5 * (along**2 + 0.09 * along**4))
    assert_same_law(pd.DataFrame(U), {0: along}, weights / weights.sum(), 0.05)
    assert np.std(ridge(U)[0][:, 0] / np.exp(ridge(U)[1])) == pytest.approx(1, abs=0.07)


def test_samples_carry_the_surrogates_error_until_runs_remove_it():
    study = finished(SQUARE, sd.Calibrate(bent(0.3, -0.4), noise=1e-3), bent, 6)
    early = study.result()
    assert early.intervals["a"][0] < 0.3 < early.intervals["a"][1]
    assert "more runs would help" in str(early)
    study.run(bent, budget=16, progress=False)
    late = study.result()
    assert late.samples.a.std() < min(early.samples.a.std() / 10, 1e-3)
    assert late.surrogate_error < 0.5
    assert pickle.loads(pickle.dumps(late)).samples.equals(late.samples)


def test_without_noise_the_match_is_close_whatever_the_outputs_units():
    def scaled(a, b):
        return {name: value * scale for (name, value), scale in zip(bent(a, b).items(), [1e-9, 1e6], strict=True)}

    study = finished(SQUARE, sd.Calibrate(scaled(0.3, -0.4), tolerance=1e-3), scaled, 30)
    result = study.result()
    assert result.inputs == pytest.approx({"a": 0.3, "b": -0.4}, abs=1e-3)
    assert result.matches
    assert "within the tolerance" in result.stopped
    assert len(study.runs) < 20


def test_noise_that_is_left_out_is_inferred():
    times = np.linspace(0.5, 1, 12)
    line = {f"y{i}": y for i, y in enumerate(0.2 * times + np.random.default_rng(0).normal(0, 0.01, 12))}
    study = finished({"a": (-1, 1)}, sd.Calibrate(line), lambda a: dict(zip(line, a * times, strict=True)), 6)
    result = study.result()
    assert np.mean(list(result.noise.values())) == pytest.approx(0.01, rel=0.5)
    assert result.intervals["a"][0] < 0.2 < result.intervals["a"][1] < 0.22


@pytest.mark.parametrize("noise", [None, {"u": 0.05, "v": 0.02}])
def test_it_says_so_when_no_inputs_can_match(noise):
    study = finished(SQUARE, sd.Calibrate({"u": 4.0, "v": 0.3}, noise, tolerance=0.01), bent, 30)
    result = study.result()
    assert result.matches is False
    assert result.inputs["a"] == 1
    assert str(result).startswith("No inputs can match")
    assert "u is furthest off" in str(result)
    assert "no inputs can bring the misfit down" in result.stopped


def test_integers_and_categories():
    def simulate(t, n, alloy):
        return {"u": t + 0.1 * n + 0.15 * (alloy == "brass"), "v": t * t - 0.05 * n}

    inputs, measured = {"t": (0, 1), "n": sd.Integer(1, 6), "alloy": ["steel", "brass"]}, simulate(0.5, 3, "brass")
    result = finished(inputs, sd.Calibrate(measured, 0.06), simulate, 24).result()
    axes = {"t": np.linspace(0, 1, 500), "n": np.arange(1, 7), "alloy": np.array(inputs["alloy"])}
    assert_same_law(result.samples, *on_grid(simulate, measured, 0.06, axes))
    assert result.inputs == {"t": pytest.approx(0.5, abs=0.01), "n": 3, "alloy": "brass"}


@pytest.mark.parametrize("rule", ["a + b <= 0", lambda a, b: a + b <= 0])
def test_rules_cut_the_posterior(rule):
    measured = bent(0.2, 0.0)
    study = finished(SQUARE, sd.Calibrate(measured, 0.15), bent, 14, rules=rule)
    result, axes = study.result(), dict.fromkeys("ab", np.linspace(-1, 1, 400))
    points, weights = on_grid(bent, measured, 0.15, axes, lambda a, b: a + b <= 0)
    assert_same_law(result.samples, points, weights)
    assert result.inputs == pytest.approx({name: points[name][weights.argmax()] for name in "ab"}, abs=0.03)
    assert (study.runs.a + study.runs.b <= 1e-9).all()


def test_fractions_that_sum_to_one():
    inputs, measured = dict.fromkeys("abc", (0, 1)), bent(0.2, 0.5)
    study = finished(inputs, sd.Calibrate(measured, 0.1), lambda a, b, c: bent(a, b), 14, rules="a+b+c=1")
    result, axes = study.result(), dict.fromkeys("ab", np.linspace(0, 1, 400))
    assert result.samples.sum(axis=1).to_numpy() == pytest.approx(1)
    assert_same_law(result.samples, *on_grid(bent, measured, 0.1, axes, lambda a, b: a + b <= 1))
    assert result.inputs == pytest.approx({"a": 0.2, "b": 0.5, "c": 0.3}, abs=0.01)


def test_candidates_are_the_only_runs_and_answers():
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (3000, 2)), columns=["a", "b"])
    truth = table.iloc[1234].to_dict()
    study = finished(SQUARE, sd.Calibrate(bent(**truth), 0.002), bent, 14, candidates=table)
    assert study.result().inputs == truth
    assert len(study.runs.merge(table)) == 14
    assert len(study.result().samples.merge(table)) == len(study.result().samples)


def test_batches_with_crashes_missing_outputs_and_pending_runs():
    study = sd.Study(SQUARE, sd.Calibrate(bent(0.3, -0.4), 0.01), pool=QUICK)
    (waiting,) = study.ask()
    for _ in range(6):
        for run in study.ask(4):
            if run.inputs["a"] < -0.5:
                study.fail(run.id, "no mesh")
            else:
                study.tell(run.id, {"u": bent(**run.inputs)["u"]} if run.id % 5 == 0 else bent(**run.inputs))
    assert study[waiting.id].status == "pending"
    assert 1 <= (study.runs.status == "failed").sum() <= 5
    assert not study.runs.dropna()[["a", "b"]].round(4).duplicated().any()
    assert study.result().inputs == pytest.approx({"a": 0.3, "b": -0.4}, abs=0.005)


@pytest.mark.parametrize("runs", [1, 8])
def test_an_answer_from_one_run_or_equal_results(runs):
    result = finished(
        SQUARE, sd.Calibrate({"u": 1.0, "v": 0.0}), lambda a, b: {"u": 2.0, "v": 0.0}, runs, pool=None
    ).result()
    assert result.matches is None
    assert json.dumps(result.summary(), allow_nan=False)


def test_study_toml_and_status(tmp_path):
    from sondage.cli import app

    (tmp_path / "study.toml").write_text("""
        [inputs]
        a = { low = -1, high = 1 }
        b = { low = -1, high = 1 }
        [goal]
        kind = "calibrate"
        measured = { u = 1.0, v = 0 }
        noise = { u = 0.01, v = 0.02 }
        [model]
        pool = [{ kernel = "squared_exponential" }]
    """)
    sd.Study.open(tmp_path).run(bent, budget=12, progress=False)
    assert "The measurements are matched" in CliRunner().invoke(app, ["status", str(tmp_path)]).output
    answer = json.loads(CliRunner().invoke(app, ["status", str(tmp_path), "--json"]).stdout)["answer"]
    assert answer["inputs"] == pytest.approx({"a": 0, "b": 0}, abs=0.01)
    assert answer["noise"] == {"u": 0.01, "v": 0.02}


@pytest.mark.parametrize("noise", [None, 0, 0.1, [0.1, 0.2], {"V": 0.1, "u": 0.3}, np.array([1, 2])])
def test_state_rebuilds_the_goal(noise):
    goal = sd.Calibrate(pd.Series({"u": 1, "v": 2}), noise)
    assert vars(goal_from(json.loads(json.dumps(goal.state())))) == vars(goal)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([3.2, 0.7],), "Give them by output"),
        (({},), "Give them by output"),
        (({"u": np.nan},), "measurement of 'u' is nan"),
        (({"u": "3,2"},), "measurement of 'u'"),
        (({"u": 1}, -0.1), "noise is -0.1"),
        (({"u": 1, "v": 2}, {"u": 0.1}), "no noise for v"),
        (({"u": 1, "v": 2}, {"u": 0.1, "v": 0}), "noise of 'v' is 0"),
        (({"drag": 1}, {"darg": 0.1}), "Did you mean 'drag'"),
        (({"u": 1, "v": 2}, [0.1]), "1 values for 2 outputs"),
        (({f"y{i}": 0 for i in range(501)},), "limit is 500"),
    ],
)
def test_bad_settings_are_refused(arguments, words):
    with pytest.raises(sd.InputError, match=words):
        sd.Calibrate(*arguments)


def test_cheap_runs_help_and_the_match_is_that_of_the_top_fidelity():
    def simulate(a, b, fidelity):
        return {name: y if fidelity == "fine" else 0.8 * y + 0.2 + 0.1 * a for name, y in bent(a, b).items()}

    goal = sd.Calibrate(bent(0.3, -0.4), 0.005)
    study = finished(SQUARE, goal, simulate, 75, fidelities={"coarse": 1, "fine": 10})
    assert study.result().inputs == pytest.approx({"a": 0.3, "b": -0.4}, abs=0.005)
    assert (study.runs.fidelity[12:] == "coarse").any()


def test_a_cheap_fidelity_need_only_give_one_of_the_outputs():
    def study_with(cheap):
        def simulate(a, b, fidelity):
            return bent(a, b) if fidelity == "fine" else {cheap: bent(a, b)["u"] + 0.1}

        goal = sd.Calibrate(bent(0.3, -0.4), 0.02)
        return finished(SQUARE, goal, simulate, 60, fidelities={"coarse": 1, "fine": 5})

    assert study_with("u").result().inputs == pytest.approx({"a": 0.3, "b": -0.4}, abs=0.02)
    with pytest.raises(sd.SondageError, match="coarse"):
        study_with("weight")
