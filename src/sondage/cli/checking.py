"""`sondage check`."""

import shlex
import sys

from sondage.cli.printing import aligned, note
from sondage.errors import SondageError
from sondage.names import counted, listing, printable
from sondage.simulators.command import CommandSimulator
from sondage.simulators.fidelities import check_all, open_runners
from sondage.simulators.fields import fields_in, file_name
from sondage.simulators.folder import RunFolder
from sondage.space.wording import describe
from sondage.study import running
from sondage.study.fidelities import amount
from sondage.study.home import Home, shown
from sondage.study.levels import Levels
from sondage.study.study import Study


def check_study(study: Study, with_run: bool, fidelity: str | None) -> None:
    home = study.core.home
    assert home
    with study.core.journal.reading() as ledger:
        plan, prices = study.core.plan(ledger), study.core.prices(ledger)
    region, units = plan.region, home.file.units if home.file else {}
    check_all(home.simulators, plan.space.arguments, plan.space.field_sizes)
    open_runners(home.simulators).close()  # It checks a queue's commands.
    study.core.refuse_mixing()
    print("Inputs:")
    ranges = {name: describe(kind) + _unit(units, name) for name, kind in plan.space.inputs.items()}
    print(*aligned(ranges), *(f"Rule: {rule}" for rule in region.rules), sep="\n")
    if region.candidates is not None and region.listed is not None:
        print(f"Candidates: {len(region.listed):,} distinct runs, from {counted(len(region.candidates), 'row')}")
    print(f"Outputs: {listing((name + _unit(units, name) for name in plan.outputs), 30)}\nGoal: {plan.goal!r}")
    for line in _case(home.simulators.get(None)):
        print(line)
    for name, cost in plan.fidelities.items():
        price = f"costs {amount(cost)}" if cost else "costs the seconds that it takes"
        print(f"Fidelity {name}: a run {price}", *(f"  {line}" for line in _case(home.simulators.get(name))), sep="\n")
    if plan.grid:
        costs = Levels(plan, prices).costs
        print(f"Means over {listing(plan.grid.uncertain)}, cheapest first:")
        print(*aligned({str(level): f"costs {amount(cost)}{prices.unit}" for level, cost in costs.items()}), sep="\n")
    folder = shown(home.folder)
    if with_run:
        _try_run(study, home, units, fidelity)
    elif home.simulators:
        print(f"No problem found. To try one run: sondage check {folder} --run")
    else:
        print(f"No problem found. There is no [simulator], so runs are made by hand: sondage ask {folder} -n 4")


def _case(simulator: CommandSimulator | None) -> list[str]:
    if simulator is None:
        return []
    values = [f"Values: {listing(f'{name} = {x}' for name, x in simulator.values.items())}"] if simulator.values else []
    return [*(f"Command: {shlex.join(step)}" for step in simulator.settings.command), *values]


def _unit(units: dict[str, str], name: str) -> str:
    return f" [{units[name]}]" if name in units else ""


def _try_run(study: Study, home: Home, units: dict[str, str], fidelity: str | None) -> None:
    running.programs(study.core)
    sys.stdout.flush()
    note("Making one run. It counts as one of the study's.")
    if (run_id := running.trial(study.core, fidelity)) is None:
        raise SondageError("No run was made: the goal's stopping rule is met, or every possible run has been made.")
    run = study[run_id]
    print(f"Run {run.id}, in {shown(RunFolder.of(home.folder, run.id).path)}, took {run.seconds or 0:.3g} s with:")
    settings = run.settings | {name: f"the field in {file_name(name)}" for name in fields_in(run.inputs)}
    print(*aligned({name: f"{value}{_unit(units, name)}" for name, value in settings.items()}), sep="\n")
    if run.outputs:
        read = {name: f"{value}{_unit(units, name)}" for name, value in run.outputs.items()}
        print("Read from it:", *aligned(read), sep="\n")
    sys.stdout.flush()
    if run.status != "done":
        raise SondageError(f"The run gave no result. Mend the cause and check again.\n{printable(run.reason)}")
    if run.reason:
        raise SondageError(f"{printable(run.reason)}\nMend that, then: sondage reread {shown(home.folder)}")
