import os
import socket
from contextlib import closing

import psutil
import pytest

from sondage.simulators.command import CommandSimulator
from sondage.simulators.folder import SILENCE_SECONDS, RunFolder
from sondage.simulators.runner import open_runner
from tests.simulators.helpers import GATED, collect, command_driver, is_gone, simulator, starts, until

X = {"x": 1.5}


@pytest.fixture
def gated(tmp_path):
    return simulator(tmp_path / "study", GATED)


@pytest.fixture
def runner(gated):
    with closing(open_runner(gated)) as runner:
        yield runner


def kill_driver_in_mid_run(gated):
    with command_driver(gated) as first:
        starts(gated.folder, 1)
        first.kill()


def test_a_run_that_outlives_its_driver_is_adopted(gated, runner):
    kill_driver_in_mid_run(gated)
    assert runner.adopt(7, X)
    assert runner.wait(0) == []
    (gated.folder / "gate").touch()
    assert collect(runner)[7].outputs == {"y": 3}
    assert len(starts(gated.folder)) == 1
    assert runner.wait() == []


@pytest.mark.skipif(os.name != "posix", reason="Windows does not move a folder that is in use")
def test_a_run_that_ends_with_no_driver_in_a_moved_study_is_collected(gated, tmp_path):
    kill_driver_in_mid_run(gated)
    moved = gated.folder.rename(tmp_path / "moved")
    (moved / "gate").touch()
    until(RunFolder.of(moved, 7).result)
    runner = open_runner(CommandSimulator(gated.settings, moved))
    assert not runner.adopt(7, {"x": 2.5})
    assert runner.adopt(7, X)
    assert collect(runner)[7].outputs == {"y": 3}


def test_a_run_that_never_began_is_not_adopted_and_cannot_begin_late(gated, runner):
    assert not runner.adopt(7, X)
    late = gated.task(7, X)
    assert not runner.adopt(7, X)
    (gated.folder / "gate").touch()
    runner.start(7, X)
    assert collect(runner)[7].outputs == {"y": 3}
    late()
    assert len(starts(gated.folder)) == 1


def test_cancel_and_close_end_the_programs_and_leave_no_result(gated, runner):
    runner.start(1, X)
    [first] = starts(gated.folder, 1)
    runner.start(2, X)
    second = starts(gated.folder, 2)[1]
    runner.cancel(1)
    until(lambda: is_gone(first))
    assert runner.wait(0) == []
    assert not is_gone(second)
    runner.close()
    until(lambda: is_gone(second) and not RunFolder.of(gated.folder, 2).is_busy())
    assert not open_runner(gated).adopt(2, X)


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_run_ended_from_outside_is_a_fault_and_leaves_no_program(gated, runner, how):
    host, pid = runner.start(7, X).split(":")
    assert host == socket.gethostname()
    [solver] = starts(gated.folder, 1)
    getattr(psutil.Process(int(pid)), how)()
    assert collect(runner)[7].status == "fault"
    until(lambda: is_gone(solver))


def test_a_run_on_another_machine_lives_while_its_heart_beats(gated, runner):
    folder, _ = gated.prepare(7, X)
    folder.write("claim", {"host": "elsewhere", "pid": 1, "started": 0})
    assert runner.adopt(7, X)
    assert runner.wait(0) == []
    claim = folder.records / "claim.json"
    os.utime(claim, (0, claim.stat().st_mtime - SILENCE_SECONDS - 1))
    assert collect(runner)[7].status == "fault"


def test_a_reused_process_id_is_not_taken_for_the_run(gated, runner):
    folder, _ = gated.prepare(7, X)
    folder.write("claim", {"host": socket.gethostname(), "pid": os.getpid(), "started": 0})
    assert not runner.adopt(7, X)
