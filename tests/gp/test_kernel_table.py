"""Every kernel against a naive formula, finite differences, and scikit-learn where it has the same one."""

from math import asin, exp, gamma, pi, sin, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, kv, softmax
from sklearn.gaussian_process import kernels as sk

import sondage as sd
from sondage.gp.formulas import parsed
from sondage.gp.kernels import diagonal
from sondage.gp.pairs import Between, Triangle, Within
from tests.gp.textbook import PROFILES, differences, runs

sd.define_kernel("cauchy", lambda r: 1 / (1 + r**2), lambda r: -2 * r / (1 + r**2) ** 2)
MIXED, NUMERIC = np.array([False, False, True]), np.zeros(3, bool)
A, B = runs(count=6).X, runs(count=4, seed=1).X


def gaps(a, b):
    return np.append(abs(a - b)[:2], a[2] != b[2])


def products(a, b):
    return np.append(((2 * a - 1) * (2 * b - 1))[:2], a[2] == b[2])


def radial(k):
    return lambda a, b, t: k(np.linalg.norm(gaps(a, b) / np.exp(t)))


def matern(nu):
    return lambda r: 2 ** (1 - nu) / gamma(nu) * (sqrt(2 * nu) * r) ** nu * kv(nu, sqrt(2 * nu) * r) if r else 1.0


def network(a, b, t):
    def form(a, b):
        return 2 * np.exp(t) @ np.append(products(a, b), 1)

    return 2 / pi * asin(form(a, b) / sqrt((1 + form(a, a)) * (1 + form(b, b))))


def periodic(a, b, t):
    return exp(-2 * (np.sin(pi * gaps(a, b) / [*np.exp(t[3:5]), 2]) ** 2 / np.exp(2 * t[:3])).sum())


def composite(a, b, t):
    wave = exp(-2 * sin(pi * (a[1] - b[1]) / 0.4) ** 2 / exp(2 * t[3]))
    return softmax(t[6:]) @ [radial(matern(1.2))(a, b, t[:3]) * wave, np.exp(t[4:6]) @ products(a, b)[[2, 0]], 1]


def regimes(a, b, t):
    def gate(x):
        u, v = 2 * x[:2] - 1
        return expit(exp(t[9]) * t[10:] @ [1, u, v, 0, u * u, u * v, 0, v * v, 0, 0])

    s, r, k = gate(a), gate(b), radial(matern(2.5))
    return softmax(t[6:9]) @ [s * r * k(a, b, t[:3]), (1 - s) * (1 - r) * k(a, b, t[3:6]), (s - 0.5) * (r - 0.5)]


# Each kernel, its naive formula, and scikit-learn's kernel when all length scales are 1.
TABLE = [
    (sd.GP("constant"), lambda a, b, t: 1, sk.ConstantKernel()),
    (sd.GP("linear"), lambda a, b, t: np.exp(t) @ products(a, b), sk.DotProduct(0)),
    (
        sd.GP("polynomial(degree=3)"),
        lambda a, b, t: ((1 + np.exp(t) @ products(a, b)) / (1 + np.exp(t).sum())) ** 3,
        (0.25 * sk.DotProduct(1)) ** 3,
    ),
    (sd.GP("squared_exponential"), radial(PROFILES["squared_exponential"]), sk.RBF()),
    *((sd.GP(f"matern(nu={nu})"), radial(matern(nu)), sk.Matern(nu=nu)) for nu in (0.3, 1, 1.2, 1.5, 2, 2.5, 3.7, 30)),
    (sd.GP("exponential"), radial(lambda r: exp(-r)), sk.Matern(nu=0.5)),
    (sd.GP("gamma_exponential(gamma=0.7)"), radial(lambda r: exp(-(r**0.7))), None),
    (sd.GP("rational_quadratic"), radial(PROFILES["rational_quadratic"]), sk.RationalQuadratic(alpha=2)),
    (sd.GP("rational_quadratic(alpha=0.5)"), radial(lambda r: (1 + r * r) ** -0.5), sk.RationalQuadratic(alpha=0.5)),
    (sd.GP("neural_network"), network, None),
    (sd.GP("periodic"), periodic, None),
    (sd.GP("cauchy"), radial(lambda r: 1 / (1 + r * r)), sk.RationalQuadratic(sqrt(0.5), 1)),
    (sd.GP("matern(nu=1.2) * periodic(period=0.4)[#1] + linear[#2, #0] + constant"), composite, None),
    (
        sd.GP("matern(nu=2)", structure="product"),
        lambda a, b, t: np.prod([*map(matern(2), gaps(a, b) / np.exp(t))]),
        None,
    ),
    (sd.GP(structure="regimes"), regimes, None),
]


def two_ridges(a, b, t):
    k, ridges = PROFILES["matern52"], t[3:].reshape(2, 4)
    each = [1 - expit(ridge[3]) * (1 - k(abs(ridge[:2] @ (a - b)[:2]))) for ridge in ridges]
    return radial(k)(a, b, t[:3]) * np.prod(each)


TABLE.append((sd.GP(ridges=2), two_ridges, None))


def kernel_of(spec, categorical=MIXED):
    kernel = spec.kernel_and_warp(categorical)[0]
    return kernel, np.random.default_rng(0).uniform(-0.8, 0.5, len(kernel.prior))


@pytest.mark.parametrize(("spec", "naive", "peer"), TABLE, ids=[spec.label for spec, *_ in TABLE])
def test_kernel(spec, naive, peer):
    (kernel, theta), triangle = kernel_of(spec), Triangle(len(A))
    layouts = [
        (lambda t, X: kernel(t, Between(X, B, MIXED)), [(a, b) for a in A for b in B]),
        (lambda t, X: kernel(t, Within(X, triangle, MIXED)), zip(*A[list(np.triu_indices(len(A), 1))], strict=True)),
        (lambda t, X: diagonal(kernel, t, X, MIXED), zip(A, A, strict=True)),
    ]
    for values, pairs in layouts:
        K, pull = values(theta, A)
        np.testing.assert_allclose(K.ravel(), [naive(a, b, theta) for a, b in pairs], rtol=1e-9, atol=1e-13)
        W = np.random.default_rng(1).standard_normal(K.shape)

        def loss(v, values=values, W=W):
            return np.vdot(W, values(v[12:], np.column_stack([v[:12].reshape(6, 2), A[:, 2]]))[0])

        by_theta, by_point = pull(W, True)
        expected = differences(loss, np.append(A[:, :2], theta))
        np.testing.assert_allclose(np.append(by_point[:, :2], by_theta), expected, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(pull(W, False)[0], by_theta)
        assert not by_point[:, 2].any()
    if peer:
        seen = (2 * A - 1, 2 * B - 1) if "Dot" in repr(peer) else (A, B)
        found = kernel_of(spec, NUMERIC)[0](0 * theta, Between(A, B, NUMERIC))[0]
        np.testing.assert_allclose(found, peer(*seen), rtol=1e-9, atol=1e-13)


def test_periodic_is_that_of_scikit_learn():
    kernel, _ = kernel_of(sd.GP("periodic[#0]"))
    found = kernel(np.log([0.7, 0.3]), Between(A, B, MIXED))[0]
    np.testing.assert_allclose(found, sk.ExpSineSquared(0.7, 0.3)(A[:, :1], B[:, :1]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from([spec for spec, *_ in TABLE] + [sd.GP("matern(nu=200)")]), st.integers(0, 1000))
def test_every_kernel_is_positive_semidefinite(spec, seed):
    rng, (kernel, _), X = np.random.default_rng(seed), kernel_of(spec), runs(count=12, seed=seed).X
    theta = kernel.prior.centre + kernel.prior.spread * rng.standard_normal(len(kernel.prior))
    values = np.linalg.eigvalsh(kernel(theta, Between(X, X, MIXED))[0])
    assert values[0] > -1e-10 * values[-1]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["linear", "matern", "(nu=1)", "[a]", "['a,b', c]", *"+*()[] ,'"]), max_size=9))
def test_any_text_is_refused_or_reads_back_the_same(pieces):
    try:
        formula = parsed("".join(pieces))
    except sd.InputError:
        return
    assert str(parsed(str(formula))) == str(formula)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("matern(nu=-1)", "'-1'.*0.05 to 200"),
        ("matern(mu=1)", "'mu'.*takes nu"),
        ("polynomial(degree=2.5)", "whole number"),
        ("linear +", "at its end"),
        ("linear[a, a]", "once"),
        ("__import__('os')", "Unknown kernel"),
        ("(" * 500 + "linear" + ")" * 500, "Cannot read"),
        ("wendland", "define_kernel"),
    ],
)
def test_bad_formulas_say_what_is_wrong(text, words):
    with pytest.raises(sd.InputError, match=words):
        sd.GP(text)


@pytest.mark.parametrize(
    ("name", "profile", "derivative", "words"),
    [
        ("linear", np.cos, np.sin, "built-in"),
        ("own", lambda r: 2 * np.exp(-r), lambda r: -2 * np.exp(-r), "2 at distance 0"),
        ("own", lambda r: np.exp(-r), lambda r: np.exp(-r), "dk/dr"),
        ("own", lambda r: exp(-r), lambda r: -exp(-r), "NumPy"),
        ("own", lambda r: np.exp(-(r**4)), lambda r: -4 * r**3 * np.exp(-(r**4)), "positive definite"),
    ],
)
def test_a_wrong_kernel_of_your_own_is_refused(name, profile, derivative, words):
    with pytest.raises(sd.InputError, match=words):
        sd.define_kernel(name, profile, derivative)
