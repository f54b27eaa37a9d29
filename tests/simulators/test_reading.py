import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sondage.simulators import dakota
from sondage.simulators.reading import STDOUT, parse_number, read_outputs
from sondage.simulators.settings import SimulatorSettings
from sondage.simulators.templates import fill
from tests.simulators.helpers import Y


def read(folder, printed, outputs=Y, **more):
    (folder / STDOUT).write_bytes(printed)
    rules = SimulatorSettings(command=["solve"], outputs=outputs, **more).model_dump()
    return read_outputs(folder, rules | {"max_bytes": 1000})


@pytest.mark.parametrize(
    ("text", "value"),
    [("1.5D+03", 1500), ("-.25d-1", -0.025), ("1.D2", 100), ("1.5-120", 1.5e-120), ("1e-120", 1e-120)],
)
def test_numbers_as_fortran_prints_them(text, value):
    assert parse_number(text) == value


@settings(deadline=None)
@given(st.floats(allow_nan=False))
def test_a_filled_value_reads_back_exactly(value):
    assert parse_number(fill("{{ x }}", {"x": value})) == value


@pytest.mark.parametrize(("match", "value"), [("first", 9), ("last", 2)])
def test_an_iterating_solver_is_read_only_as_the_user_says(tmp_path, match, value):
    printed = b"y = 9\ny = 3\ny = 2\n"
    unsure = read(tmp_path, printed)
    assert unsure.status == "failed"
    assert "3 matches differ, from 9 to 2" in unsure.reason
    assert read(tmp_path, printed, {"y": Y["y"] | {"match": match}}).outputs == {"y": value}


def test_equal_matches_windows_lines_and_stray_bytes_do_no_harm(tmp_path):
    outputs = {"y": {"pattern": r"^y = (\S+)$"}}
    assert read(tmp_path, b"5 \xb5m\r\ny = 2\r\ny = 2.0\r\n", outputs).outputs == {"y": 2}


@pytest.mark.parametrize(
    ("printed", "reason"),
    [
        (b"y = NaN\ny = nan", "y is nan"),
        (b"y = -Infinity", "y is -inf"),
        (b"y = ******", "'******' is not a number"),
        (b"singular matrix", "nothing in standard output matches 'y = (\\S+)'.\nsingular matrix"),
        (b"y = 1\n" * 200, "over the limit of 1,000 bytes"),
    ],
)
def test_an_unreadable_output_is_a_failure_with_its_reason(tmp_path, printed, reason):
    outcome = read(tmp_path, printed)
    assert (outcome.status, outcome.outputs) == ("failed", {})
    assert reason in outcome.reason


def test_json_keys_and_one_output_of_several_missing(tmp_path):
    (tmp_path / "out.json").write_text('{"a.b": 1, "modes": [{"hz": 5.5}, {"hz": "7D0"}], "none": null}')
    keys = {"flat": "a.b", "first": "modes.0.hz", "last": "modes.-1.hz", "gap": "mass", "null": "none"}
    outcome = read(tmp_path, b"", {name: {"key": key, "file": "out.json"} for name, key in keys.items()})
    assert (outcome.status, outcome.outputs) == ("done", {"flat": 1, "first": 5.5, "last": 7})
    assert "gap: out.json has no key 'mass'. In place of 'mass' it has: a.b, modes, none." in outcome.reason
    assert "is not JSON" in read(tmp_path, b"oops", {"y": {"key": "y"}}).reason


def test_a_required_line_decides_success(tmp_path):
    assert read(tmp_path, b"y = 1\nconverged", converged="^converged").outputs == {"y": 1}
    outcome = read(tmp_path, b"y = 1\nnot converged", converged="^converged")
    assert (outcome.status, outcome.outputs) == ("failed", {})
    assert outcome.reason.startswith("No proof of convergence")
    assert "did not write sta" in read(tmp_path, b"y = 1", converged={"pattern": "ok", "file": "sta"}).reason


@pytest.mark.parametrize(
    "text", ["1.5\n2D0\n", "1.5 f1\n2 f2\n", "2 b\n1.5 a\n", "1.5 a\n2\n[ 3 4 ]\n", "1.5 inflow 2"]
)
def test_dakota_results_by_order_or_label(tmp_path, text):
    (tmp_path / dakota.RESULTS).write_text(text)
    assert read(tmp_path, b"", {"a": {}, "b": {}}, protocol="dakota").outputs == {"a": 1.5, "b": 2}


@pytest.mark.parametrize(("text", "reason"), [("FAIL\n1 2", "reported a failure"), ("1", "has 1 values")])
def test_dakota_failures(tmp_path, text, reason):
    (tmp_path / dakota.RESULTS).write_text(text)
    outcome = read(tmp_path, b"", {"a": {}, "b": {}}, protocol="dakota")
    assert outcome.status == "failed"
    assert reason in outcome.reason


def test_dakota_parameters_follow_the_standard_format():
    text = dakota.parameters(60, {"x1": -2.0, "n": 3, "alloy": "steel"}, ["obj_fn"])
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        "3 variables",
        "-2.0000000000000000e+00 x1",
        "3 n",
        "steel alloy",
        "1 functions",
        "1 ASV_1:obj_fn",
        "1 derivative_variables",
        "1 DVV_1:x1",
        "0 analysis_components",
        "60 eval_id",
    ]
