import io
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import sondage as sd
from sondage.study import status
from sondage.tables import read_table, write_csv
from tests.cli import table_commands
from tests.simulators.helpers import PATIENCE, is_gone, starts, until
from tests.simulators.test_queues import queued
from tests.study.helpers import add_one_member, edit, on_disk, statuses, wave, with_solver

EXAMPLES = Path(__file__).parents[2] / "examples"
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def sondage(monkeypatch, tmp_path):
    """Runs a command in a scratch folder, and returns what it printed; or, if it is to fail, its complaint."""
    monkeypatch.chdir(tmp_path)

    def call(line, code=0):
        printed = table_commands.sondage(*line.split(), code=code)
        return printed.err if code else printed.out

    return call


def test_a_study_by_hand_from_init_to_export(sondage):
    sondage("init lab")
    assert "holds a study already" in sondage("init lab", 2)
    assert "20 to 80 in steps of 5 [mm]" in sondage("check lab")
    assert [run["id"] for run in json.loads(sondage("ask lab -n 6 --json"))] == [1, 2, 3, 4, 5, 6]
    assert "stress = -1500; set width = 33" in sondage("tell lab 1 Stress=-1.5D3 width=33")
    assert "--correct" in sondage("tell lab 1 stress=1,5 --decimal ,", 2)
    sondage("tell lab 1 stress=1,5 --decimal , --correct")
    sondage("tell lab 1 width=35 --correct")
    sondage("tell lab 2 stress=2")
    sondage("withdraw lab 2")
    sondage("fail lab 3 =SUM(A1)")
    sondage("cancel lab 4 5")
    assert [line[0] for line in sondage("ask lab --pending").splitlines()] == ["i", "6"]
    assert "1 done, 1 failed, 1 pending, 2 cancelled, 1 withdrawn" in sondage("status lab")
    lines = sondage("export lab").splitlines()
    assert lines[0] == "id,status,thickness,width,stress,reason"
    assert lines[1].endswith(",35.0,1.5,")
    assert lines[3].endswith(",'=SUM(A1)")
    assert json.loads(sondage("export lab --json"))[2]["reason"] == "=SUM(A1)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("status nowhere", "sondage init nowhere"),
        ("tell lab", "Give either"),
        ("tell lab 1", "No result"),
        ("tell lab 1 2.5", "y=1.5"),
        ("tell lab 1 y=", "has no value"),
        ("tell lab 1 y=1,234", "--decimal"),
        ("tell lab 1 y=1 Y=2", "twice"),
        ("tell lab 1 y=5mm", "'5mm'"),
        ("tell lab 2 y=1", "no run 2"),
        ("tell lab --table none.csv", "Cannot read none.csv"),
        ("ask lab -n 0", "is 0"),
        ("ask lab --sheet no/sheet.csv", "Cannot write"),
        ("export lab --out lab/journal.jsonl", "Choose another name"),
        ("run lab --budget 5", "no simulator"),
        ("old-runs lab kepe", "Did you mean 'keep'"),
    ],
)
def test_a_mistake_exits_with_2_and_records_nothing(sondage, tmp_path, line, message):
    sd.Study.open(on_disk(tmp_path / "lab")).ask()
    before = (tmp_path / "lab" / "journal.jsonl").read_bytes()
    assert message in sondage(line, 2)
    assert (tmp_path / "lab" / "journal.jsonl").read_bytes() == before


def test_the_adhesive_example_goes_round_with_a_run_sheet(sondage, tmp_path):
    shutil.copytree(EXAMPLES / "adhesive", tmp_path / "lab", ignore=shutil.ignore_patterns("journal.jsonl"))
    assert "Added: 9 runs" in sondage("add lab lab/notebook.csv --key specimen")
    assert "Added" not in sondage("add lab lab/notebook.csv --key specimen")
    sondage("ask lab -n 3 --sheet week.csv")
    sheet = read_table("week.csv")
    assert (sheet.temperature + 0.5 * sheet.minutes <= 170).all()
    write_csv(sheet.assign(strength=[12.5, 16.0, None]), "week.csv")
    assert "would be overwritten" in sondage("ask lab --sheet week.csv", 2)
    assert json.loads(sondage("tell lab --table week.csv --json"))["updated"] == [10, 11]
    sondage("ask lab --pending --sheet week.csv")
    assert read_table("week.csv").id.tolist() == [12]
    assert "More runs are worthwhile" in sondage("status lab")
    sondage("export lab --model glue.json")
    assert sd.load("glue.json").rows == 10


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_buck_example_runs_in_ngspice(sondage, tmp_path):
    shutil.copytree(EXAMPLES / "buck", tmp_path / "buck", ignore=shutil.ignore_patterns("journal.jsonl", "runs"))
    add_one_member(tmp_path / "buck")
    assert "Read from it:\n  ripple" in sondage("check buck --run")
    state = json.loads(sondage("run buck --budget 9 --workers 2 --json"))
    assert (state["counts"]["done"], state["fitted_runs"]) == (9, 9)
    runs = sd.Study.open("buck").runs
    # The textbook's ripple, from the capacitor's charge and its series resistance, whose peaks do not coincide.
    current = 5 * (1 - 5 / 12) / runs.inductance / runs.frequency
    charge, resistance = current / (8 * runs.frequency * runs.capacitance), 0.02 * current
    assert runs.ripple.between(0.9 * charge, 1.1 * (charge + resistance)).all()


def test_check_refuses_an_unused_input_and_a_trial_is_made_again_until_it_works(sondage, tmp_path):
    solver = with_solver(tmp_path / "case", 'print("y =", c)') / "solver.py"
    edit(solver, "{{b}}", "0.5")
    assert "{{b}}" in sondage("check case", 2)
    assert "{{b}}" in sondage("run case --budget 3", 2)
    edit(solver, "0.5", "{{b}}")
    assert "NameError" in sondage("check case --run", 1)
    edit(solver, ", c)", ", 4.25)")
    assert "y  4.25" in sondage("check case --run")
    assert statuses(sd.Study.open("case")) == ["done"]


@pytest.mark.parametrize("tolerance", [None, 0.5])
def test_asking_works_out_a_slow_answer_only_for_a_stopping_rule(sondage, tmp_path, monkeypatch, tolerance):
    monkeypatch.setattr(status, "MOST_REFITTED_RUNS", 4)
    goal = sd.FailureProbability("y", above=2, tolerance=tolerance)
    study = sd.Study({"a": sd.Normal(0, 1)}, goal, path=tmp_path / "lab", pool=[sd.GP()])
    study.add([{"a": i - 4, "y": (i - 4) ** 3} for i in range(9)])
    sondage("ask lab")
    assert json.loads(sondage("status lab --json"))["is_current"] == bool(tolerance)


def test_the_status_of_a_large_study_says_when_it_lags(sondage, tmp_path, monkeypatch):
    monkeypatch.setattr(status, "MOST_REFITTED_RUNS", 4)
    study = sd.Study.open(on_disk(tmp_path / "lab"))
    study.add([{"a": i / 3, "b": i % 2, "y": i} for i in range(6)])
    assert "No model has been fitted" in sondage("status lab")
    sondage("ask lab")
    assert json.loads(sondage("status lab --json"))["is_current"]
    sondage("tell lab 7 y=3")
    assert "earlier fit, of 6 runs. To fit all 7: sondage status lab --refresh" in sondage("status lab")
    assert "earlier fit" not in sondage("status lab --refresh") + sondage("status lab")
    study.run(wave, 9, progress=False)
    assert json.loads(sondage("status lab --json"))["fitted_runs"] >= 7
    edit(tmp_path / "lab" / "study.toml", "high = 2", "high = 3")
    assert "No model has been fitted" in sondage("status lab")


def test_tell_and_a_kept_status_load_neither_scipy_nor_pandas(tmp_path):
    edit(on_disk(tmp_path) / "study.toml", "low = 0, high = 1", 'distribution = "normal", mean = 0, std = 1')
    study = sd.Study.open(tmp_path)
    study.tell(study.ask(2)[0].id, 1.0)
    study.status()
    for words in (["status", tmp_path], ["tell", tmp_path, "2", "y=2"]):
        command = [sys.executable, "-X", "importtime", "-m", "sondage", *words]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not {"scipy", "pandas"} & {line.split()[-1] for line in io.StringIO(imports)}


def driver(folder):
    words = [sys.executable, "-m", "sondage", "run", folder, "--budget", "2", "--workers", "2"]
    (folder / "hold").touch()
    return subprocess.Popen(words, stderr=subprocess.PIPE, text=True)


@posix
def test_runs_that_finish_after_their_driver_is_killed_are_collected_from_a_moved_folder(sondage, tmp_path):
    with driver(with_solver(tmp_path / "case")) as process:
        solvers = starts(tmp_path / "case", 2)
        process.kill()
    moved = (tmp_path / "case").rename(tmp_path / "moved")
    (moved / "hold").unlink()
    until(lambda: all(map(is_gone, solvers)))
    assert "No driver is at work" in sondage("status moved")
    assert "Runs: 2 done" in sondage("run moved --budget 2")
    assert starts(moved) == solvers


@posix
def test_ctrl_c_ends_the_programs_and_the_same_command_resumes(sondage, tmp_path):
    with driver(with_solver(tmp_path / "case")) as process:
        solvers = starts(tmp_path / "case", 2)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].startswith("Interrupted.")
    until(lambda: all(map(is_gone, solvers)))
    (tmp_path / "case" / "hold").unlink()
    assert "Runs: 2 done." in sondage("run case --budget 2 --workers 2")


@posix
def test_queue_jobs_are_journalled_and_adopted_from_one_visit_to_the_next(sondage, tmp_path):
    folder = tmp_path / "case"
    queued(folder)
    queue = 'submit = ["./submit"]\nstatus = ["./status"]\ncancel = ["./cancel"]\npoll = 0.2\n'
    with (with_solver(folder) / "study.toml").open("a") as file:
        file.write(f"[simulator.queue]\n{queue}")
    (folder / "hold").touch()
    try:
        for _ in range(2):
            pending = json.loads(sondage("run case --budget 3 --workers 2 --once --json"))["pending"]
            assert sorted(run["handle"] for run in pending) == sorted(os.listdir(folder / "jobs"))
    finally:
        (folder / "hold").unlink()
    assert "Runs: 3 done." in sondage("run case --budget 3 --workers 2")
    assert len(starts(folder)) == 3


def test_a_study_on_dask_survives_a_killed_worker(sondage, tmp_path):
    distributed = pytest.importorskip("distributed")

    folder = with_solver(tmp_path / "case")
    (folder / "hold").touch()

    def kill_a_worker():
        try:
            solver = psutil.Process(starts(folder, 1)[0])
            for process in [*reversed(solver.parents()[:2]), solver]:  # The worker, the supervisor, the solver.
                assert process.pid != os.getpid()
                process.kill()
        finally:
            (folder / "hold").unlink()

    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **loopback) as cluster,
        ThreadPoolExecutor(1) as threads,
    ):
        killing = threads.submit(kill_a_worker)
        assert "Runs: 3 done." in sondage(f"run case --budget 3 --workers 2 --dask {cluster.scheduler_address}")
        killing.result()
    assert len(starts(folder)) == 4
