import numpy as np
import pandas as pd
import pytest

from sondage.errors import InputError
from sondage.tables import as_frame, choose_inputs, numbers

GAP = [0.5, 0.1, 0.9, 0.3, 0.7, 0.2]
SIX = range(1, 7)


def table(**columns):
    return pd.DataFrame({"gap": GAP, **columns, "y": np.square(GAP)})


def test_every_source_gives_the_same_frame(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("a,b\n1,x\n2,y\n")
    columns = {"a": [1, 2], "b": ["x", "y"]}
    for source in path, str(path), columns, pd.DataFrame(columns), [{"a": 1, "b": "x"}, {"b": "y", "a": 2}]:
        assert as_frame(source).to_dict("list") == columns


@pytest.mark.parametrize(
    "source",
    [3, np.ones((2, 2)), [[1, 2]], {"a": 1}, {"a": [1], "b": [1, 2]}, pd.DataFrame(columns=["a", "a"])],
)
def test_other_sources_are_refused(source):
    with pytest.raises(InputError, match="Give"):
        as_frame(source)


def test_numbers():
    frame = pd.DataFrame({"Peak load": [1, "2,5", None, " n/a", 1e-19], "n": pd.array([1, None, 3, 4, 5])})
    np.testing.assert_array_equal(numbers(frame, "peak_load"), [1, 2.5, np.nan, np.nan, 1e-19])
    np.testing.assert_array_equal(numbers(frame, "n"), [1, np.nan, 3, 4, 5])


@pytest.mark.parametrize("cell", ["3 mm", "1,234", "1_000", "(3)", pd.Timestamp("2024-01-31")])
def test_what_is_not_a_number_is_named(cell):
    with pytest.raises(InputError, match=r"[Rr]ow 1.*Write"):
        numbers(pd.DataFrame({"y": [1, cell]}), "y")


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("RunID", [7, 3, 11, 12, 20, 21], "id"),
        ("Test no.", [101, 102, 102, 104, 105, 106], "id"),
        ("specimen", list("AABBCC"), "id"),
        ("Unnamed: 0", GAP, "no name"),
        ("ribs", SIX, "name it as an input"),
        ("Date", [45_000 + day for day in SIX], "dates"),
        ("tested_on", [45_000.5 + day for day in SIX], "dates"),
        ("time", [1.7e9 + second for second in SIX], "dates"),
        ("made", pd.date_range("2024-01-01", periods=6), "dates"),
        *[
            ("made", [form.format(day) for day in (1, 1, 1, 2, 2, 2)], "dates")
            for form in (
                "2024-01-0{}T10:00:00Z",
                "{}/1/24",
                "0{}.01.2024",
                "{} Jan 2024",
                "May {}, 2024",
                "{}:30 PM",
            )
        ],
        ("state", ["ok", "ok", "failed"] * 2, "status"),
        ("exit code", [0, 0, 1] * 2, "status"),
        ("Notes", ["redo", "fine"] * 3, "notes"),
        ("log", [f"mesh {n} was refined" for n in SIX], "free text"),
        ("spare", [None] * 6, "empty"),
        ("rig", [2] * 6, "same"),
        ("rig", ["north"] * 6, "same"),
    ],
)
def test_bookkeeping_is_left_out_with_a_reason_unless_named(name, cells, reason):
    frame = table(**{name: cells})
    choice = choose_inputs(frame, ["y"])
    assert choice.inputs == ["gap"]
    assert reason in choice.skipped[name]
    assert choose_inputs(frame, ["y"], inputs=[name.upper(), "gap"]).inputs == [name, "gap"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("alloy", ["steel", "brass", "None"] * 2),
        ("alloy", ["6061", "Ti64"] * 3),
        ("state", ["solid", "liquid"] * 3),
        ("cooled", [True, False] * 3),
        ("time", [10, 30, 60] * 2),
        ("pipe ID", GAP),
        ("refractive index", [1, 2, 3] * 2),
        ("Reynolds number", [40_000, 45_000, 50_000] * 2),
        ("temperature", range(20, 26)),
    ],
)
def test_real_inputs_are_kept(name, cells):
    assert choose_inputs(table(**{name: cells}), ["y"]).inputs == ["gap", name]


def test_a_sweep_that_counts_the_rows_is_kept_if_it_is_the_only_input():
    choice = choose_inputs(table(run=SIX, ribs=SIX), ["y"], ignore=["Gap"])
    assert (choice.inputs, list(choice.skipped)) == (["ribs"], ["gap", "run"])


def test_one_run_has_inputs():
    assert choose_inputs(table(alloy=["steel"] * 6).head(1), ["y"]).inputs == ["gap", "alloy"]


@pytest.mark.parametrize("cells", [[1, 2, 1, "2x", 1, 2], [f"{n} mm" for n in SIX]])
def test_text_among_numbers_is_an_error(cells):
    with pytest.raises(InputError, match=r"Row \d, column 'width': '(2x|1 mm)' is not a number"):
        choose_inputs(table(width=cells), ["y"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": ["gapp"]}, "Did you mean 'gap'"),
        ({"inputs": ["Y"]}, "both as an input and as an output"),
        ({"inputs": ["gap"], "ignore": ["gap"]}, "both as an input and as ignored"),
        ({"ignore": ["gap"]}, "No column.*'run' \\(an id"),
    ],
)
def test_choices_that_cannot_hold(options, message):
    with pytest.raises(InputError, match=message):
        choose_inputs(table(run=SIX), ["y"], **options)
