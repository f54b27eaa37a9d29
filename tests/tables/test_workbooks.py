import datetime

import numpy as np
import openpyxl
import pytest

from sondage.errors import InputError
from sondage.tables import choose_inputs, numbers, read_table


def save(folder, hidden=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(folder / "runs.xlsx")
    return folder / "runs.xlsx"


def test_a_sheet_as_people_keep_it(tmp_path):
    rows = [
        [],
        [None, "Press trials"],
        [None, "made", "ribs ", "gap", "peak\nload"],
        [None, None, "-", "mm", "kN"],
        [None, datetime.date(2024, 1, 31), 3, 1.234, "2,5"],
        [],
        [None, datetime.datetime(2024, 2, 1, 9, 30), 4, 1e-19, "#N/A"],
    ]
    frame = read_table(save(tmp_path, about=[["Read me"]], runs=rows, lists=[[1]], hidden=["lists"]))
    assert list(frame.index) == [5, 7]
    assert frame[["ribs", "gap"]].to_dict("list") == {"ribs": [3, 4], "gap": [1.234, 1e-19]}
    assert frame["ribs"].dtype == np.int64
    np.testing.assert_array_equal(frame["peak load"], [2.5, np.nan])
    assert choose_inputs(frame, ["peak load"]).skipped == {"made": "dates or times"}


def test_a_stray_text_is_named_by_its_row(tmp_path):
    frame = read_table(save(tmp_path, runs=[["x", "y"], ["0,5", 1.234], [2, "broke"]]))
    with pytest.raises(InputError, match="Line 3, column 'y': 'broke'"):
        numbers(frame, "y")
    assert list(numbers(frame.head(1), "y")) == [1.234]


def test_several_sheets_are_refused(tmp_path):
    with pytest.raises(InputError, match="Several sheets hold data: 'May', 'June'"):
        read_table(save(tmp_path, May=[["x"], [1]], June=[["x"], [2]]))


def test_an_empty_or_damaged_workbook(tmp_path):
    path = save(tmp_path)
    with pytest.raises(InputError, match="empty"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be opened"):
        read_table(path)
