import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sondage import limits
from sondage.errors import InputError
from sondage.tables import choose_inputs, numbers, read_table

DATA = Path(__file__).parents[3] / "shared" / "data"
CLEAN = "gap,load,alloy\n0.5,1200,mild steel\n-1.25,30,brass\n"
COLUMNS = {"gap": [0.5, -1.25], "load": [1200, 30], "alloy": ["mild steel", "brass"]}
HEADER, *RUNS = CLEAN.splitlines(keepends=True)
BODY = "".join(RUNS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": '  gap  load alloy\n  0.5  1200 "mild steel"\n-1.25\t  30 brass \n',
    "spaces and decimal commas": 'gap load alloy\n0,5 1200 "mild steel"\n-1,25 30 brass\n',
    "decimal commas": GERMAN,
    "quoted decimal commas": HEADER + '"0,5",1200,mild steel\n"-1,25",30,brass\n',
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "separator line": "sep=;\n" + GERMAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Press trials, March 2024\n\n" + CLEAN,
    "padded details": "Trials,,\nRows,2,\nOperator,Ann,\n,,\n" + CLEAN,
    "comments": "# rig 2\n" + HEADER + "# warm\n#9,9,brass\n" + BODY + "# end, of, file\n",
    "commented header": "# rig 2\n# " + CLEAN,
    "units": HEADER + "mm,kN,\n" + BODY,
    "units in brackets": HEADER + "[thou],[kip],[-]\n" + BODY,
    "no units": HEADER + "-,-,\n" + BODY,
    "groups": "Settings,,Material\n" + CLEAN,
    "empty rows": "\n" + HEADER + RUNS[0] + "  \n,,\n" + RUNS[1] + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on runs": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on the header": HEADER.replace("\n", ",\n") + BODY,
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "joined files": HEADER + RUNS[0] + HEADER + RUNS[1],
    "ruled": HEADER + "-----,-----,-----\n" + BODY,
    "Markdown": "| gap | load | alloy |\n|---|---|---|\n"
    + "".join(f"|{run.strip()}|\n" for run in RUNS).replace(",", "|"),
    "Fortran": CLEAN.replace("0.5", "5.0D-01"),
    "Unicode minus": CLEAN.replace("-", "−"),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "code fence": "```csv\n" + CLEAN + "```\n",
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_variant_gives_the_clean_table(read, text):
    frame = read(text)
    assert frame.to_dict("list") == COLUMNS
    assert list(frame.dtypes[:2]) == [np.float64, np.int64]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert read("T °C;d µm\n20;1,5\n", encoding).to_dict("list") == {"T °C": [20], "d µm": [1.5]}


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1 2.5\n3 4.5\n", {"x1": [1, 3], "x2": [2.5, 4.5]}),
        ("1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("# a b\n1 2\n", {"a": [1], "b": [2]}),
        ("# made on Monday\n1 2\n", {"x1": [1], "x2": [2]}),
        ("peak load\n1,5\n2,5\n", {"peak load": [1.5, 2.5]}),
        ("angle,400,500\n1,2,3\n4,5,6\n", {"angle": [1, 4], "400": [2, 5], "500": [3, 6]}),
        ("id,y\n#1,2\n#2,3\n", {"id": ["#1", "#2"], "y": [2, 3]}),
        ("#,y\n1,2\n", {"#": [1], "y": [2]}),
        ("% Cr,y\n1,2\n", {"% Cr": [1], "y": [2]}),
        ("bar,y\n#4,2\nM10,3\n", {"bar": ["#4", "M10"], "y": [2, 3]}),
        (",y\n0,2\n1,3\n", {"unnamed 1": [0, 1], "y": [2, 3]}),
        ("m,s\n1,2\n", {"m": [1], "s": [2]}),
        ("Trials\nm,s\n1,2\n", {"m": [1], "s": [2]}),
        ("F, N;L, mm\n1,5;2,5\n", {"F, N": [1.5], "L, mm": [2.5]}),
        ("a,b\n1,run 2 of 3\n2,run 3 of 3\n", {"a": [1, 2], "b": ["run 2 of 3", "run 3 of 3"]}),
        ("a,b\nTrue,None\nFalse,NA\n", {"a": ["True", "False"], "b": ["None", "NA"]}),
        ("a,b\n+,1\n-,2\n", {"a": ["+", "-"], "b": [1, 2]}),
        ("a,b\n1,None\n2,None\n", {"a": [1, 2], "b": ["None", "None"]}),
        ("a\tb\n1.234\t2\n", {"a": [1.234], "b": [2]}),
        ("a;b\n1,234;0,5\n", {"a": [1.234], "b": [0.5]}),
        ("grade,y\nlow,1\naverage,2\n", {"grade": ["low", "average"], "y": [1, 2]}),
        ("Name: rig\nRate: 100\nt\ty\n1\t2\n", {"t": [1], "y": [2]}),
        ("Results of 3 runs\n\nt y\n1 2\n", {"t": [1], "y": [2]}),
        ("alloy,y\nTi64,2\n6061,1\n", {"alloy": ["Ti64", "6061"], "y": [2, 1]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_unusual_tables(read, text, columns):
    assert read(text).to_dict("list") == columns


@pytest.mark.parametrize("blank", ["", "N/A", "#N/A", "NA", "-", "nan", "None", "#DIV/0!", " n/a "])
def test_blanks_among_numbers(read, blank):
    np.testing.assert_array_equal(read(f"y,x\n{blank},1\n2.5,2\n")["y"], [np.nan, 2.5])


def test_a_first_run_with_no_result_is_not_taken_for_units(read):
    assert list(read("heat,feed,y\nH,L,\nL,L,3\n")["heat"]) == ["H", "L"]


def test_the_index_is_the_line_in_the_file(read):
    frame = read('Title\n\nx,note\n1,"two\nlines"\n\n# pause\n2,b\n')
    assert (frame.index.name, list(frame.index)) == ("line", [4, 8])
    assert frame["note"][4] == "two\nlines"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n7;2\n1,234;3\n", r"Line 3: '1,234' could be 1234 or 1\.234.*decimal="),
        ("a;b\n1.234;3\n", r"Line 2: '1\.234'"),
        ('a,b\n"1,234",3\n', "Line 2: '1,234'"),
        ('a,b\n1.234,"1,2"\n', r"Line 2: '1\.234'"),
        ("a;b\n0.5;0,5\n1,234;3\n", "Line 3: '1,234'"),
        ("a,b,a\n1,2,3\n", "Line 1 has 2 columns called 'a'"),
        ("a,b\n1,2\n1,5,2\n3,4\n", r"Line 3 \('1,5,2'\) does not have the 2 cells of the header on line 1"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "Line 1"),
        ("a,b,note\n1,2,\n1,5,2,\n", "Line 3"),
        ("a b c\n1 2 3\n1 3\n", "Line 3.*Write NA"),
        ("peak load gap\n1 2\n3 4\n", "Line 2.*quotes around a name"),
        ('a,note\n1,"open\n2,b\n', "Line 2.*quote that is not closed"),
        ("a,b\nwidth,height\n1,2\n", "Line 1.*line 2.*could each be the header"),
        ("1,steel,2\n3,brass,4\n", "Line 1.*Put a header"),
        ("id,x,y\n1,1,2\n2,3,4\nTotal,4,6\n", r"Line 4 \('Total'\)"),
        (",0,1,2\n0,0.5,0.25,0.75\n", "Line 1.*a run or the numbers of the columns"),
        (" \n", "empty"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, message):
    with pytest.raises(InputError, match=f"runs.csv: .*{message}"):
        read(text)


def test_a_given_decimal_mark_settles_it(read):
    assert [read("a;b\n1,234;1\n", decimal=mark)["a"][2] for mark in ",."] == [1.234, 1234]
    with pytest.raises(InputError, match="not ';'"):
        read(CLEAN, decimal=";")


def test_what_comes_after_the_first_rows_counts(read):
    frame = read("a;b;c\n" + "1,234;2;3\n" * 1000 + "0,5;1D3;oops\n")
    assert frame.iloc[[0, -1], :2].to_numpy().tolist() == [[1.234, 2], [0.5, 1000]]
    with pytest.raises(InputError, match="Line 1002, column 'c': 'oops'"):
        numbers(frame, "c")


@pytest.mark.parametrize("spelling", [{}, {",": ";", ".": ","}, {",": " ", "e": "D"}])
def test_numbers_are_read_exactly(read, spelling):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 3)) * 10.0 ** rng.integers(-300, 300, (400, 3))
    text = "".join(",".join(map(repr, row)) + "\n" for row in values.tolist())
    np.testing.assert_array_equal(read(text.translate(str.maketrans(spelling))), values)


CELLS = st.sampled_from(
    ["1", "-2.5", ".5", "1,5", "", " ", " 3", "a", "b c", "c ", "#", "NA", "---", "é", "'=1", '"4"']
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=3), max_size=2),
    st.sampled_from(",; \t"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 2),
)
def test_a_file_that_is_taken_whole_reads_as_it_does_row_by_row(tmp_path_factory, rows, separator, end, endings):
    def outcome(text):
        path = tmp_path_factory.getbasetemp() / "whole.csv"
        path.write_bytes(text.encode())
        try:
            frame = read_table(path)
        except InputError as error:
            return str(error)
        return repr([frame.to_dict(), frame.dtypes, frame.attrs])

    text = end.join(separator.join(row) for row in [["a", "y"], *[["7", "8"]] * 4, *rows])
    assert outcome(text + end * endings) == outcome(text + end + "# A comment has each row looked at.")


def test_limits(read, tmp_path):
    with pytest.raises(InputError, match="columns; the limit is 2,000"):
        read("1," * limits.MAX_TABLE_COLUMNS + "1\n")
    with pytest.raises(InputError, match="rows; the limit is 2,000,000"):
        read("1\n" * (limits.MAX_TABLE_ROWS + 1000))
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 500 MiB"):
        read_table(tmp_path / "huge.csv")


def test_a_path_that_is_no_table(tmp_path):
    (tmp_path / "picture.csv").write_bytes(np.random.default_rng(0).bytes(2000))
    for path in tmp_path / "absent.csv", tmp_path / "picture.csv", tmp_path:
        with pytest.raises(InputError, match=path.name):
            read_table(path)


def test_pandas_is_not_imported_until_needed():
    subprocess.run([sys.executable, "-c", "import sys, sondage.tables; assert 'pandas' not in sys.modules"], check=True)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")
@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("yacht_hydrodynamics.data", (308, 7), -2.3),
        ("airfoil_self_noise.dat", (1503, 6), 800),
        ("ENB2012_data.csv", (768, 10), 0.98),
        ("Folds5x2_pp.csv", (9568, 5), 8.34),
        ("Crossed_barrel_dataset.csv", (1800, 5), 6),
        ("Perovskite_dataset.csv", (139, 4), 0),
        ("matter_power/train_input_fidelity_0.txt", (50, 5), 0.2892),
    ],
)
def test_real_tables(name, shape, first):
    frame = read_table(DATA / name)
    assert (frame.shape, frame.iloc[0, 0]) == (shape, first)
    assert choose_inputs(frame, [frame.columns[-1]]).inputs == list(frame.columns[:-1])


@pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")
def test_tables_without_a_header_agree_with_numpy():
    for path in (DATA / "matter_power").glob("*.txt"):
        np.testing.assert_array_equal(read_table(path), np.loadtxt(path, ndmin=2))
