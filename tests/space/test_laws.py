import numpy as np
import pytest
from scipy import stats

import sondage as sd
from sondage.space import Space, Uncertain

SHARES = np.linspace(0.001, 0.999, 41)
CONTINUOUS = [
    stats.norm(100, 15),
    stats.lognorm(2, scale=1e-9),
    stats.cauchy(),
    stats.expon(scale=3),
    stats.uniform(2, 5),
    stats.beta(0.5, 4),
    stats.loguniform(1e-6, 1e-2),
    stats.truncnorm(-50, 900, 100, 2),
]
DISCRETE = [stats.poisson(3.5), stats.binom(40, 0.3), stats.bernoulli(0.2), stats.randint(-3, 4)]
UNEVEN = stats.rv_discrete(values=([0.1, 0.2, 0.9], [0.2, 0.5, 0.3]))()


def family(law):
    return law.dist.name


@pytest.mark.parametrize("make", [sd.Normal, sd.LogNormal, sd.Gumbel, sd.Weibull])
@pytest.mark.parametrize("cov", [0.001, 0.2, 3])
def test_a_law_has_the_mean_and_spread_it_was_given(make, cov):
    for kind in (make(30, cov=cov), make(30, 30 * cov)):
        assert (kind.law.mean(), kind.law.std()) == pytest.approx((30, 30 * cov), rel=1e-6)


def test_gumbel_is_the_law_of_largest_values_and_weibull_of_smallest():
    assert sd.Gumbel(-30, cov=0.1).law.stats("s") > 0 > sd.Weibull(30, cov=0.1).law.stats("s")


@pytest.mark.parametrize("law", [*CONTINUOUS, *DISCRETE, UNEVEN], ids=family)
def test_draws_follow_the_law(law):
    kind = Uncertain(law)
    np.testing.assert_allclose(kind.decode(kind.draw(SHARES)), law.ppf(SHARES), rtol=1e-8, atol=1e-14 * law.median())


@pytest.mark.parametrize("law", CONTINUOUS, ids=family)
def test_runs_are_made_where_the_law_goes(law):
    kind = Uncertain(law)
    shares = law.cdf(kind.decode(kind.cover(np.linspace(0, 1, 101))))
    assert shares[0] < 0.002 < 0.998 < shares[-1]
    assert np.mean(abs(shares - 0.5) < 0.4) > 0.25


@pytest.mark.parametrize("law", DISCRETE, ids=family)
def test_a_discrete_law_is_run_at_whole_numbers_that_it_can_take(law):
    kind = Uncertain(law)
    values = kind.decode(np.linspace(-0.2, 1.2, 200))
    assert values.dtype.kind == "i"
    assert (law.pmf(values) > 0).all()
    assert set(law.ppf(SHARES)) <= set(values)


def test_far_tails_stay_distinct_and_are_flagged():
    space = Space({"x": sd.Normal(0, 1)})
    X = space.encode([-30, -9, 2.9, 9, 30])
    np.testing.assert_allclose(X[:, 0], 0.5 + np.array([-30, -9, 2.9, 9, 30]) / 6)
    assert space.outside(X).tolist() == [True, True, False, True, True]


def test_the_end_of_a_laws_support_is_a_value_and_beyond_it_is_not():
    space = Space({"wind": sd.Weibull(8, cov=0.5)})
    assert space.encode([0.0])[0, 0] < space.encode([0.01])[0, 0]
    for value in (-1, np.inf, np.nan):
        with pytest.raises(sd.InputError, match=f"'wind' is {value}.*weibull_min"):
            space.encode([value])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sd.Normal(5), "std or cov"),
        (lambda: sd.Normal(5, 1, cov=0.1), "not both"),
        (lambda: sd.Normal(0, cov=0.1), "comes to 0"),
        (lambda: sd.Gumbel(5, -1), "-1.*above 0"),
        (lambda: sd.LogNormal(-5, 1), "-5.*Use Normal"),
        (lambda: sd.Weibull("5", 1), "'5'.*finite"),
        (lambda: Space({"x": stats.norm}), r"'x'.*norm\(100, 15\)"),
        (lambda: Space({"x": stats.norm(0, -1)}), "scale=-1.*no valid parameters"),
        (lambda: Space({"x": stats.norm([0, 1])}), "no valid parameters"),
        (lambda: Uncertain.named("gama", {}), "Did you mean 'gamma'"),
        (lambda: Uncertain.named("gamma", {"mean": 3}), "takes a, loc and scale"),
        (lambda: Uncertain(UNEVEN).state(), "cannot be stored"),
    ],
)
def test_bad_laws_name_the_value_and_the_remedy(make, words):
    with pytest.raises(sd.InputError, match=words):
        make()
