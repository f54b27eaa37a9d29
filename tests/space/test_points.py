"""Points in the forms that users have them, and the inputs inferred from them."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.space import Space
from sondage.space.inference import Constant, Decades

SPACE = Space({"wall thickness": (0, 4), "alloy": ["a", "b"]})


@pytest.mark.parametrize(
    "points",
    [
        [[1, "b"], [3, "a"]],
        np.array([["1", "b"], ["3", "a"]]),
        np.array([("b", 1), ("a", 3)], dtype=[("alloy", "U1"), ("wall thickness", float)]),
        {"alloy": ["b", "a"], "wall thickness": np.array([1, 3], np.uint8)},
        [{"alloy": "b", "wall thickness": 1, "note": "x"}, {"wall thickness": 3, "alloy": "a"}],
        pd.DataFrame({"stress": [9, None], "Alloy": ["B", "A"], "Wall_Thickness": [1, 3]}).convert_dtypes(),
    ],
)
def test_every_form_of_table_gives_the_same_columns(points):
    assert SPACE.encode(points).tolist() == [[0.25, 1], [0.75, 0]]


def test_a_flat_list_is_one_point_or_the_values_of_one_input():
    assert SPACE.encode([2, "a"]).shape == (1, 2)
    assert Space({"x": (0, 1)}).encode([0.1, 0.2]).shape == (2, 1)
    assert SPACE.encode({"wall thickness": [1, 2, 3], "alloy": "a"}).shape == (3, 2)


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ([[1, "a", 2]], "3 columns, but there are 2 inputs: wall thickness, alloy"),
        ([[1, "a"], [2]], "same length"),
        ([np.ones((2, 2)), np.ones((2, 3))], "one flat row per point"),
        (np.ones((2, 2, 2)), r"\(2, 2, 2\).*one row per point"),
        ({"alloy": "a", "thickness": 1}, "No value for 'wall thickness' among alloy, thickness"),
        ({"alloy": ["a", "b"], "wall thickness": [1, 2, 3]}, r"\[2, 3\].*equal"),
        ({"alloy": "a", "wall thickness": np.ones((2, 2))}, r"shape \(2, 2\).*one value per point"),
        ([{"alloy": "a", "wall thickness": 1}, {"alloy": "a"}], "is None in row 1"),
        ([{"alloy": "a", "wall thickness": 1}, 3], "in row 0, not a number"),
        ([[1, "a"], [np.inf, "a"]], "is inf in row 1. Give a finite number"),
        (np.ma.masked_equal(np.array([[1, "a"], [-1, "a"]], object), -1), "is nan in row 1"),
        ([[1, "c"]], "'c' in row 0. Give one of 'a', 'b'"),
        (
            pd.DataFrame({"wall thickness": [1, "2 mm"], "alloy": "a"}, pd.Index([4, 7], name="line")),
            "'2 mm' in line 7",
        ),
        (pd.DataFrame([[1, "a", "a"]], columns=["wall thickness", "alloy", "alloy"]), "'alloy' appears twice"),
    ],
)
def test_bad_points_name_the_value_and_the_remedy(points, words):
    with pytest.raises(sd.InputError, match=words):
        SPACE.encode(points)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        ([3, 1, 2, 2], sd.Real(1, 3)),
        (["3", " 1.5", "2"], sd.Real(1.5, 3)),
        ([0.001, 0.2, 0.5, 0.7, 1], sd.Real(0.001, 1)),
        ([1e-9, 0.1, 0.12, 0.14, 1], sd.Real(1e-9, 1)),
        ([0, 1, 10, 100], sd.Real(0, 100)),
        ([1e-19, 1e-17, 1e-16, 1e-14], Decades(1e-19, 1e-14)),
        ([1e9, 1e9 + 0.001], sd.Real(1e9, 1e9 + 0.001)),
        ([7, 7], Constant(7)),
        ([0.3, 0.1 + 0.2], Constant(0.1 + 0.2)),
        (["steel", "Brass", "Steel"], sd.Choice("Brass", "Steel")),
        (["Ti64", "304L", 6061], sd.Choice("304L", 6061, "Ti64")),
        (["1_12", "11_2"], sd.Choice("11_2", "1_12")),
        ([True, False, True], sd.Choice(False, True)),
        (pd.Categorical([5, 2, 5, 3]), sd.Choice(2, 3, 5)),
    ],
)
def test_what_a_column_is_taken_for_in_any_row_order(column, kind):
    table = pd.DataFrame({"x": column})
    for rows in (table, table[::-1]):
        space = Space.infer(rows)
        assert space.inputs == {"x": kind}
        assert not space.outside(space.encode(rows)).any()


def test_an_inferred_log_scale_allows_zero_and_a_declared_one_does_not():
    table, values = {"x": [1, 10, 100, 1000]}, [-5, 0, 0.05, 0.5, 10]
    inferred, declared = Space.infer(table), Space.infer(table, {"x": sd.Real(1, 1000, log=True)})
    X = inferred.encode(values)
    assert (np.diff(X[:, 0]) > 0).all()
    assert inferred.outside(X).tolist() == [True] * 4 + [False]
    np.testing.assert_array_equal(X[3:], declared.encode(values[3:]))
    with pytest.raises(sd.InputError, match=r"is 0 in row 0.*log scale"):
        declared.encode([0])


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([1, 2, "n/a", 4], "'n/a' in row 2, not a number"),
        ([6061, 7075, "Ti64"], r"'Ti64'.*inputs=\{'x': sd.Choice"),
        (["1,5", "2,25", "3", "1,5"], "'1,5'.*decimal point"),
        (["5%", "10%", "5%"], "'10%'.*plain numbers"),
        ([f"{i}.5 mm" for i in range(9)], "'0.5 mm'.*different in every row"),
        (pd.date_range("2020-01-01", periods=3), "datetime64.*leave it out"),
        ([1j, 2], "complex"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(column, words):
    with pytest.raises(sd.InputError, match=words):
        Space.infer(pd.DataFrame({"x": column}))


def test_given_inputs_name_an_arrays_columns_or_replace_some_inferences():
    X, wide = [[1, 5], [2, 6]], sd.Real(0, 9)
    assert Space.infer(X, {"b": wide, "a": wide}).names == ["b", "a"]
    assert Space.infer(X, {"x2": wide}).inputs == {"x1": sd.Real(1, 2), "x2": wide}
    assert Space.infer(X, {"x2": wide, "x1": (0, 3)}).names == ["x1", "x2"]
    assert Space.infer(pd.Series([1, 2], name="speed")).names == ["speed"]
    with pytest.raises(sd.InputError, match=r"'sped'.*Did you mean 'speed'"):
        Space.infer({"speed": [1, 2]}, {"sped": wide})
    with pytest.raises(sd.InputError, match="by name"):
        Space.infer(X, [(0, 1), (0, 1)])
    with pytest.raises(sd.InputError, match="rows and columns swapped"):
        Space.infer(np.ones((2, 500)))
