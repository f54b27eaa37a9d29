"""What `fit` makes of twins, blanks, codes for failed runs, and bad arguments."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.surrogate.failure_codes import failure_codes
from tests.surrogate.helpers import design, response

X = design(12)
Y = response(X)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "stress": Y})
ONE = {"pool": sd.GP()}


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        *(
            (Y, [code])
            for code in [1e50, -1e50, -9999, 9999, -999, -999.25, 999.9, 1e6, 9.99e9, 3.7e45, 1.797e308, 2**31 - 1]
        ),
        *((Y, [np.float32(code)]) for code in [-999.9, 1e15, 1e20, 3.4e38]),
        (Y, [1e50, 1e50, -9999, 1e30, 1e10, 1e20]),
        (Y[:1], [1e50]),
        (Y[:2], [-9999]),
        ([0, 0, 0], [1e50]),
        (1e8 * Y, [-9999]),
        (1e8 * Y, [1e12]),
        (1e6 * Y, [-9999999]),
        (1e-9 * Y, [999]),
        (1000 * Y, [9999]),
        (2000 * (Y - 1.5), [-9999]),
        (10 ** (4 * Y), [1e50]),
        ([1e6, 2e6, 3e6], [1e50]),
    ],
)
def test_codes_are_found(real, codes):
    assert failure_codes(np.append(real, codes)).tolist() == [False] * len(real) + [True] * len(codes)


@pytest.mark.parametrize(
    "real",
    [
        [990, 993, 995, 996, 997, 999],
        [120, 340, 560, 610, 700, 999],
        [-1500, -999, -400, 30],
        [0, 0, 0, 1e6],
        [0, 1e-9, 2.5e6, 5e6],
        [1.3, 20, 500, 1e6],
        [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8],
        [1e5, 1e6, 1e7, 1e8, 1e9, 1e10],
        [2e4, 9e4, 3e5, 4e5, 8e5, 1e7, 1e7],
        [64, 128, 256, 512, 1024, 32768],
        [2e22, 5e25, 1e27, 4e30, 7e33],
        [3e12, 8e14, 2e17, 9e18, 4e21, 6e23],
        [*Y, 5432.1],
        [*(1e9 + Y), 1e9],
        1e40 * Y,
        [9999],
    ],
)
def test_real_results_are_not_taken_for_codes(real):
    assert not failure_codes(np.array(real, float)).any()


def test_outputs_that_span_decades_are_not_taken_for_codes():
    rng = np.random.default_rng(0)
    for decades in (3, 6, 12, 25):
        # A power law is exactly a power of ten at the corner of its range.
        tables = 10 ** np.column_stack([rng.uniform(0, decades, (100, 15)), np.full(100, decades)])
        assert not any(failure_codes(y).any() for y in tables)


def test_a_code_is_refused_by_row_in_a_fit_and_in_conditioning():
    table = TABLE.rename_axis("line")
    table.loc[[3, 8], "stress"] = -9999
    with pytest.raises(sd.InputError, match=r"-9999 in line 3, line 8.*Leave it blank"):
        sd.fit(table[["a", "b"]], table.stress)
    with pytest.raises(sd.InputError, match=r"1e\+50 in row 1"):
        sd.fit(X, Y, **ONE).condition(design(2), [1, 1e50])


@pytest.mark.parametrize("noise", [None, 0, 0.1])
def test_a_twin_changes_nothing(noise):
    model = sd.fit(X, Y, noise=noise)
    twinned = sd.fit(np.vstack([X, X[:7]]), np.append(Y, Y[:7]), noise=noise)
    assert (twinned.rows, twinned.weights, twinned.validate().rmse) == (12, model.weights, model.validate().rmse)


def test_twins_may_differ_in_their_last_digit():
    y = 1e9 + Y / 2
    assert sd.fit(np.vstack([X, X[0]]), np.append(y, np.nextafter(y[0], 0)), noise=0, **ONE).rows == 12


def test_replicates_teach_the_noise_and_are_left_out_together():
    rng = np.random.default_rng(0)
    sites = np.repeat(design(20), 4, axis=0)
    model = sd.fit(sites, response(sites) + 0.1 * rng.standard_normal(80))
    added = model.predict(X, noise=True).variance - model.predict(X).variance
    assert np.sqrt(added.mean()) == pytest.approx(0.1, rel=0.35)
    unrelated = np.repeat(rng.standard_normal(20), 4) + 0.01 * rng.standard_normal(80)
    assert sd.fit(sites, unrelated).validate().q2 < 0.5


def test_replicates_that_differ_contradict_zero_noise():
    sites, y = np.vstack([X, X[4]]), np.append(Y, 9)
    with pytest.raises(sd.InputError, match=r"row 4, row 12.*leave noise out"):
        sd.fit(sites, y, noise=0)
    model = sd.fit(sites, y, noise=[0] * 12 + [5], **ONE)
    assert model.predict(X[4]).mean == pytest.approx(Y[4])


def test_noise_per_row_stays_with_its_row():
    y, noise = Y + 3 * (np.arange(12) == 5), np.where(np.arange(12) == 5, 30, 1e-3)
    y[2] = noise[2] = np.nan
    fitted = sd.fit(X, y, noise=noise, **ONE).predict(X).mean
    assert fitted[5] == pytest.approx(Y[5], abs=0.4)
    np.testing.assert_allclose(np.delete(fitted, [2, 5]), np.delete(Y, [2, 5]), atol=5e-3)


def test_rows_without_a_result_are_left_out_and_counted():
    blanks = [None, "", np.nan, np.inf, -np.inf, pd.NA]
    model = sd.fit(np.vstack([X, np.full((6, 2), 0.5)]), [*Y, *blanks], **ONE)
    assert (model.rows, model.blank_rows) == (12, 6)
    assert "6 more had no result" in repr(model)
    np.testing.assert_array_equal(model.predict(X).std, sd.fit(X, Y, **ONE).predict(X).std)


def test_rows_without_a_result_do_not_widen_the_known_ranges():
    model = sd.fit([0, 1, 2, 3, 100], [0, 1, 4, 9, np.nan], **ONE)
    assert model.predict([2.5, 50]).outside.tolist() == [False, True]


@pytest.mark.parametrize(
    ("inputs", "y", "options", "words"),
    [
        (X, Y[:5], {}, "12 rows but y has 5"),
        (X.T, Y, {}, "2 rows but y has 12"),
        ("runs.csv", Y, {}, "'runs.csv'.*read_table"),
        (X, None, {}, "y is None"),
        (TABLE, "stress", {}, "'stress'. Give the results themselves"),
        (TABLE, TABLE.stress, {}, r"'stress' is also an input.*drop"),
        (TABLE, TABLE[["stress"]], {}, r"'stress' is also an input.*drop"),
        (TABLE[["a", "b"]].sort_values("a"), TABLE.stress, {}, r"different orders.*y.loc\[X.index\]"),
        (TABLE[["a"]], Y, {"noise": TABLE.b[::-1]}, r"different orders.*noise.loc"),
        (X, [*Y[:11], "failed"], {}, "'failed' in row 11, not a number"),
        (X, np.full(12, np.nan), {}, "None of the 12 rows has a result"),
        (np.empty((0, 2)), [], {}, "None of the 0 rows"),
        (np.arange(2_000_001), np.arange(2_000_001), {}, "2,000,001 rows.*random share"),
        (X, 1e200 * Y, {}, "other units"),
        (X, 1e-200 * Y, {}, "other units"),
        (np.where(X[3, 1] == X, np.nan, X), Y, {}, "'x2' is nan in row 3. Give a finite number"),
        (X, Y, {"inputs": {"x1": (1, 0)}}, "'x1'.*Swap"),
        (X, Y, {"inputs": {"x3": (0, 1)}}, "Unknown input 'x3'"),
        (X, Y, {"noise": -0.1}, "-0.1. Give a standard deviation"),
        (X, Y, {"noise": True}, "True. Give a standard deviation"),
        (X, Y, {"noise": "auto"}, "'auto'.*None to learn it"),
        (X, Y, {"noise": [0.1, 0.2]}, "2 values for 12 rows"),
        (X, Y, {"noise": [0.1] * 11 + [None]}, "nan in row 11"),
        (X, Y, {"weights": "baies"}, "Did you mean 'bayes'"),
        (X, Y, {"weights": [1, 2]}, "need your own pool"),
        (X, Y, {"weights": [1, 2], **ONE}, "Give 1 numbers"),
        (X, Y, {"weights": [-1], **ONE}, "none negative"),
        (X, Y, {"pool": []}, "Give a list of members"),
        (X, Y, {"pool": ["matern52"]}, "'matern52'.*sd.GP"),
        (X, Y - 1.5, {"pool": sd.GP(output_warp="log")}, "one sign.*shifted_log"),
        (X, Y, {"seed": 0.5}, "0.5. Give a whole number"),
    ],
)
def test_bad_arguments_name_the_value_and_the_remedy(inputs, y, options, words):
    with pytest.raises(sd.InputError, match=words):
        sd.fit(inputs, y, **options)
