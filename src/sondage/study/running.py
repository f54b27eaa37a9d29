"""Setting a driver to work: the simulator, its checks, and the runner's lifetime."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from sondage import limits
from sondage.errors import InputError
from sondage.names import listing
from sondage.simulators.fidelities import Programs, check_all, open_runners
from sondage.simulators.function import FunctionSimulator
from sondage.simulators.runner import Runner, open_runner
from sondage.simulators.templates import FIDELITY
from sondage.study.core import Core, whole
from sondage.study.driver import Driver, ending
from sondage.study.events import Event
from sondage.study.fidelities import UNLIMITED, fidelity_named
from sondage.study.ledger import Ledger
from sondage.study.progress import Progress, showing
from sondage.study.stopping import refuse_too_small

Simulator = Programs | FunctionSimulator


def programs(core: Core) -> Programs:
    if core.home is None or not core.home.simulators:
        raise InputError(
            "The study has no simulator. Add [simulator] to study.toml, give run a Python function, "
            "or make the runs by hand with ask and tell."
        )
    return core.home.simulators


def run(core: Core, simulate: Any, given: Any, workers: Any, executor: Any, progress: bool, once: bool) -> None:
    budget = core.budget(given)
    if once and (simulate is not None or executor is not None):
        raise InputError("Runs on an executor, or of a function, end with their driver. Leave out once.")
    workers = whole(_capacity(executor) if workers is None else workers, "workers", limits.MAX_WORKERS)
    simulator = _simulator(core, simulate, executor)
    with core.journal.reading() as ledger:
        prices = core.prices(ledger)
        refuse_too_small(budget, core.plan(ledger), prices)
    with _runner(core, simulator, workers, executor) as runner, showing(budget, prices.are_timed, progress) as shown:
        driver = Driver(core, runner, budget, workers, shown)
        (driver.visit if once else driver.drive)()


def trial(core: Core, fidelity: str | None = None) -> int | None:
    """Make one run of the program, by default at the cheapest fidelity, and return its id. It counts like any other."""
    with core.journal.reading() as ledger:
        plan = core.plan(ledger)
        fidelity = fidelity_named(fidelity, plan.fidelities) if fidelity else next(iter(plan.fidelities), None)
        failed = [run.id for run in ledger.at(fidelity, "failed")]
    with _runner(core, _simulator(core, None, None), 1, None) as runner:
        with core.journal.reading() as ledger:
            mended = [i for i in failed if ledger.run(i).status == "done"]
            budget = UNLIMITED if plan.fidelities or plan.grid else Decimal(ledger.counted + 1)
        return mended[-1] if mended else Driver(core, runner, budget, 1, Progress()).try_one(fidelity)


def _simulator(core: Core, simulate: Any, executor: Any) -> Simulator:
    with core.journal.reading() as ledger:
        plan = core.plan(ledger)
    if simulate is None:
        check_all(programs(core), plan.space.arguments, plan.space.field_sizes, programs=executor is None)
        return programs(core)
    function = FunctionSimulator(simulate, plan.goal.outputs, core.home.folder if core.home else None)
    _check_arguments(simulate, [*plan.space.arguments, *[FIDELITY] * bool(plan.fidelities)])
    return function


@contextmanager
def _runner(core: Core, simulator: Simulator, workers: int, executor: Any) -> Iterator[Runner]:
    with core.journal.driving():
        core.refuse_mixing()
        if isinstance(simulator, FunctionSimulator):
            runner = open_runner(simulator, workers, executor)
        else:
            reread(core, simulator, gaps_only=True)
            runner = open_runners(simulator, workers, executor)
        # Unless the user interrupts, programs are left to finish, even if the journal gave way.
        must_close = executor is not None or isinstance(simulator, FunctionSimulator)
        try:
            yield runner
        except KeyboardInterrupt:
            must_close = True
            raise
        finally:
            if must_close:
                runner.close()


def _capacity(executor: Any) -> int:
    """How many runs an executor takes at once."""
    if hasattr(executor, "nthreads"):
        return max(sum(executor.nthreads().values()), 1)
    if executor is None or hasattr(executor, "_max_workers"):
        return int(getattr(executor, "_max_workers", 1))
    raise InputError(f"Say how many runs go to {executor!r} at once, with --workers or workers=.")


def _check_arguments(simulate: Callable[..., object], names: list[str]) -> None:
    try:
        inspect.signature(simulate, follow_wrapped=False).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"The function cannot take the inputs ({error}). Name its arguments {listing(names)}, or take **inputs."
        ) from None
    except ValueError:
        return  # Some compiled functions have no signature.


def reread(core: Core, simulators: Programs, gaps_only: bool = False) -> list[int]:
    """Read the kept logs by today's patterns, and return the ids of the runs whose result changed.

    With `gaps_only`, a run changes only if it gains outputs and keeps those that it has.
    """
    with core.journal.reading() as ledger:
        before = [
            (run.id, run.outputs, simulator)
            for fidelity, simulator in simulators.items()
            for run in ledger.at(fidelity, "done", "failed")
            if not gaps_only or simulator.settings.outputs.keys() - run.outputs.keys()
        ]
    changes = {}
    for run_id, old, simulator in before:
        outcome = simulator.reread(run_id)
        if outcome and outcome.outputs != old and (not gaps_only or old.items() <= outcome.outputs.items()):
            changes[run_id] = outcome

    def events(ledger: Ledger) -> list[Event]:
        still = {run.id for run in ledger.driven("done", "failed")}
        return [ending(run_id, outcome) for run_id, outcome in changes.items() if run_id in still]

    core.journal.update(events)
    return list(changes)
