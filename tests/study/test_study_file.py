import re
import shutil

import pytest

import sondage as sd
from sondage.study.home import initialise
from tests.study.helpers import SIMULATOR, TOML, edit, on_disk, quick, statuses, wave, with_solver

A = 'a = { low = 0, high = 2, unit = "mm" }'


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("{ low = 1e-6, high = 1, log = true }", sd.Real(1e-6, 1, log=True)),
        ("{ low = 20, high = 80, step = 5 }", sd.Real(20, 80, step=5)),
        ("{ low = 2, high = 9, integer = true }", sd.Integer(2, 9)),
        ('["6061", "7075"]', sd.Choice("6061", "7075")),
        ("{ options = [1, 2] }", sd.Choice(1, 2)),
        ('{ distribution = "Gumbel", mean = 30, cov = 0.2 }', sd.Gumbel(30, cov=0.2)),
    ],
)
def test_the_file_defines_the_same_study_as_python(tmp_path, text, kind):
    study = sd.Study.open(on_disk(tmp_path, "\ufeffseed = 5\r\n" + TOML.replace(A, f"a = {text}")))
    assert study.ask(3) == quick({"a": kind, "b": (0, 1)}, seed=5).ask(3)


@pytest.mark.parametrize("text", ['"uniform", low = 3, high = 4', '"beta", a = 2, b = 5, loc = 3'])
def test_other_laws_are_named_as_in_scipy(tmp_path, text):
    study = sd.Study.open(on_disk(tmp_path, TOML.replace(A, f"a = {{ distribution = {text} }}")))
    assert all(3 <= run.inputs["a"] <= 4 for run in study.ask(5))


def test_every_line_of_the_starter_file_works(tmp_path):
    path = initialise(tmp_path)
    text = re.sub(r"^# (?=\w+ = |\[)(?!candidates)", "", path.read_text(), flags=re.MULTILINE)
    path.write_text(text)
    (tmp_path / "deck.inp").touch()
    (tmp_path / "mesh").mkdir()
    study = sd.Study.open(tmp_path)
    assert len(study.ask()[0].inputs) == 6
    assert study.core.home.simulators["fine"].settings.queue.kind == "slurm"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[inputs]", "[input]", "Did you mean 'inputs'"),
        ("high = 2", "hihg = 2", "Input 'a'.*Did you mean 'high'"),
        ("high = 2, ", "", "high is missing"),
        ("high = 2", "high = -2", "Swap them"),
        ("high = 2", 'high = "2 mm"', "'2 mm'"),
        (A, "a = [0, 2]", "range or two options"),
        (A, "a = 5", "describes no input"),
        (A, "a = { mean = 5, std = 1 }", "distribution is missing"),
        (A, 'a = { distribution = "nromal", mean = 5, std = 1 }', "Did you mean 'normal'"),
        (A, 'a = { distribution = "normal", mean = 5, sd = 1 }', "Did you mean 'std'"),
        ('output = "y"', 'outptu = "y"', "Did you mean 'output'"),
        ('output = "y"', 'output = "z"', r"Unknown output 'z'.*\[simulator.outputs\]"),
        ('output = "y"', 'output = "y"\nseed = 3', r"seed is inside \[goal\]"),
        ("kernel", "kernal", "Did you mean 'kernel'"),
        ("templates", "template", r"\[simulator\].*Did you mean 'templates'"),
        ("pattern", "patern", r"\[simulator.outputs.y\].*Did you mean 'pattern'"),
        ("(\\S+)", "\\S+", "exactly one group"),
        ("templates", 'timeout = "1h"\ntemplates', "simulator.timeout has '1h'"),
        ("'y = (\\S+)'", '"y = (\\S+)"', r"(?s)line \d+.*single quotes"),
        ("[inputs]", 'candidates = "none.csv"\n[inputs]', "Cannot read .*none.csv"),
        ("[inputs]", 'rules = ["a * b < 1"]\n[inputs]', "not a linear"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_journal(tmp_path, old, new, message):
    edit(on_disk(tmp_path, TOML + SIMULATOR) / "study.toml", old, new)
    with pytest.raises(sd.InputError, match=message) as error:
        sd.Study.open(tmp_path)
    assert "study.toml" in str(error.value)
    assert not (tmp_path / "journal.jsonl").exists()


def test_new_bounds_and_a_new_goal_keep_the_runs_even_in_a_study_that_is_open(tmp_path):
    study = sd.Study.open(on_disk(tmp_path))
    study.run(lambda a, b: {"y": wave(a, b), "z": a * b}, 8, progress=False)
    edit(tmp_path / "study.toml", "low = 0, high = 2", "low = 1.8, high = 3")
    edit(tmp_path / "study.toml", '"y"', '"z"')
    sd.Study.open(tmp_path)
    assert all(1.8 <= run.inputs["a"] <= 3 for run in study.ask(3))
    assert (study.model().output, study.model().rows) == ("z", 8)


def test_a_grown_table_of_candidates_is_noticed(tmp_path):
    on_disk(tmp_path, 'candidates = "rows.csv"\n' + TOML)
    (tmp_path / "rows.csv").write_text("a,b\n1,0.5\n")
    assert len(sd.Study.open(tmp_path).ask(5)) == 1
    (tmp_path / "rows.csv").write_text("a,b\n1,0.5\n2,0.25\n")
    assert [run.inputs for run in sd.Study.open(tmp_path).ask(5)] == [{"a": 2, "b": 0.25}]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (A + "\nc = { low = 0, high = 1 }", "no value for 'c'"),
        ("", "depend on 'a'"),
        ("a = { low = 1, high = 2, log = true }", "'a' is 0.0 in run 1"),
        ('a = ["p", "q"]', "'a' is 0.0 in run 1"),
    ],
)
def test_an_edit_that_cannot_keep_the_runs_is_refused_and_can_be_undone(tmp_path, new, message):
    sd.Study.open(on_disk(tmp_path)).add([{"a": 0, "b": 1, "y": 2}])
    on_disk(tmp_path, TOML.replace(A, new))
    with pytest.raises(sd.InputError, match=f"cannot keep.*{message}"):
        sd.Study.open(tmp_path)
    assert statuses(sd.Study.open(on_disk(tmp_path))) == ["done"]


@pytest.fixture(scope="module")
def after_one_run(tmp_path_factory):
    folder = with_solver(tmp_path_factory.mktemp("study"))
    sd.Study.open(folder).run(budget=1, progress=False)
    return folder


@pytest.mark.parametrize(("decision", "status"), [("keep", "done"), ("drop", "dropped")])
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("solver.py", "a + b", "a - b", "template solver.py changed"),
        ("study.toml", '"-S"', '"-S", "-B"', "command changed"),
        ("study.toml", '"mm"', '"m"', "unit of a went from mm to m"),
    ],
)
def test_a_change_waits_for_keep_or_drop(tmp_path, after_one_run, file, old, new, message, decision, status):
    folder = shutil.copytree(after_one_run, tmp_path / "study")
    edit(folder / file, old, new)
    study = sd.Study.open(folder)
    for call in (study.ask, lambda: study.run(budget=2), lambda: study.add([{"a": 0, "b": 1, "y": 2}])):
        with pytest.raises(sd.InputError, match=message):
            call()
    assert message in str(study.status())
    study.old_runs(decision)
    study.ask()
    assert statuses(study) == [status, "pending"]


def test_a_file_that_had_long_been_the_same_is_seen_to_change(tmp_path, after_one_run, monkeypatch):
    monkeypatch.setattr("sondage.simulators.command._SETTLED_SECONDS", -1)
    study = sd.Study.open(folder := shutil.copytree(after_one_run, tmp_path / "study"))
    study.ask()
    edit(folder / "solver.py", "a + b", "a - b")
    with pytest.raises(sd.InputError, match=r"solver\.py changed"):
        study.ask()


def test_a_time_out_changes_freely_and_nothing_is_dropped_without_a_change(tmp_path, after_one_run):
    folder = shutil.copytree(after_one_run, tmp_path / "study")
    edit(folder / "study.toml", "templates", "timeout = 5\ntemplates")
    study = sd.Study.open(folder)
    with pytest.raises(sd.InputError, match="no run was dropped"):
        study.old_runs("drop")
    study.ask()
    assert statuses(study) == ["done", "pending"]


def test_python_does_not_overrule_a_study_file(tmp_path):
    with pytest.raises(sd.InputError, match=r"Use Study\.open"):
        quick(path=on_disk(tmp_path))
