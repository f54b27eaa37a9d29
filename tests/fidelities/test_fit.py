"""`sd.fit` at several fidelities, as users call it."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.surrogate import upper_levels
from tests.surrogate.helpers import design, error, response

CHEAP, FINE, TEST = design(30), design(30)[:5], design(200, seed=3)
X, LEVELS = np.vstack([CHEAP, FINE]), np.repeat([0, 1], [30, 5])


def fine(X):
    return 1.3 * response(X) - 0.4 * X[:, 1]


Y = np.append(response(CHEAP), fine(FINE))


@pytest.fixture(scope="module")
def model():
    return sd.fit(X, Y, fidelity=LEVELS)


def test_cheap_runs_do_most_of_the_work_and_validate_says_so(model):
    assert error(model, TEST, fine(TEST)) < 0.1 * error(sd.fit(FINE, fine(FINE)), TEST, fine(TEST))
    assert np.allclose(model.predict(TEST, fidelity=0).mean, response(TEST), atol=0.1)
    figures = model.validate()
    assert figures.fidelities[0].factor > 3
    assert "Fidelity 0 (30 runs) divides the error" in str(figures)
    assert (model.rows, model.fidelities) == (35, (0, 1))


@pytest.mark.parametrize(
    "junk", [np.random.default_rng(1).standard_normal(30), np.cos(9 * CHEAP[:, 1] + 2 * CHEAP[:, 0])]
)
def test_a_misleading_cheap_model_is_found_out(junk):
    top = CHEAP[:12]
    model = sd.fit(np.vstack([CHEAP, top]), np.append(junk, fine(top)), fidelity=[0] * 30 + [1] * 12)
    assert sum(weight for name, weight in model.weights.items() if name.startswith("alone")) > 0.9
    assert error(model, TEST, fine(TEST)) < 1.1 * error(sd.fit(top, fine(top)), TEST, fine(TEST))
    assert "does not clearly help" in str(model.validate())


def test_a_level_that_is_no_line_of_the_one_below():
    cheap, top, grid = np.linspace(0, 1, 40), np.linspace(0.02, 0.98, 15), np.linspace(0, 1, 99)
    y = np.append(np.sin(20 * cheap), np.cos(2 * np.sin(20 * top)))
    model = sd.fit(np.append(cheap, top), y, fidelity=[0] * 40 + [1] * 15)
    assert max(model.weights, key=model.weights.get).startswith("nonlinear")
    assert error(model, grid, np.cos(2 * np.sin(20 * grid))) < 0.1


@pytest.mark.parametrize(("scale", "offset"), [(1e-15, 0), (-1e6, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    assert error(sd.fit(X, scale * Y + offset, fidelity=LEVELS), TEST, scale * fine(TEST) + offset) < 0.05


@pytest.mark.parametrize("factor", [1e-3, -1, 1e3])
def test_a_cheap_model_in_other_units_still_helps(factor):
    top = CHEAP[:8]
    model = sd.fit(np.vstack([CHEAP, top]), np.append(factor * response(CHEAP), fine(top)), fidelity=[0] * 30 + [1] * 8)
    assert error(model, TEST, fine(TEST)) < 0.05


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_top_runs_give_honest_intervals(count):
    model = sd.fit(X[: 30 + count], Y[: 30 + count], fidelity=LEVELS[: 30 + count])
    low, high = model.predict(TEST).interval()
    assert np.mean((low < fine(TEST)) & (fine(TEST) < high)) > 0.85
    assert error(model, TEST, fine(TEST)) < 0.5


def test_noise_is_learnt_for_each_level():
    rng, top = np.random.default_rng(0), np.repeat(design(10, seed=2), 2, axis=0)
    y = np.append(response(CHEAP), fine(top) + 0.1 * rng.standard_normal(20))
    model = sd.fit(np.vstack([CHEAP, top]), y, fidelity=[0] * 30 + [1] * 20)
    sd_at = [np.sqrt(model.predict(FINE, True, i).variance - model.predict(FINE, False, i).variance) for i in (0, 1)]
    assert (sd_at[0] < 0.01).all()
    assert sd_at[1] == pytest.approx(0.12, abs=0.06)


def test_saving_and_pickling_keep_every_level(model, tmp_path):
    model.save(tmp_path / "model.json")
    for copy in (sd.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.weights == model.weights
        for level in (0, 1):
            np.testing.assert_allclose(
                copy.predict(TEST, fidelity=level).std, model.predict(TEST, fidelity=level).std, rtol=1e-4
            )
            np.testing.assert_allclose(
                copy.predict(TEST, fidelity=level).mean, model.predict(TEST, fidelity=level).mean, atol=1e-6
            )


def test_conditioning_at_each_level_and_the_gradient(model):
    new = TEST[np.argsort(-model.predict(TEST).std)[:1]]
    cheaper = model.condition(new, response(new), fidelity=0)
    both = model.condition(np.vstack([new, new]), [*fine(new), *response(new)], fidelity=[1, 0])
    assert both.predict(new).std < 0.1 * cheaper.predict(new).std < 0.1 * model.predict(new).std
    assert both.predict(new).mean == pytest.approx(fine(new), abs=1e-3)
    assert both.rows == 37
    step = np.array([1e-4, 0])
    slopes = (model.predict(TEST[:9] + step).mean - model.predict(TEST[:9] - step).mean) / 2e-4
    np.testing.assert_allclose(model.gradient(TEST[:9])[:, 0], slopes, atol=2e-3)


def test_a_large_upper_level_is_summed(monkeypatch, tmp_path):
    monkeypatch.setattr(upper_levels, "MOST_LINKED_ROWS", 8)
    top = design(12, seed=4)
    model = sd.fit(np.vstack([CHEAP, top]), np.append(response(CHEAP), fine(top)), fidelity=[0] * 30 + [1] * 12)
    assert model.weights["linear, recursive"] > 0.5
    model.condition(TEST[:2], response(TEST[:2]), fidelity=0).save(tmp_path / "model.json")
    assert error(sd.load(tmp_path / "model.json"), TEST, fine(TEST)) < 0.1
    assert model.validate().q2 > 0.95


def test_the_cheapest_level_is_sampled_and_says_how_well():
    assert sd.fit(X, Y, fidelity=LEVELS, pool=sd.GP(), hyperparameters="mcmc").diagnostics["matern52"]["r_hat"] < 1.2


def test_names_in_a_table_and_a_level_with_no_result():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(y=Y, mesh=np.where(LEVELS, "Fine", "coarse "))
    order = ["coarse", "medium", "fine"]
    model = sd.fit(table[["a", "b"]], table.y, fidelity=table.mesh, fidelities=order, pool=sd.GP())
    assert "30 at coarse, 5 at fine" in repr(model)
    assert model.predict(FINE, fidelity="coarse").mean == pytest.approx(response(FINE), abs=1e-3)
    with pytest.raises(sd.InputError, match="No run at fidelity 'medium'"):
        model.predict(FINE, fidelity="medium")
    with pytest.raises(sd.InputError, match="'mesh' is also an input"):
        sd.fit(table.drop(columns="y"), table.y, fidelity=table.mesh, fidelities=order)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (Y, {"fidelity": LEVELS[1:]}, "each of the 35 rows"),
        (Y, {"fidelity": LEVELS - 1}, "-1 in row 0"),
        (Y, {"fidelity": LEVELS / 2}, "0.5 in row 30"),
        (Y, {"fidelity": np.where(LEVELS, np.nan, 0)}, "blank in row 30"),
        (Y, {"fidelity": np.arange(35)}, "35 fidelities"),
        (Y, {"fidelity": np.where(LEVELS, "b", "a")}, "order is unknown"),
        (Y, {"fidelity": np.where(LEVELS, "fin", "a"), "fidelities": ["a", "fine"]}, "row 30.*Did you mean 'fine'"),
        (Y, {"fidelities": ["a", "b"]}, "each row's too"),
        (np.where(LEVELS, np.nan, Y), {"fidelity": LEVELS}, "No run at the top fidelity, 1"),
    ],
)
def test_bad_fidelities_are_refused_by_name(y, options, words):
    with pytest.raises(sd.InputError, match=words):
        sd.fit(X, y, **options)


def test_unknown_fidelities_are_refused_by_a_model(model):
    with pytest.raises(sd.InputError, match="Unknown fidelity '2'"):
        model.predict(FINE, fidelity=2)
    with pytest.raises(sd.InputError, match="Say which fidelity"):
        model.condition(TEST[:1], [1.0])
    with pytest.raises(sd.InputError, match="fitted at one fidelity"):
        sd.fit(FINE, fine(FINE)).predict(FINE, fidelity=0)
