import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import kv

from sondage.errors import InputError
from sondage.gp import approximate
from sondage.gp.approximate.bounds import Bound
from sondage.gp.approximate.inducing import Inducing
from sondage.gp.approximate.lattice import Lattice
from sondage.gp.approximate.patches import Patches
from sondage.gp.approximate.search import Search
from sondage.gp.approximate.spectral import Cells
from sondage.gp.approximate.stochastic import climbed
from sondage.gp.exact import ExactGP
from sondage.gp.fitting import estimate
from sondage.gp.kinds import member_from
from sondage.gp.likelihood import Likelihood
from sondage.gp.member import Data
from sondage.gp.spec import GP
from tests.gp.textbook import differences, runs

SHORT = {"length_bounds": (0.05, 0.6)}
CASES = [
    (GP(**SHORT), "learnt"),
    (GP("matern32", "linear", "anova", "shifted_log", "stretch", **SHORT), "given"),
    (GP("squared_exponential + linear", "none", input_warp="rotate", **SHORT), "learnt"),
    (GP("matern12", "quadratic", output_warp="log", likelihood="plain", **SHORT), "per row"),
    (GP("rational_quadratic", **SHORT), "exact"),
]
each_case = pytest.mark.parametrize(("spec", "noise"), CASES)
POINTS = runs(count=7, seed=5).X * [1.2, 1, 1]


def surface(count, inputs=2, noise=0.05, seed=0, given=None):
    rng = np.random.default_rng(seed)
    X = rng.random((count, inputs))
    sd = None if given is None else np.full(count, given)
    return Data(X, wave(X) + noise * rng.standard_normal(count), sd, np.zeros(inputs, bool))


def wave(X):
    return np.sin(6 * X[:, 0]) * np.cos(2 * X[:, 1:].sum(axis=1)) + X[:, -1]


def fitted(data, **options):
    return approximate.estimate(GP(**options), data).posterior(data)


def noisy_search(spec, data):
    search = Search(spec, data, {"nugget": [-4.0]})
    return search, search.theta + 0.1 * np.cos(np.arange(len(search.theta)))


def assert_same_posterior(member, other, points, tolerance=1e-6):
    one, two = member.at(points), other.at(points)
    size = two.variance.max()
    np.testing.assert_allclose(one.mean, two.mean, atol=tolerance)
    np.testing.assert_allclose(one.variance, two.variance, atol=tolerance * size)
    np.testing.assert_allclose(one.take(slice(3)).covariance(one), two.covariance(two)[:3], atol=tolerance * size)


@each_case
@pytest.mark.parametrize("approximation", ["fitc", "variational", "stochastic", "vecchia"])
def test_with_every_run_as_a_point_the_member_is_the_exact_one(approximation, spec, noise):
    data = runs(noise, count=24)
    member = approximate.estimate(replace(spec, approximation=approximation, points=30), data).posterior(data)
    exact = ExactGP.build(member.process, data, 0, 0)
    assert_same_posterior(member, exact, POINTS)
    more = replace(runs(noise, count=3, seed=9), y=data.y[:3])
    assert_same_posterior(member.condition(more), exact.condition(more), POINTS, 1e-5)
    assert member.log_evidence == pytest.approx(estimate(spec, data).log_evidence, abs=2)
    if noise in ("learnt", "given") and (approximation != "vecchia" or spec.trend != "linear"):
        np.testing.assert_allclose(member.held_out(), exact.held_out(), rtol=0.01, atol=1e-3)


@each_case
@pytest.mark.parametrize("approximation", ["fitc", "variational", "vecchia"])
def test_with_every_run_the_likelihood_is_the_exact_one(approximation, spec, noise):
    data = runs(noise, count=24)
    search, theta = noisy_search(replace(spec, approximation=approximation), data)
    objective = Patches(search, [np.arange(24)]) if approximation == "vecchia" else Bound(search, data, data.X)
    found, exact = objective(theta), Likelihood(search.form, data)(theta)
    # Without noise, the inducing points' own rounding doubles the least nugget, which moves nothing that matters.
    assert found.value == pytest.approx(exact.value, abs=1e-5)
    assert found.variance == pytest.approx(exact.variance, rel=1e-6)
    if noise in ("learnt", "given"):
        np.testing.assert_allclose(found.gradient, exact.gradient, atol=1e-5)


@each_case
@pytest.mark.parametrize("approximation", ["fitc", "variational", "vecchia"])
def test_likelihood_gradients_match_differences(approximation, spec, noise):
    data = runs(noise, count=40)
    search, theta = noisy_search(replace(spec, approximation=approximation), data)
    halves = [np.arange(20), np.arange(20, 40)]
    objective = Patches(search, halves) if approximation == "vecchia" else Bound(search, data, POINTS)
    expected = differences(lambda theta: objective(theta).value, theta)
    np.testing.assert_allclose(objective(theta).gradient, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("approximation", ["fitc", "variational"])
def test_few_points_follow_the_published_formulas(approximation):
    data, Z = runs("given", count=30), POINTS
    search, theta = noisy_search(GP(trend="none", approximation=approximation), data)
    process = search.process(theta)
    scale, z = process.variance, process.link.latent(data.y)

    def low_rank(A, B):
        k = process.correlation
        return scale * k(A, Z) @ np.linalg.solve(k(Z, Z), k(Z, B))

    Q, noise = low_rank(data.X, data.X), (0.05 / process.link.scale) ** 2
    lost = scale - Q.diagonal()
    C = Q + np.diag(noise + lost * (approximation == "fitc"))
    value = 0.5 * (z @ np.linalg.solve(C, z) + np.linalg.slogdet(2 * np.pi * C)[1]) + 30 * np.log(process.link.scale)
    value += (approximation == "variational") * lost.sum() / (2 * noise)
    assert Bound(search, data, Z)(theta).value == pytest.approx(value)

    X = runs(count=5, seed=3).X
    view, cross = Inducing(process, data, 0, 0, Z).at(X), low_rank(X, data.X)
    np.testing.assert_allclose(view.mean, cross @ np.linalg.solve(C, z))
    expected = scale * process.correlation(X, X) - cross @ np.linalg.solve(C, cross.T)
    np.testing.assert_allclose(view.covariance(view), expected, atol=1e-9)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 19))
def test_the_variational_bound_lies_below_the_likelihood_and_rises_with_points(seed, count):
    data = runs(count=20, seed=seed)
    search, theta = noisy_search(GP(approximation="variational"), data)
    fewer, more = (Bound(search, data, data.X[:size])(theta).value for size in (count, count + 1))
    assert fewer >= more - 1e-8 >= Likelihood(search.form, data)(theta).value - 2e-8


def test_minibatches_climb_the_bound_from_a_poor_start():
    data = surface(3000)
    search = Search(GP("squared_exponential", approximation="stochastic"), data, {"nugget": [-4.0]})
    bound, start = Bound(search, data, data.X[:50]), search.theta
    reached = bound(climbed(search, bound.points)).value
    search.run(bound, len(data), 60)
    assert reached < bound(start).value - 100
    assert reached < bound(search.theta).value + 15


@pytest.fixture(scope="module", params=list(approximate.FITS))
def member(request):
    data = surface(700)
    data.X[[5, 9]], data.y[[5, 9]] = data.X[2], data.y[2] + [0.03, -0.04]
    points = {"vecchia": 40, "spectral": None, "gmrf": 400}.get(request.param, 50)
    return fitted(data, approximation=request.param, points=points, trend="linear")


def test_it_finds_the_response_and_the_noise(member):
    X = surface(300, seed=1).X
    view = member.at(X)
    mean, variance = member.link.moments(view.mean, view.variance)
    assert np.sqrt(np.mean((mean - wave(X)) ** 2)) < 0.022
    assert np.mean(abs(mean - wave(X)) < 2 * np.sqrt(variance)) > 0.85
    assert member.link.scale * np.sqrt(member.noise(X, view.mean)) == pytest.approx(0.05, rel=0.15)


def test_covariances_are_those_of_a_gaussian_even_beyond_the_runs(member):
    view = member.at(surface(200, seed=2).X * 3 - 1)
    K = view.covariance(view)
    np.testing.assert_allclose(K.diagonal(), view.variance, rtol=1e-6)
    np.testing.assert_allclose(view.take(np.array([7, 3])).covariance(view), K[:, [7, 3]].T, atol=1e-9 * K.max())
    assert np.linalg.eigvalsh(K).min() > -1e-9 * K.max()
    assert member.at(np.array([[9.0, 9.0]])).variance[0] > 100 * member.at(np.array([[0.5, 0.5]])).variance[0]


def test_held_out_predictions_are_those_made_without_the_site(member):
    data, (means, variances, _) = member.data, member.held_out()
    for row in (0, 2, 9, 699):
        view = member.posterior(data.take(np.flatnonzero((data.X[row] != data.X).any(axis=1)))).at(data.X[[row]])
        # The nearest runs' trend is solved once, from a sample that the row may be in.
        assert means[row] == pytest.approx(view.mean[0], abs=1e-3)
        assert variances[row] == pytest.approx(view.variance[0], rel=1e-2)


def test_input_gradients_match_differences(member):
    X = surface(5, seed=3).X
    for found, moment in zip(member.gradients(X), ("mean", "variance"), strict=True):
        expected = differences(lambda X, moment=moment: getattr(member.at(X), moment), X)
        np.testing.assert_allclose(found, expected, atol=2e-3 * abs(expected).max())


def test_a_new_run_lowers_the_variance_as_the_covariance_promised(member):
    X = np.array([[1.1, 0.5], [1.12, 0.51]])
    view = member.at(X)
    promised = view.covariance(view)[0] ** 2 / (view.variance[0] + member.noise(X, view.mean)[0])
    after = member.condition(Data(X[:1], np.zeros(1), None, member.data.categorical)).at(X)
    np.testing.assert_allclose(view.variance - after.variance, promised, rtol=0.1)


def test_it_is_rebuilt_from_its_state_and_can_be_pickled(member):
    more = surface(4, seed=4)
    updated = member.condition(more.take(slice(1))).condition(more.take(slice(1, 4)))
    for each, data in ((member, member.data), (updated, member.data.extend(more))):
        assert_same_posterior(member_from(json.loads(json.dumps(each.state())), data), each, POINTS[:, :2], 1e-9)
        assert_same_posterior(pickle.loads(pickle.dumps(each)), each, POINTS[:, :2], 1e-9)
        assert len(each.held_out()[0]) == len(data)


@pytest.mark.parametrize("approximation", ["fitc", "variational", "stochastic", "vecchia", "gmrf"])
@pytest.mark.parametrize(("count", "constant"), [(1, False), (2, False), (4, False), (30, True)])
def test_scant_data_leave_it_unsure(approximation, count, constant):
    data = surface(count, 1)
    member = fitted(replace(data, y=np.ones(count)) if constant else data, approximation=approximation)
    assert member.at(np.array([[1.5]])).variance[0] > 1e-3
    assert np.isfinite(member.held_out()).all()


@pytest.mark.parametrize("approximation", list(approximate.FITS))
def test_an_exact_simulator_is_followed_closely(approximation):
    member, X = fitted(surface(300, 1, 0, given=0.0), approximation=approximation), surface(50, 1, seed=1).X
    assert np.median(abs(member.link.output(member.at(X).mean) - wave(X))) < 1e-4


@pytest.mark.parametrize(
    ("inputs", "side", "nu", "length"), [(1, 200, 2.5, 0.1), (1, 400, 0.5, 0.1), (2, 41, 2.5, 0.2)]
)
def test_the_sparse_precision_is_that_of_a_matern_field(inputs, side, nu, length):
    lattice = Lattice(side, inputs, nu)
    Q, determinant = lattice.precision(np.full(inputs, length))
    X = 0.5 + np.outer([0.001, 0.05, 0.1, 0.2], np.ones(inputs))
    B, nu = lattice.splines(X).toarray(), lattice.nu
    r = np.sqrt(2 * nu) * np.maximum(cdist(X, X), 1e-9) / length
    matern = r**nu * kv(nu, r)
    np.testing.assert_allclose(B @ np.linalg.solve(Q.toarray(), B.T), matern / matern[0, 0], atol=0.03)
    assert determinant == pytest.approx(np.linalg.slogdet(Q.toarray())[1])
    assert Q.nnz <= 25 * len(lattice)


@pytest.mark.parametrize("inputs", [1, 3])
def test_a_markov_field_is_kriging_with_the_inverse_of_its_precision(inputs):
    data = surface(40, inputs)
    member = fitted(data, approximation="gmrf", points=4**inputs if inputs > 1 else 30, trend="linear")
    field, process, X = member.solution, member.process, surface(4, inputs, seed=1).X
    B, B_new = (field.lattice.splines(points).toarray() for points in (data.X, X))
    prior = np.linalg.inv(field.lattice.precision(field.lengths)[0].toarray())
    C, F, z = B @ prior @ B.T + np.diag(field.noise), process.trend(data.X), member.link.latent(data.y)
    cross = np.vstack([B @ prior @ B_new.T, process.trend(X).T])
    solved = np.linalg.solve(np.block([[C, F], [F.T, np.zeros((inputs + 1,) * 2)]]), cross)
    share = (B_new @ prior @ B_new.T - cross.T @ solved).diagonal() + field.unresolved
    np.testing.assert_allclose(member.at(X).mean, solved[:40].T @ z, atol=1e-5)
    np.testing.assert_allclose(member.at(X).variance, process.variance * share, rtol=1e-3)

    contrasts = np.linalg.svd(F)[0][:, inputs + 1 :]
    left, S = contrasts.T @ z, contrasts.T @ C @ contrasts
    value = 0.5 * (
        left @ np.linalg.solve(S, left) + np.linalg.slogdet(2 * np.pi * S)[1] + np.linalg.slogdet(F.T @ F)[1]
    )
    assert field.density(True, 1.0)[0] == pytest.approx(value, rel=1e-4)


def random_field(layout, lengths, rows=12_000, seed=0):
    """Matérn 5/2 plus noise. The field is white noise, filtered by its spectrum on a fine grid that wraps around."""
    rng, d = np.random.default_rng(seed), len(lengths)
    side = 440 if d > 1 else 200_000
    waves = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(2 * side, 1 / side) * length for length in lengths), indexing="ij")
    amplitudes = (5 + sum(wave**2 for wave in waves)) ** (-(2.5 + d / 2) / 2)
    field = np.fft.ifftn(amplitudes * np.fft.fftn(rng.standard_normal(amplitudes.shape))).real
    nodes = rng.integers(side, size=(rows, d))
    if "grid" in layout:
        nodes = 4 * rng.permutation(np.indices((110, 110)).reshape(2, -1).T)[: 8000 if "gaps" in layout else None]
    y = field[tuple(nodes.T)] / field.std() + 0.1 * rng.standard_normal(len(nodes))
    return Data(nodes / side, y, None, np.zeros(d, bool))


@pytest.mark.parametrize("layout", ["grid", "grid with gaps", "scattered", "scattered line"])
def test_the_periodogram_recovers_known_length_scales(layout):
    lengths = [0.004] if layout == "scattered line" else [0.03, 0.06]
    data = random_field(layout, lengths)
    assert (Cells.of_grid(data.X, len(data)) is not None) == ("grid" in layout)
    process = approximate.estimate(GP(approximation="spectral"), data).process
    np.testing.assert_allclose(np.exp(process.kernel_theta), lengths, rtol=0.15)


def test_patches_see_detail_that_a_subset_takes_for_noise():
    data = random_field("scattered", [0.015, 0.025])
    member = fitted(data, approximation="vecchia", points=20)
    np.testing.assert_allclose(np.exp(member.process.kernel_theta), [0.015, 0.025], rtol=0.15)


@pytest.mark.parametrize(
    ("options", "inputs", "words"),
    [
        ({"approximation": "gmrf"}, 4, "4 inputs"),
        ({"approximation": "gmrf", "kernel": "squared_exponential"}, 2, "kernel='squared_exponential'"),
        ({"approximation": "gmrf", "structure": "anova"}, 2, "structure='anova'"),
        ({"approximation": "gmrf", "input_warp": "stretch"}, 2, "input_warp='stretch'"),
        ({"approximation": "gmrf", "points": 8}, 2, "9 or more"),
        ({"approximation": "gmrf", "points": 10**6}, 3, r"1,000,000 grid nodes need [\d,.]+ GB"),
        ({"approximation": "spectral"}, 4, "scattered runs in 4"),
        ({"approximation": "spectral", "kernel": "linear"}, 2, "not stationary"),
        ({"approximation": "spectral", "points": 9}, 2, "points=9"),
        ({"approximation": "fitc", "points": 10_000}, 2, "10,000 inducing points need 8.0 GB"),
        ({"approximation": "vecchia", "points": 10**9}, 2, "20,000 neighbours need 6.4 GB"),
        ({}, 2, "20,000 distinct inputs needs 3.2 GB"),
        ({"points": 5}, 2, "size of an approximation"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(options, inputs, words):
    with pytest.raises(InputError, match=words):
        fitted(surface(20_000, inputs), **options)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 40), st.integers(1, 4))
def test_sites_and_neighbourhoods_are_those_of_brute_force(seed, count, inputs):
    rng = np.random.default_rng(seed)
    X = rng.integers(-1, 2, (count, inputs)) + rng.choice([0, 0, 0, -1e-12, 7e-5, -7e-5, 3e-4], (count, inputs))
    data = Data(X, np.zeros(count), None, np.zeros(inputs, bool))
    np.testing.assert_array_equal(data.sites, np.unique(X.round(9) + 0.0, axis=0, return_inverse=True)[1])
    joined = np.linalg.matrix_power(cdist(X, X, "chebyshev") <= 1e-4, count)
    np.testing.assert_array_equal(data.neighbourhoods[:, None] == data.neighbourhoods, joined)
