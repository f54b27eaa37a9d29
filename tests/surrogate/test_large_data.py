import io
import json
import tracemalloc

import numpy as np
import pytest

import sondage as sd
from sondage.gp import approximate
from sondage.gp.approximate.progress import listener, report
from sondage.gp.fitting import estimate
from sondage.gp.member import Data
from sondage.surrogate import large, progress
from sondage.surrogate.failure_codes import failure_codes
from tests.surrogate.helpers import error, response

NEW = np.random.default_rng(1).random((300, 2))


def rows(count, noise=0.0, function=response, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((count, 2))
    return X, function(X) + noise * rng.standard_normal(count)


def coverage(model, X, y, noise=False):
    low, high = model.predict(X, noise=noise).interval(0.95)
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def noisy():
    return sd.fit(*rows(30_000, 0.1))


def test_noisy_data_get_inducing_points_and_the_model_says_so(noisy):
    assert "30,000 distinct inputs" in repr(noisy)
    assert "inducing points" in repr(noisy)
    tenth = sd.fit(*rows(3000, 0.1), pool=[sd.GP("squared_exponential")])
    assert error(noisy, NEW, response(NEW)) < 0.6 * error(tenth, NEW, response(NEW))
    assert 0.92 < coverage(noisy, *rows(3000, 0.1, seed=2), noise=True) < 0.975


def test_given_noise_does_not_narrow_the_doubt_that_lies_under_it():
    member = approximate.estimate(
        sd.GP(approximation="fitc"), Data(*rows(2000, 0.1), np.full(2000, 0.2), np.zeros(2, bool))
    )
    found = large.narrowed([large.Checked(member)], np.ones(1))[0]
    assert found.widening == pytest.approx(large.LATENT_WIDENING, rel=0.05)
    assert found.noise_widening == 1


def test_validation_leaves_out_a_sample_of_the_rows(noisy):
    check = noisy.validate()
    assert len(check.observed) == 10_000
    assert "10,000 of the 30,000 runs" in str(check)
    assert check.rmse == pytest.approx(0.1, rel=0.03)
    assert list(check.members) == list(noisy.weights)


def test_a_large_model_is_saved_compactly_and_loads_the_same(noisy, tmp_path):
    model = noisy.condition(*rows(5, 0.1, seed=3))
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 12 * 3 * 30_000
    loaded = sd.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    np.testing.assert_array_equal(loaded.pool.data.X, model.pool.data.X)
    np.testing.assert_allclose(loaded.predict(NEW).std, model.predict(NEW).std, rtol=1e-7)

    document = json.loads((tmp_path / "model").read_text())
    document["data"]["X"] = document["data"]["X"][:-32]
    (tmp_path / "model").write_text(json.dumps(document))
    with pytest.raises(sd.InputError, match="damaged"):
        sd.load(tmp_path / "model")


def test_conditioning_on_many_rows_needs_no_matrix_of_them(noisy):
    more = noisy.condition(*rows(90_000, 0.1, seed=4))
    assert more.rows == 120_000
    assert np.median(more.predict(NEW).std / noisy.predict(NEW).std) == pytest.approx(0.52, abs=0.08)


def test_an_exact_model_refuses_more_rows_than_it_can_hold():
    model = sd.fit(*rows(20, 0.1), pool=[sd.GP()])
    with pytest.raises(sd.InputError, match=r"50,020 distinct inputs needs 20\.0 GB"):
        model.condition(*rows(50_000, 0.1, seed=1))
    with pytest.raises(sd.InputError, match=r"50,000 distinct inputs needs 20\.0 GB"):
        sd.fit(*rows(50_000), pool=[sd.GP()])


def test_fine_detail_of_an_exact_simulator_is_followed_and_a_refit_keeps_its_choices(monkeypatch):
    monkeypatch.setattr(large, "MOST_POINTS", large.FEWEST_POINTS)

    def kinked(X):
        return abs(np.sin(25 * X[:, 0] * X[:, 1])) + X[:, 0]

    X, y = rows(4600, function=kinked)
    data = Data(X, y, np.zeros(len(y)), np.zeros(2, bool))
    pool, memory = large.large_pool(data.take(slice(4500)), None)
    assert "nearest runs" in pool.findings["note"]
    exact = sd.fit(X[:4500], y[:4500], pool=[sd.GP("matern32")], noise=0)
    assert np.std(pool.predict(NEW).mean - kinked(NEW)) < 1.5 * np.std(exact.predict(NEW).mean - kinked(NEW))

    stages = []
    token = listener.set(lambda stage, share: stages.append(stage))
    again, kept = large.large_pool(data, json.loads(json.dumps(memory)))
    listener.reset(token)
    assert not [stage for stage in stages if stage.startswith("Learning")]
    assert kept["large"]["searched"] == 4500
    np.testing.assert_allclose(again.members[-1].link.output(again.members[-1].at(X[4500:]).mean), y[4500:], atol=1e-5)


def test_just_past_the_switch_one_exact_member_stands_in_for_many_inducing_points(monkeypatch):
    monkeypatch.setattr(large, "MOST_EXACT_SITES", 100)
    monkeypatch.setattr(large, "FEWEST_POINTS", 20)
    monkeypatch.setattr(
        large, "finalists", lambda data, _: [approximate.estimate(sd.GP(approximation="vecchia"), data)]
    )
    monkeypatch.setattr(large, "default_choice", lambda data: estimate(sd.GP("squared_exponential"), data))
    data = Data(*rows(300), None, np.zeros(2, bool))
    pool, memory = large.large_pool(data.take(slice(290)), None)
    again = large.large_pool(data, json.loads(json.dumps(memory)))[0]
    assert pool.members[0].state()["plain"]["kind"] == again.members[0].state()["plain"]["kind"] == "exact"
    assert np.std(again.predict(NEW).mean - response(NEW)) < 1e-3 * np.std(data.y)


def test_replicates_count_once_towards_the_switch():
    X = np.repeat(rows(25)[0], 2000, axis=0)
    model = sd.fit(X, response(X) + 0.1 * np.random.default_rng(0).standard_normal(len(X)))
    assert "approximate" not in repr(model)
    assert abs(model.predict(X[::2000]).mean - response(X[::2000])).max() < 0.01


@pytest.mark.parametrize("options", [{"weights": "bayes"}, {"weights": "evidence"}, {"hyperparameters": "mcmc"}])
def test_what_needs_exact_members_is_refused(options):
    with pytest.raises(sd.InputError, match=r"exact members|MCMC|mcmc"):
        sd.fit(*rows(5000), **options)


def test_the_pass_over_the_rows_takes_no_more_memory_for_more_of_them():
    X, y = rows(200_000, 0.1)
    data, peaks = Data(X, y, None, np.zeros(2, bool)), []
    member = approximate.estimate(sd.GP(approximation="variational", points=30), data.take(slice(500)))
    for count in (20_000, 200_000):
        tracemalloc.start()
        member.posterior(data.take(slice(count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_the_better_of_two_approximations_gets_the_weight():
    pool = [sd.GP(approximation="fitc", points=4, name="coarse"), sd.GP(approximation="vecchia", name="local")]
    assert sd.fit(*rows(300), pool=pool).weights["local"] > 0.99


@pytest.mark.parametrize(
    ("approximation", "goal"),
    [("variational", sd.Learn("y")), ("vecchia", sd.Minimize("y")), ("gmrf", sd.LevelSet("y", below=0.1))],
    ids=str,
)
def test_a_study_can_name_an_approximation(goal, approximation):
    study = sd.Study({"x": (0, 1)}, goal, pool=[sd.GP(approximation=approximation)])
    study.run(lambda x: (x - 0.3) ** 2 * (2 + x), budget=9, progress=False)
    assert list(study.model().weights) == [f"matern52 {approximation}"]
    assert not study.runs.x.duplicated().any()
    assert study.model().predict([[0.35]]).mean[0] == pytest.approx(0.0059, abs=0.005)


def test_markov_fields_serve_as_the_levels_of_recursive_cokriging():
    X = rows(400)[0]
    level = (np.arange(400) < 15).astype(int)
    y = np.where(level, response(X), 0.5 * response(X) + 0.3 * X[:, 1])
    pool = [sd.GP(approximation="gmrf", scheme="recursive")]
    model, alone = sd.fit(X, y, fidelity=level, pool=pool), sd.fit(X[:15], y[:15], pool=pool)
    assert json.dumps(model.pool.members[0].state()).count('"markov"') == 1
    assert json.dumps(model.pool.level(1).members[0].state()).count('"markov"') == 1
    assert error(model, NEW, response(NEW)) < 0.3 * error(alone, NEW, response(NEW))
    assert coverage(model, NEW, response(NEW)) > 0.85


def test_many_astronomical_results_are_told_apart_without_a_pass_each():
    rng = np.random.default_rng(0)
    assert not failure_codes(1e22 * rng.random(50_000)).any()
    assert failure_codes(np.append(rng.random(50_000), 1e30 * rng.random(50_000))).sum() == 50_000


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_shown_only_on_a_terminal(is_terminal, monkeypatch, capsys):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.showing_progress():
        report("Learning matern52[red]", 0.5)
    assert ("Learning matern52[red]" in screen.getvalue()) == is_terminal
    assert not capsys.readouterr().out
    assert listener.get(None) is None
