import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from sondage import limits
from sondage.simulators.command import CommandSimulator
from sondage.simulators.settings import SimulatorSettings
from tests.simulators.helpers import PYTHON, Y, is_gone, run, simulator, starts, until

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and #! lines")
IN_FILE = {"y": Y["y"] | {"file": "case/out.txt"}}


def test_the_case_is_laid_out_and_its_commands_run_in_turn(tmp_path):
    (tmp_path / "case/empty").mkdir(parents=True)
    (tmp_path / "case/factor").write_text("4")
    (tmp_path / "case/deck").write_bytes(b"\xb5 {{x}}\r\n{{{ n }}} {{1, 2}} {{alloy}}")
    (tmp_path / "random.py").write_text("raise SystemExit('not the standard library')")
    (tmp_path / "post.py").write_text("print('y =', open('middle').read())")
    source = """
        import sys
        assert sys.argv[1] == "--alloy=a b; $c"
        x = float(open("case/deck", "rb").read().split()[1])
        open("middle", "w").write(repr(x * float(open("case/factor").read())))
    """
    command = [[*PYTHON, "solver.py", "--alloy={{alloy}}"], [*PYTHON, "post.py"]]
    case = simulator(tmp_path, source, command=command, templates=["case/deck"], files=["case", "random.py"])
    outcome = run(case, {"x": 0.1 + 0.2, "n": 3, "alloy": "a b; $c"})
    assert (outcome.status, outcome.outputs) == ("done", {"y": 4 * (0.1 + 0.2)})
    assert outcome.seconds > 0
    folder = tmp_path / "runs/0007"
    assert (folder / "case/deck").read_bytes() == b"\xb5 0.30000000000000004\r\n{3} {{1, 2}} a b; $c"
    assert (folder / "case/empty").is_dir()


def test_a_script_beside_the_study_is_found(tmp_path):
    (tmp_path / "shared.py").write_text("print('y = 5')")
    assert run(simulator(tmp_path / "study", "", command=[*PYTHON, "../shared.py"])).outputs == {"y": 5}


@pytest.mark.parametrize(
    ("source", "status", "reason"),
    [
        ("print('y = 1'); raise SystemExit('mesh tangled')", "failed", "exited with code 1.\nmesh tangled"),
        pytest.param("import os; os.abort()", "failed", "ended by SIGABRT", marks=posix),
        pytest.param("import os; os.kill(os.getpid(), 9)", "fault", "ended by SIGKILL", marks=posix),
        ("raise SystemExit(127)", "fault", "exited with code 127"),
        ("raise OSError(28, 'No space left on device')", "fault", "No space left on device"),
        ("print('All licences in use')", "fault", "All licences in use"),
    ],
)
def test_failures_are_told_from_faults(tmp_path, source, status, reason):
    outcome = run(simulator(tmp_path, source, retry_on="licences in use"))
    assert (outcome.status, outcome.outputs) == (status, {})
    assert reason in outcome.reason


def test_a_missing_program_or_case_file_is_a_fault(tmp_path):
    for settings in ({"command": ["no-such-solver"]}, {"files": ["no-such-file"]}):
        outcome = run(simulator(tmp_path, "", **settings))
        assert outcome.status == "fault"
        assert "no-such-" in outcome.reason


def test_a_failed_command_ends_the_chain(tmp_path):
    command = [[*PYTHON, "solver.py"], [*PYTHON, "-c", "open('second', 'w')"]]
    assert run(simulator(tmp_path, "raise SystemExit(3)", command=command)).status == "failed"
    assert not (tmp_path / "runs/0007/second").exists()


@posix
def test_the_time_out_ends_even_orphans_that_ignore_the_first_signal(tmp_path):
    script = "trap '' TERM; (sleep 60 & echo $! >>../../starts); echo $$ >>../../starts; echo y = 1; sleep 60"
    outcome = run(simulator(tmp_path, "", command=["sh", "-c", script], timeout=1.5))
    assert outcome.status == "failed"
    assert "time-out of 1.5 s" in outcome.reason
    until(lambda: all(map(is_gone, starts(tmp_path, 2))))


def test_endless_output_is_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SIMULATOR_OUTPUT_BYTES", 5000)
    outcome = run(simulator(tmp_path, "import time\nwhile True: print('y = 1 ' * 999); time.sleep(0.01)"))
    assert outcome.status == "failed"
    assert "limit of 5,000 bytes" in outcome.reason


def test_no_stale_output_from_an_earlier_attempt_or_from_the_case_files(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/out.txt").write_text("y = 99")
    writes = simulator(tmp_path, "open('case/out.txt', 'a').write('y = 1')", files=["case"], outputs=IN_FILE)
    assert run(writes).outputs == {"y": 1}
    outcome = run(simulator(tmp_path, "", files=["case"], outputs=IN_FILE))
    assert (outcome.status, outcome.reason) == ("failed", "y: the program did not write case/out.txt.")
    assert (tmp_path / "runs/0007.1/case/out.txt").read_text() == "y = 1"


def test_logs_are_read_again_with_a_mended_pattern_but_not_those_of_a_crash(tmp_path):
    source = "import sys; print('y: 4'); sys.exit(sys.argv[1] == '0')"
    before = run(simulator(tmp_path, source), run_id=1)
    run(simulator(tmp_path, source), {"x": 0}, run_id=2)
    mended = simulator(tmp_path, source, outputs={"y": {"pattern": r"y: (\S+)"}})
    after = mended.reread(1)
    assert before.status == "failed"
    assert (after.status, after.outputs, after.seconds) == ("done", {"y": 4}, before.seconds)
    assert mended.reread(2) is None
    assert mended.reread(3) is None


@posix
def test_a_dakota_driver_runs_unchanged(tmp_path):
    source = f"""#!{sys.executable}
import sys
x1, x2 = (float(line.split()[0]) for line in open(sys.argv[1]).readlines()[1:3])
print(100 * (x2 - x1**2) ** 2 + (1 - x1) ** 2, "response_fn_1", file=open(sys.argv[2], "w"))
"""
    case = simulator(tmp_path, source, command=["solver.py"], protocol="dakota", outputs={"f": {}})
    (tmp_path / "solver.py").chmod(0o755)
    case.check(["x1", "x2"])
    assert run(case, {"x1": -2.0, "x2": -2.0}).outputs == {"f": 3609}


@pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")
def test_the_buck_example_agrees_with_the_textbook(tmp_path):
    study = shutil.copytree(Path(__file__).parents[2] / "examples/buck", tmp_path / "buck")
    file = tomllib.loads((study / "study.toml").read_text())
    buck = CommandSimulator(SimulatorSettings(**file["simulator"]), study)
    buck.check(list(file["inputs"]))
    outputs = run(buck, {"inductance": 100e-6, "capacitance": 10e-6, "frequency": 1e5, "load": 6.5}).outputs
    current_swing = (12 - 5) * (5 / 12) / (100e-6 * 1e5)
    assert outputs["ripple"] == pytest.approx(current_swing / (8 * 1e5 * 10e-6), rel=0.02)
    # A second-order step response with a damping ratio of 0.266 overshoots by 42%.
    assert outputs["overshoot"] == pytest.approx(42, abs=1)
