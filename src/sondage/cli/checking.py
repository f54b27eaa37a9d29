"""`sondage check`."""

import shlex
import sys

from sondage.cli.given import describe
from sondage.cli.printing import aligned, counted, note
from sondage.errors import SondageError
from sondage.names import listing
from sondage.simulators.folder import RunFolder
from sondage.simulators.runner import open_runner
from sondage.study import running
from sondage.study.home import Home, shown
from sondage.study.progress import printable
from sondage.study.study import Study


def check_study(study: Study, with_run: bool) -> None:
    home = study.core.home
    assert home
    with study.core.journal.reading() as ledger:
        plan = study.core.plan(ledger)
    region, units = plan.region, home.file.units if home.file else {}
    if home.simulator:
        home.simulator.check(region.space.names)
        open_runner(home.simulator).close()  # It checks a queue's commands.
    study.core.refuse_mixing()
    print("Inputs:")
    ranges = {name: describe(kind) + _unit(units, name) for name, kind in region.space.inputs.items()}
    print(*aligned(ranges), *(f"Rule: {rule}" for rule in region.rules), sep="\n")
    if region.candidates is not None and region.listed is not None:
        print(f"Candidates: {len(region.listed):,} distinct runs, from {counted(len(region.candidates), 'row')}")
    print(f"Outputs: {listing((name + _unit(units, name) for name in plan.outputs), 30)}\nGoal: {plan.goal!r}")
    for step in home.simulator.settings.command if home.simulator else []:
        print(f"Command: {shlex.join(step)}")
    folder = shown(home.folder)
    if with_run:
        _try_run(study, home, units)
    elif home.simulator:
        print(f"No problem found. To try one run: sondage check {folder} --run")
    else:
        print(f"No problem found. There is no [simulator], so runs are made by hand: sondage ask {folder} -n 4")


def _unit(units: dict[str, str], name: str) -> str:
    return f" [{units[name]}]" if name in units else ""


def _try_run(study: Study, home: Home, units: dict[str, str]) -> None:
    running.program(study.core)
    sys.stdout.flush()
    note("Making one run. It counts as one of the study's.")
    if (run_id := running.trial(study.core)) is None:
        raise SondageError("No run was made: the goal's stopping rule is met, or every possible run has been made.")
    run = study[run_id]
    print(f"Run {run.id}, in {shown(RunFolder.of(home.folder, run.id).path)}, took {run.seconds or 0:.3g} s with:")
    print(*aligned({name: f"{value}{_unit(units, name)}" for name, value in run.inputs.items()}), sep="\n")
    if run.outputs:
        read = {name: f"{value}{_unit(units, name)}" for name, value in run.outputs.items()}
        print("Read from it:", *aligned(read), sep="\n")
    sys.stdout.flush()
    if run.status != "done":
        raise SondageError(f"The run gave no result. Mend the cause and check again.\n{printable(run.reason)}")
    if run.reason:
        raise SondageError(f"{printable(run.reason)}\nMend that, then: sondage reread {shown(home.folder)}")
