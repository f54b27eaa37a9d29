import math
from pathlib import Path

import pandas as pd
import pytest

import sondage as sd
from sondage.tables import read_table
from tests.study.helpers import quick, statuses

YACHT = Path(__file__).parents[3] / "shared" / "data" / "yacht_hydrodynamics.data"
ROWS = [{"a": 0.5, "b": 0.1, "y": 1.0}, {"a": 0.5, "b": 0.1, "y": 1.0}, {"a": 1 / 3, "b": 0.2, "y": 2.0}]


def test_a_grown_table_adds_only_its_new_rows_and_replicates_stay_apart():
    study = quick()
    assert study.add(ROWS).added == [1, 2, 3]
    resaved = [{name: float(f"{value:.15g}") for name, value in row.items()} for row in reversed(ROWS)]
    assert study.add(resaved).added == []
    assert study.add([*ROWS, ROWS[0], ROWS[2] | {"y": 2.1}]).added == [4, 5]
    assert study.add(study.runs).added == []


def test_importing_again_does_not_undo_a_correction_or_a_withdrawal():
    study = quick()
    study.add(ROWS)
    study.withdraw(1)
    study.tell(3, 2.5, inputs={"a": 0.3}, correct=True)
    before = study.runs
    assert sorted(study.add(ROWS).unchanged) == [1, 2, 3]
    assert study.runs.equals(before)


def test_a_blank_result_stays_in_the_history_and_is_filled_in_later():
    study = quick(outputs=["mass"])
    [asked] = study.ask()
    study.add([ROWS[0], ROWS[2] | {"y": math.nan}])
    assert statuses(study) == ["pending", "done", "blank"]
    tally = study.add([ROWS[0] | {"mass": 7}, ROWS[2], asked.inputs | {"y": 4.0}])
    assert (tally.added, tally.updated) == ([], [2, 3, 1])
    assert (study.runs.y.tolist(), study[2].outputs["mass"]) == ([4, 1, 2], 7)


def test_a_key_tells_an_edited_row_from_a_new_one():
    study, table = quick(), pd.DataFrame(ROWS).assign(Specimen=["p", "q", "r"])
    study.add(table, key="specimen")
    table.loc[2, ["a", "y"]] = 0.4, 2.2
    table.loc[3] = [0.5, 0.1, 1.0, "s"]
    with pytest.raises(sd.InputError, match=r"Row 2: Run 3 already has a = .*y = 2\.0, not 2\.2"):
        study.add(table, key="specimen")
    assert len(study.runs) == 3
    tally = study.add(table, key="specimen", correct=True)
    assert (tally.updated, tally.added, study[3].inputs["a"]) == ([3], [4], 0.4)
    with pytest.raises(sd.InputError, match="'p' is in row 0 and in row 1"):
        study.add(table.assign(Specimen="p"), key="specimen")


def test_an_export_carries_results_and_failures_to_a_new_study():
    old, new = quick(), quick()
    old.ask(4)
    old.tell(1, 1.0)
    old.tell(2, 2.0)
    old.withdraw(2)
    old.fail(3, "no mesh")
    old.cancel(4)
    assert new.add(old.runs).set_aside == 2
    assert (statuses(new), new[2].reason) == (["done", "failed"], "no mesh")


def test_a_run_sheet_counts_edits_and_leaves_blanks_pending(tmp_path):
    study, sheet = quick(), tmp_path / "sheet.csv"
    asked = study.ask(4)
    sheet.write_text("ID;A;b;Y;notes\n1;0,65;;1,5;set lower\n2;;0,25;;\n3;;;crashed;\n4;;;;\n")
    for updated in ([1, 3], []):
        tally = study.tell_table(sheet)
        assert (tally.updated, tally.blank, tally.ignored_columns) == (updated, [2, 4], ["notes"])
    assert statuses(study) == ["done", "pending", "failed", "pending"]
    assert study[1].inputs == {"a": 0.65, "b": asked[0].inputs["b"]}
    assert study[2].inputs["b"] == 0.25


@pytest.mark.parametrize(
    ("method", "text", "message"),
    [
        ("tell_table", "id,y\n1,1.5\n7,2.5\n", "Line 3: There is no run 7"),
        ("tell_table", "id,y\n1,1.5\n1,2.5\n", "in line 2 and in line 3"),
        ("tell_table", "id,y\n1,1.5\n,2.5\n", "Line 3 has no id"),
        ("tell_table", "id,y\n1,1.5\n2,about 2\n", "Line 3, column 'y': 'about 2'"),
        ("tell_table", "a,b,y\n1,1,1.5\n", "no run sheet"),
        ("add", "a,y\n1,1.5\n", "no column 'b'"),
        ("add", "a,b,z\n1,1,1.5\n", "no column 'y'"),
        ("add", "a,b,y\n1,1,1.5\n1,,2.5\n", "'b' is blank in line 3"),
    ],
)
def test_a_bad_table_is_refused_whole(tmp_path, method, text, message):
    study = quick()
    study.ask(2)
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(sd.InputError, match=message):
        getattr(study, method)(tmp_path / "table.csv")
    assert statuses(study) == ["pending"] * 2


def test_a_table_with_no_rows_yet_adds_nothing(tmp_path):
    (tmp_path / "table.csv").write_text("id,a,b,y\n")
    study = quick()
    assert study.add(tmp_path / "table.csv").added == study.tell_table(tmp_path / "table.csv").updated == []


@pytest.mark.skipif(not YACHT.exists(), reason="needs the shared data")
def test_a_study_picks_among_real_tank_tests():
    table = read_table(YACHT)
    results = {tuple(row[:6]): row[6] for row in table.to_numpy().tolist()}
    study = quick(None, sd.Learn(table.columns[-1]), candidates=table)
    study.run(lambda **x: results[tuple(x.values())], 18, progress=False)
    assert statuses(study) == ["done"] * 18
    assert len(study.add(table).added) == 308 - 18
