import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sondage.errors import InputError
from sondage.tables import read_table, write_csv
from sondage.tables.cells import is_number


def test_formulas_are_neutralised_and_numbers_are_not():
    stream = io.StringIO()
    texts = ["=A1", "+A1", "-A1", "@A1", "\tA1", "\rA1"]
    write_csv(pd.DataFrame({"=name": [*texts, "-2", -3.5, None], "y": -0.1 - 0.2}), stream)
    names, values = zip(*csv.reader(io.StringIO(stream.getvalue(), newline="")), strict=True)
    assert list(names) == ["'=name", *(f"'{text}" for text in texts), "-2", "-3.5", ""]
    assert set(values[1:]) == {"-0.30000000000000004"}


TEXTS = st.text("ab1 ,;.\"'=+-@#%\t\r\nµ", min_size=1, max_size=6).filter(lambda text: not is_number(text))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(TEXTS, st.floats(allow_nan=False), st.integers(-(2**63) + 1, 2**63 - 1)), max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    frame = pd.DataFrame([*rows, ("plain", 0.5, 1)], columns=["@label", "x", "n"])
    write_csv(frame, path)
    assert read_table(path).to_dict("list") == frame.to_dict("list")


def test_a_run_sheet_with_no_results_yet(tmp_path):
    write_csv(pd.DataFrame({"id": [1, 2], "T °C": [20.5, 1.234], "y": None}), tmp_path / "sheet.csv")
    sheet = read_table(tmp_path / "sheet.csv")
    assert list(sheet["T °C"]) == [20.5, 1.234]
    assert sheet["y"].isna().all()


def test_a_file_is_replaced_whole(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("old")
    with path.open() as earlier_reader:
        write_csv(pd.DataFrame({"x": [1]}), path)
        assert earlier_reader.read() == "old"
    assert path.read_text() == "x\n1\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*absent"):
        write_csv(pd.DataFrame({"x": [1]}), tmp_path / "absent" / "runs.csv")
