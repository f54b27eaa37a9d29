"""Real programs and drivers for the tests, held at gates so that no test depends on speed."""

import subprocess
import sys
import textwrap
import time

import psutil

from sondage.simulators.command import CommandSimulator
from sondage.simulators.runner import open_runner
from sondage.simulators.settings import SimulatorSettings

PATIENCE = 60
PYTHON = [sys.executable, "-S"]
Y = {"y": {"pattern": r"y = (\S+)"}}
# Notes each start in the study's folder, and answers once a file named "gate" is there.
GATED = """
    import os, sys, time
    with open("../../starts", "a") as starts:
        print(os.getpid(), file=starts)
    for _ in range(3000):
        if os.path.exists("../../gate"):
            break
        time.sleep(0.02)
    print("y =", 2 * float(sys.argv[1]))
"""


def simulator(folder, source, **settings):
    """A study whose solver is this Python source, given the input x as its argument."""
    folder.mkdir(exist_ok=True)
    (folder / "solver.py").write_text(textwrap.dedent(source))
    defaults = {"command": [*PYTHON, "solver.py", "{{x}}"], "outputs": Y}
    return CommandSimulator(SimulatorSettings(**defaults | settings), folder)


def collect(runner, count=1):
    outcomes = {}
    while len(outcomes) < count:
        ended = runner.wait(PATIENCE)
        assert ended, "no run ended"
        outcomes.update(ended)
    return outcomes


def run(simulator, inputs=None, run_id=7):
    runner = open_runner(simulator)
    try:
        runner.start(run_id, {"x": 1.5} if inputs is None else inputs)
        return collect(runner)[run_id]
    finally:
        runner.close()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def starts(folder, at_least=0):
    """The process id of each start of the solver."""

    def read():
        return (folder / "starts").read_text().split() if (folder / "starts").exists() else []

    until(lambda: len(read()) >= at_least)
    return [int(pid) for pid in read()]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def driver(source):
    """Another driver, for the test to kill."""
    imports = """
        import os, time
        from sondage.simulators.command import CommandSimulator
        from sondage.simulators.function import FunctionSimulator
        from sondage.simulators.runner import open_runner
        from sondage.simulators.settings import SimulatorSettings
    """
    return subprocess.Popen([sys.executable, "-c", textwrap.dedent(imports) + textwrap.dedent(source)])


def command_driver(simulator):
    return driver(f"""
        settings = SimulatorSettings(**{simulator.settings.model_dump()!r})
        runner = open_runner(CommandSimulator(settings, {str(simulator.folder)!r}))
        runner.start(7, {{"x": 1.5}})
        runner.wait({PATIENCE})
    """)
