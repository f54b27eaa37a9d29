from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import sondage as sd
from sondage.gp.input_warps import INPUT_WARPS
from sondage.gp.profiles import PROFILES
from sondage.gp.spec import OPTIONS
from sondage.gp.structures import STRUCTURES
from tests.surrogate.helpers import design, response

quick = settings(derandomize=True, deadline=None, database=None, max_examples=8)
# Hidden layers, approximations and fidelities have their own tests.
CHOICES = {option: OPTIONS[option] for option in ("trend", "output_warp", "likelihood", "noise_prior", "noise_model")}
CHOICES |= {"kernel": [*PROFILES], "structure": [*STRUCTURES], "input_warp": sorted({*INPUT_WARPS} - {"manifold"})}
members = st.builds(sd.GP, **{option: st.sampled_from(values) for option, values in CHOICES.items()})
decades = st.integers(-19, 19).map(lambda power: 3.7 * 10.0**power)


@st.composite
def tables(draw, fewest=1):
    """Runs, and points to ask about, some of them runs and some beyond the ranges."""
    count, inputs, seed = draw(st.integers(fewest, 20)), draw(st.integers(1, 3)), draw(st.integers(0, 999))
    X, noise = design(count, inputs, seed), draw(st.sampled_from([0, 0.05, 1]))
    y = response(X) * np.exp(noise * np.random.default_rng(seed).standard_normal(count))
    return X, y, np.vstack([X[:3], 1.2 * design(12, inputs, seed + 1) - 0.1])


@quick
@given(tables(fewest=4), st.randoms(use_true_random=False))
def test_row_order_changes_nothing(table, random):
    X, y, points = table
    X, y = np.vstack([X, X[:2]]), np.append(y, [y[0], 1.1 * y[1]])
    order = random.sample(range(len(y)), len(y))
    model, shuffled = sd.fit(X, y), sd.fit(X[order], y[order])
    assert model.weights == shuffled.weights
    np.testing.assert_array_equal(model.predict(points).mean, shuffled.predict(points).mean)


@quick
@given(tables(fewest=4), decades, decades)
def test_units_change_nothing_beyond_the_error_bars(table, input_unit, output_unit):
    X, y, points = table
    units = input_unit ** np.linspace(1, -1, X.shape[1])
    p, scaled = sd.fit(X, y).predict(points), sd.fit(X * units, y * output_unit).predict(points * units)
    # Rounding moves where a search stops, so the two agree closely but not to the last digit.
    assert (abs(scaled.mean / output_unit - p.mean) < 0.1 * p.std + 1e-5 * y.std()).all()
    np.testing.assert_allclose(scaled.std / output_unit, p.std, rtol=0.1, atol=1e-5 * y.std())


@settings(quick, max_examples=60)
@given(tables(), members, st.sampled_from([None, 0, 0.1]))
def test_covariances_are_positive_semidefinite(table, spec, noise):
    X, y, points = table
    model = sd.fit(X, y, pool=spec, noise=noise)
    (member,) = model.pool.members
    view = member.at(model.space.encode(points))
    covariance, rounding = view.covariance(view), max(1e3 * member.rounding, 1e-10 * view.variance.max())
    np.testing.assert_allclose(covariance, covariance.T, atol=rounding)
    np.testing.assert_allclose(covariance.diagonal(), view.variance, atol=rounding)
    assert np.linalg.eigvalsh(covariance).min() > -rounding
    assert view.variance.min() > 0


@settings(quick, max_examples=40)
@given(tables(), st.lists(members, min_size=1, max_size=3), st.sampled_from([None, 0, 0.1]))
def test_information_is_worth_between_nothing_and_all_the_variance(table, specs, noise):
    X, y, points = table
    pool = [replace(spec, name=str(i)) for i, spec in enumerate(specs)]
    model = sd.fit(X, y, pool=pool, noise=noise, weights=[1] * len(pool))
    gains = model.value_of_information(points)
    assert (gains >= 0).all()
    assert (gains <= 1.01 * model.predict(points).variance.mean()).all()
