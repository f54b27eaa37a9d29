import re
import shutil
import subprocess
import sys

import pytest
from pydantic import ValidationError

from sondage.errors import InputError
from sondage.simulators.command import CommandSimulator
from sondage.simulators.settings import SimulatorSettings
from tests.simulators.helpers import PYTHON, Y, simulator


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timeuot": 3}, "timeuot"),
        ({"timeout": 0}, "greater than 0"),
        ({"command": "solve deck"}, "['solve', 'deck']"),
        ({"command": []}, "at least 1"),
        ({"outputs": {"y": {"pattern": "y = ("}}}, "not a regular expression"),
        ({"outputs": {"y": {"pattern": r"y = \S+"}}}, "exactly one group"),
        ({"outputs": {"y": {"pattern": "(y)", "key": "y"}}}, "not both"),
        ({"outputs": {"y": {"key": "y", "match": "last"}}}, "match needs a pattern"),
        ({"outputs": {"y": {"key": "y", "file": "../shared.json"}}}, "in the run's folder"),
        ({"outputs": {"y": {}}}, "'y' needs a pattern or a key"),
        ({"converged": "["}, "not a regular expression"),
        ({"queue": {"submit": ["qsub"]}}, "submit, status and cancel"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        SimulatorSettings(**{"command": ["solve"], "outputs": Y} | settings)


@pytest.mark.parametrize(
    ("settings", "inputs", "message"),
    [
        ({}, ["x", "load"], "No template or command word has {{load}}"),
        ({"templates": ["deck"]}, ["x", "load"], "In deck: Unknown input 'laod'. Did you mean 'load'?"),
        ({}, ["width"], "In the command: Unknown input 'x'"),
        ({"templates": ["absent"]}, ["x"], "template 'absent' is not a file"),
        ({"files": ["absent"]}, ["x"], "'absent', listed in files, is not in"),
        ({"files": ["."]}, ["x"], "holds the runs"),
        ({"command": ["no-such-solver", "{{x}}"]}, ["x"], "'no-such-solver' was not found"),
        ({"command": ["./solver.py", "{{x}}"]}, ["x"], "not executable"),
        ({"command": [*PYTHON, "{{x}}", ">", "out"]}, ["x"], "no shell is used"),
        ({"templates": ["deck"], "outputs": {"y": {"key": "y", "file": "deck"}}}, ["x"], "is a template"),
    ],
)
def test_check_refuses_what_would_spoil_every_run(tmp_path, settings, inputs, message):
    (tmp_path / "deck").write_text("{{ laod }}")
    with pytest.raises(InputError, match=re.escape(message)):
        simulator(tmp_path, "", **settings).check(inputs)


def test_check_accepts_odd_names_other_braces_and_programs_that_are_not_here_yet(tmp_path):
    (tmp_path / "deck").write_text("{{load (kN)}} int a[1][2] = {{1, 2}};")
    simulator(tmp_path, "", templates=["deck"]).check(["x", "load (kN)"])
    simulator(tmp_path, "", command=[[*PYTHON, "solver.py"], ["./built", "{{x}}"]]).check(["x"])
    simulator(tmp_path, "", command=["on-the-nodes", "{{x}}"]).check(["x"], programs=False)
    simulator(tmp_path, "", command=["on-the-nodes", "{{x}}"], queue={"kind": "slurm"}).check(["x"])


def test_the_fingerprint_names_what_changed_and_ignores_what_cannot_change_results(tmp_path):
    study = tmp_path / "study"
    (study / "mesh").mkdir(parents=True)
    for name in ("deck", "mesh/part", "../post.py"):
        (study / name).write_text("old")
    command = [[*PYTHON, "solver.py"], [*PYTHON, "../post.py"]]
    case = {"command": command, "templates": ["deck"], "files": ["mesh"]}
    before = simulator(study, "", **case).fingerprint()

    def changed(source="", **settings):
        after = simulator(study, source, **case | settings).fingerprint()
        return {part for part in before | after if before.get(part) != after.get(part)}

    assert changed(timeout=5, queue={"kind": "slurm"}, outputs={"z": {"key": "z"}}, converged="ok") == set()
    assert changed(source="print()") == {"file solver.py"}
    assert changed(command=[*command, ["tidy"]]) == {"command"}
    moved = shutil.copytree(study, tmp_path / "moved")
    assert CommandSimulator(SimulatorSettings(**case, outputs=Y), moved).fingerprint() == before
    for name in ("deck", "mesh/part", "../post.py"):
        (study / name).write_text("new")
    assert changed() == {"template deck", "file mesh/part", "file ../post.py"}


def test_a_runs_process_imports_nothing_heavy():
    source = "import sys, sondage.simulators.supervisor; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert not {"numpy", "pandas", "pydantic"}.intersection(modules)
