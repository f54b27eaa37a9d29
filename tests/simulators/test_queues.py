import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import sondage as sd
from sondage.errors import InputError
from sondage.simulators.folder import RunFolder
from sondage.simulators.runner import open_runner
from tests.simulators.helpers import GATED, collect, command_driver, is_gone, simulator, starts, until
from tests.study.helpers import SIMULATOR, TOML, on_disk, with_solver

pytestmark = pytest.mark.skipif(os.name != "posix", reason="a job is a POSIX shell script")

X = {"x": 1.5}
AWKWARD = "it's a $(study); 100"
POLL = 0.05
# A queue whose jobs are files in jobs/. They wait while "hold" exists, and "down" silences it.
SCRIPTS = {
    "submit": """
        test -e down && { echo cannot reach server 1 >&2; exit 1; }
        touch submitting jobs/$$
        while test -e slow; do sleep 0.02; done
        (while test -e hold; do sleep 0.02; done; test -e jobs/$$ && "$1"; rm -f jobs/$$) &
        echo "Job <$$> is submitted"
    """,
    "status": "echo >>polls; test -e down && exit 1; ls jobs",
    "cancel": "rm jobs/$1",
}


def queued(study, **settings):
    (study / "jobs").mkdir(parents=True)
    for name, source in SCRIPTS.items():
        (study / name).write_text(f"#!/bin/sh\n{source}\n")
        (study / name).chmod(0o755)
    queue = {name: [f"./{name}"] for name in SCRIPTS} | {"poll": POLL} | settings.pop("queue", {})
    return simulator(study, GATED, queue=queue, **settings)


@pytest.fixture
def study(tmp_path):
    study = tmp_path / AWKWARD
    yield study
    for block in ("hold", "slow"):
        (study / block).unlink(missing_ok=True)


def test_a_job_survives_close_and_its_wait_is_no_part_of_the_time_out(study):
    case = queued(study, timeout=2, command=["echo", "y = {{x}}"])
    (study / "hold").touch()
    with closing(open_runner(case)) as first:
        job = first.start(7, X)
        assert os.listdir(study / "jobs") == [job]
    second = open_runner(case)
    assert second.adopt(7, X)
    assert second.wait(2.1) == []
    (study / "hold").unlink()
    assert collect(second)[7].outputs == {"y": 1.5}


def test_a_driver_killed_while_submitting_does_not_pay_twice(study):
    case = queued(study)
    (study / "slow").touch()
    with command_driver(case) as first:
        until((study / "submitting").exists)
        first.kill()
    (study / "slow").unlink()
    starts(study, 1)
    runner = open_runner(case)
    assert runner.adopt(7, X)
    (study / "gate").touch()
    assert collect(runner)[7].outputs == {"y": 3}
    assert len(starts(study)) == 1


def test_a_silent_queue_loses_no_job_but_a_vanished_job_is_a_fault(study, caplog):
    case = queued(study)
    (study / "hold").touch()
    runner = open_runner(case)
    job = runner.start(7, X)
    (study / "down").touch()
    until(lambda: runner.wait(POLL) or len(caplog.records) > 5)
    assert "status command failed" in caplog.text
    assert 7 in runner.watches
    assert runner.start(8, X) is None
    [(refused, outcome)] = runner.wait(0)
    assert (refused, outcome.status) == (8, "fault")
    assert "cannot reach server" in outcome.reason

    (study / "jobs" / job).unlink()
    (study / "down").unlink()

    def look_once():
        time.sleep(2 * POLL)
        again = open_runner(case)
        assert again.adopt(7, X)
        return again.wait(0)

    assert look_once() == []
    [(_, outcome)] = look_once()
    assert (outcome.status, outcome.reason) == ("fault", f"Job {job} left the queue without a result.")


def test_one_status_command_serves_all_jobs_for_a_whole_poll_and_cancel_reaches_the_queue(study):
    runner = open_runner(queued(study, queue={"poll": 600}))
    (study / "hold").touch()
    jobs = [runner.start(run_id, X) for run_id in range(3)]
    assert runner.wait(0) == runner.wait(0.1) == []
    assert (study / "polls").read_text() == "\n"
    runner.cancel(0)
    runner.cancel(2)
    assert os.listdir(study / "jobs") == [jobs[1]]
    runner.cancel(1)


def test_a_study_cancels_a_waiting_job_with_no_driver_at_work(study):
    queued(study)
    commands = "".join(f'{name} = ["./{name}"]\n' for name in SCRIPTS)
    on_disk(with_solver(study), f"{TOML}{SIMULATOR}[simulator.queue]\n{commands}")
    (study / "hold").touch()
    campaign = sd.Study.open(study)
    campaign.run(budget=2, workers=2, once=True, progress=False)
    campaign.cancel(1)
    assert os.listdir(study / "jobs") == [campaign[2].handle]
    campaign.cancel(2)


@pytest.mark.parametrize(
    ("queue", "executor", "message"),
    [
        ({"submit": ["no-such-qsub"]}, None, "submit program 'no-such-qsub' was not found"),
        ({"cancel": ["./cancel", "{{jobs}}"]}, None, "Did you mean 'job'"),
        ({}, ThreadPoolExecutor(), "Leave one out"),
    ],
)
def test_a_queue_that_cannot_work_is_refused(study, queue, executor, message):
    with pytest.raises(InputError, match=message):
        open_runner(queued(study, queue=queue), executor=executor)


@pytest.fixture
def slurm():
    try:
        probe = ["sbatch", "--test-only", "--wrap=true"]
        subprocess.run(probe, capture_output=True, check=True, timeout=3)
    except (OSError, subprocess.SubprocessError):
        pytest.skip("sbatch does not work here")
    return {"kind": "slurm", "options": ["--time=2"], "poll": 0.5}


def test_slurm_jobs_are_adopted_preempted_and_cancelled(study, slurm):
    study.mkdir()
    case = simulator(study, GATED, queue=slurm)
    held = simulator(study, GATED, queue=slurm | {"options": ["--hold"]})
    with closing(open_runner(case)) as first, closing(open_runner(held)) as holding:
        jobs = [first.start(run_id, X) for run_id in range(3)] + [holding.start(3, X)]
    runner = open_runner(case)
    try:
        assert all(runner.adopt(run_id, X) for run_id in range(4))
        solvers = starts(study, 3)
        assert runner.wait(0) == []
        runner.cancel(2)
        subprocess.run(["scancel", jobs[1], jobs[3]], check=True)
        ended = collect(runner, 2)
        assert (ended[1].status, ended[3].status) == ("fault", "fault")
        assert "left the queue" in ended[3].reason
        until(lambda: sum(map(is_gone, solvers)) == 2)
        (study / "gate").touch()
        assert collect(runner)[0].outputs == {"y": 3}
        assert RunFolder.of(study, 2).result() is None
    finally:
        subprocess.run(["scancel", *jobs], capture_output=True)
