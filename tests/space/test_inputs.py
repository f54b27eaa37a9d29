import json

import numpy as np
import pytest
from scipy import stats

import sondage as sd
from sondage.space import Space
from sondage.space.inference import Constant, Decades
from tests.gp.textbook import differences

EVEN = (np.arange(840) + 0.5)[:, None] / 840
KINDS = {
    "real": (-2, 3.5),
    "log": sd.Real(1e-19, 1e-14, log=True),
    "stepped": sd.Real(20, 83, step=5),
    "integer": sd.Integer(-3, 9),
    "log integer": sd.Integer(1, 1000, log=True),
    "choice": ["6061", 7075, True, 0.5],
    "decades": Decades(0.1, 50),
    "constant": Constant(4.0),
    "law": sd.Weibull(3, cov=0.4),
    "count": stats.poisson(4, 2),
}


def drawn(kind):
    space = Space({"x": kind})
    return [point["x"] for point in space.decode(space.draw(EVEN))]


def test_values_survive_encoding_and_storing():
    space = Space(KINDS)
    X = space.draw(np.random.default_rng(0).random((50, len(space))))
    points = space.decode(X)
    reopened = Space.from_state(json.loads(json.dumps(space.state())))
    np.testing.assert_allclose(reopened.encode(points), X, atol=1e-12)
    assert json.dumps(reopened.decode(X)) == json.dumps(points) == json.dumps(space.records(points))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (sd.Real(0, 0.6, step=0.1), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
        (sd.Real(-0.3, 0.35, step=0.3), [-0.3, 0.0, 0.3]),
        (sd.Real(1e-23, 7e-23, step=2e-23), [1e-23, 3e-23, 5e-23, 7e-23]),
        (sd.Real(1e9 + 0.1, 1e9 + 0.3, step=0.1), [1000000000.1, 1000000000.2, 1000000000.3]),
        (sd.Integer(2, 5), [2, 3, 4, 5]),
        (sd.Choice("a", "b", "c"), ["a", "b", "c"]),
        (sd.Choice({"b", "c", "a"}), ["a", "b", "c"]),
    ],
)
def test_settings_are_exactly_as_meant_and_equally_likely(kind, values):
    assert repr(drawn(kind)) == repr([value for value in values for _ in range(840 // len(values))])
    assert kind.decode(kind.every()).tolist() == values


def test_thirds_add_up_to_whole_numbers():
    assert repr(sorted(set(drawn(sd.Real(-1, 1, step=1 / 3))))[::3]) == "[-1.0, 0.0, 1.0]"


def test_a_log_scale_gives_each_decade_the_same_share():
    assert np.histogram(drawn(sd.Real(1e-6, 1e-2, log=True)), np.logspace(-6, -2, 5))[0].tolist() == [210] * 4
    assert np.median(drawn(sd.Integer(1, 10_000, log=True))) == pytest.approx(100, abs=1)


def test_bounds_come_back_exactly_and_are_never_passed():
    space = Space({"a": sd.Real(0.3, 7.7, log=True), "b": (0.1, 0.3), "c": sd.Real(0, 1, step=0.4)})
    low, high = {"a": 0.3, "b": 0.1, "c": 0}, {"a": 7.7, "b": 0.3, "c": 0.8}
    assert space.decode(np.repeat([[-2.0], [0], [1], [3]], 3, axis=1)) == [low, low, high, high]


def test_a_setting_off_the_grid_or_beyond_the_bounds_is_kept_as_it_was_run():
    space = Space({"t": sd.Real(20, 80, step=5), "n": sd.Integer(1, 5)})
    points = [{"t": 67.38, "n": 2.5}, {"t": 95.0, "n": 2}]
    assert space.records(points) == points
    np.testing.assert_allclose(space.encode(points), [[47.38 / 60, 0.375], [1.25, 0.25]])
    assert space.outside(space.encode(points)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (sd.Real(1, 9), [0, 5]),
        (sd.Real(1, 9, log=True), [0.5, 5]),
        (Decades(1, 900), [-30, 0, 0.09, 0.1, 0.11, 50]),
        (Constant(4.0), [4, 5]),
        (sd.LogNormal(2, 1), [0.3, 2, 20]),
    ],
)
def test_slope_is_the_derivative_of_the_column(kind, values):
    values = np.array(values, float)
    np.testing.assert_allclose(kind.slope(kind.encode(values)), differences(kind.encode, values).diagonal(), rtol=1e-4)


def test_labels_are_matched_as_spreadsheets_spell_them():
    space = Space({"x": ["6061", "Mild steel", "Co", "CO", "1_2", "12", False]})
    cells = [6061.0, "mild_STEEL ", "Co", "CO", "1_2", 12, "FALSE"]
    assert space.encode({"x": cells})[:, 0].tolist() == list(range(7))


@pytest.mark.parametrize("cell", ["co", None, np.nan, "", {"Co"}])
def test_a_blank_or_doubtful_label_is_no_option(cell):
    with pytest.raises(sd.InputError, match="one of 'Co', 'CO', 'none'"):
        Space({"x": ["Co", "CO", "none"]}).encode([{"x": cell}])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Space({"t": (4, 0.5)}), "'t'.*4 is not below.*0.5. Swap"),
        (lambda: Space({"t": (1, 1)}), "'t'.*Widen"),
        (lambda: Space({"t": (0, np.inf)}), "inf.*finite"),
        (lambda: Space({"t": (0, "5")}), "'5'.*finite"),
        (lambda: Space({"t": (-1e308, 1e308)}), "too wide"),
        (lambda: Space({"t": [0, 5]}), r"\(0, 5\) or sd.Choice"),
        (lambda: Space({"t": list(np.array([0.0, 5.0]))}), "a range or two options"),
        (lambda: Space({"t": 3}), r"3 describes no input.*\(low, high\)"),
        (lambda: Space({"t": []}), "0 options"),
        (lambda: Space({"t": ["a", "b", "a"]}), "repeat"),
        (lambda: Space({"t": ["a", None]}), "None"),
        (lambda: Space({"t": ["a", " "]}), "blank.*Name it"),
        (lambda: Space([(0, 1)]), "by name"),
        (lambda: Space({}), "0 inputs"),
        (lambda: sd.Real(0, 1, log=True), "above 0, not 0"),
        (lambda: sd.Real(20, 80, 5), "log is 5.*step="),
        (lambda: sd.Integer(2, 10, 2), "log is 2.*step="),
        (lambda: sd.Real(0, 1, step=2), "step 2.*range"),
        (lambda: sd.Real(0, 1, step=0), "step 0"),
        (lambda: sd.Integer(0, 2.5), "2.5.*whole"),
    ],
)
def test_bad_inputs_name_the_value_and_the_remedy(make, words):
    with pytest.raises(sd.InputError, match=words):
        make()
