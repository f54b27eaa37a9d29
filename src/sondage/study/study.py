"""`sd.Study`: which run next, and the record of every run so far."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sondage import limits
from sondage.display import Tabled
from sondage.errors import InputError
from sondage.goals import goal_from
from sondage.names import listing, match
from sondage.simulators.templates import FIDELITY
from sondage.study import marks
from sondage.study.core import Core, whole
from sondage.study.events import Event
from sondage.study.fidelities import UNLIMITED, fidelity_named
from sondage.study.ledger import Ledger, Run
from sondage.study.plan import ID, REASON, SECONDS, STATUS, checked_plan, fidelity_columns
from sondage.study.reports import Report, events_for, report_of, run_time, settings_of

if TYPE_CHECKING:
    import pandas as pd

    from sondage.goals import Goal
    from sondage.gp.spec import GP
    from sondage.space.region import Rule
    from sondage.study.rows import Tally
    from sondage.study.status import Status
    from sondage.surrogate.model import Surrogate
    from sondage.tables.reading import Source


class Study(Tabled):
    """A campaign of expensive runs towards a goal.

    inputs: by name: (low, high), a list of options, sd.Real, sd.Integer, a law such as sd.Normal, or a field's
        map from sd.latent_map.
    goal: such as sd.Learn("stress").
    path: a folder that keeps the study. If it holds one already, that one goes on, with these inputs and goal.
    rules: where runs may be made: text such as "a + b <= 1", or functions of the inputs that return True or False.
    candidates: a table whose rows are the only runs that can be made. Without `inputs`, its columns are the inputs.
    outputs: others to take from tables, besides the goal's.
    fidelities: cheapest first, with the cost of a run: {"coarse": 1, "fine": 30}. With names alone, it is the time.
    samples: such as [2, 8, 32]: work on means over the uncertain inputs, estimated from that many runs each.
    pool, weights, noise, hyperparameters: as for `fit`; `noise` may be a dict by output.
    """

    def __init__(
        self,
        inputs: Mapping[str, Any] | None = None,
        goal: Goal | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        seed: int = 0,
        rules: Rule | Sequence[Rule] | None = None,
        candidates: Any = None,
        outputs: Sequence[str] = (),
        fidelities: Mapping[str, float] | Sequence[str] | None = None,
        samples: Sequence[int] | int | None = None,
        pool: GP | Sequence[GP] | None = None,
        weights: str | Sequence[float] = "auto",
        noise: float | Mapping[str, float] | None = None,
        hyperparameters: str = "optimize",
    ) -> None:
        model = {"pool": pool, "weights": weights, "noise": noise, "hyperparameters": hyperparameters}
        plan = checked_plan(
            inputs,
            goal,
            outputs=outputs,
            seed=seed,
            rules=rules,
            candidates=candidates,
            fidelities=fidelities,
            samples=samples,
            **model,
        )
        if path is None:
            self.core = Core(plan=plan)
        else:
            from sondage.study.home import Home

            self.core = Core(Home.create(path, plan, rules is None), list(filter(callable, plan.region.rules)))

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, rules: Rule | Sequence[Rule] = ()) -> Study:
        """The study in a folder. `rules` gives again those that are functions, since a journal holds no code."""
        from sondage.study.home import Home

        study = cls.__new__(cls)
        given = [rules] if callable(rules) or isinstance(rules, str) else rules
        study.core = Core(Home.open(path), list(filter(callable, given)))
        with study.core.journal.reading() as ledger:
            kept = ledger.setup.rules if ledger.setup else []
        if new := [rule for rule in given if not callable(rule) and rule not in kept]:
            raise InputError(f"The study has no rule {new[0]!r}. Add it where the study is defined.")
        return study

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, opens the same folder."""
        if self.core.home is None:
            raise InputError("A copy of this study would keep its results to itself. Give it a folder, with path=.")
        return partial(type(self).open, rules=self.core.predicates), (self.core.home.folder,)

    def __repr__(self) -> str:
        with self.core.journal.reading() as ledger:
            names, goal = listing(self.core.input_names(ledger)), self.core.plan(ledger).goal
            return f"<Study of {names} for {goal!r}; runs: {ledger.counted}>"

    def run(
        self,
        simulate: Callable[..., Any] | None = None,
        budget: float | None = None,
        *,
        workers: int | None = None,
        executor: Any = None,
        progress: bool = True,
        once: bool = False,
    ) -> None:
        """Make runs until the study has `budget` in all, so repeating the call resumes.

        simulate: takes the inputs by name, and any `fidelity`, and returns a number or a dict. By default,
            study.toml's program.
        budget: a number of runs; with fidelities, their cost, which is in seconds if it is learnt.
        workers: how many runs go at once: by default 1, or as many as the executor takes.
        executor: a `concurrent.futures.Executor`, a Dask client or a Dask scheduler's address.
        once: collect a program's finished runs, start new ones, and return while they run.
        """
        from sondage.study import running

        running.run(self.core, simulate, budget, workers, executor, progress, once)

    def ask(self, count: int = 1, *, budget: float | None = None) -> list[Run]:
        """The next runs, chosen with the pending ones in mind. With `samples`, all the runs of `count` estimates.

        There are fewer if no more can be made, or if the study's total would pass `budget`.
        """
        count = whole(count, "The number of runs", limits.MAX_BATCH)
        self.core.refuse_mixing()
        runs = self.core.choose(count, UNLIMITED if budget is None else self.core.budget(budget))[0]
        with self.core.journal.reading() as ledger:
            return [self.core.shown(run, ledger) for run in runs]

    def tell(
        self,
        run_id: int,
        outputs: Any,
        *,
        inputs: Mapping[str, Any] | None = None,
        fidelity: str | None = None,
        seconds: float | None = None,
        correct: bool = False,
    ) -> Run:
        """Record a number or a dict of them. `inputs` and `fidelity` are for what differed from the run asked for.

        Telling the same again is harmless. Another result is refused, unless `correct` is set.
        `seconds` is the time that the run took, for a study that learns its costs.
        """
        with self.core.journal.reading() as ledger:
            needed = (goal_from(ledger.setup.goal) if ledger.setup else self.core.plan(ledger).goal).outputs
            known, names = self.core.output_names(ledger), self.core.input_names(ledger) + self.core.field_names(ledger)
        return self._report(run_id, report_of(outputs, inputs, needed, known, names), fidelity, seconds, correct)

    def fail(
        self,
        run_id: int,
        reason: str = "",
        *,
        inputs: Mapping[str, Any] | None = None,
        fidelity: str | None = None,
        seconds: float | None = None,
        correct: bool = False,
    ) -> Run:
        """Record that a run failed because of its inputs, so that the study learns to avoid them."""
        return self._report(run_id, Report(failure=str(reason), inputs=settings_of(inputs)), fidelity, seconds, correct)

    def _report(self, run_id: int, report: Report, fidelity: str | None, seconds: float | None, correct: bool) -> Run:
        def events(ledger: Ledger) -> list[Event]:
            level = None if fidelity is None else fidelity_named(fidelity, self.core.fidelities(ledger))
            full = replace(report, fidelity=level, seconds=run_time(seconds))
            return events_for(ledger.run(run_id), full, lambda: self.core.plan(ledger).space, correct)

        self.core.refuse_mixing()
        self.core.journal.update(events)
        return self[run_id]

    def __getitem__(self, run_id: int) -> Run:
        with self.core.journal.reading() as ledger:
            return self.core.shown(ledger.run(run_id), ledger)

    def cancel(self, *run_ids: int) -> None:
        """Drop pending runs. They no longer count towards the budget, unless a result is told after all."""
        marks.cancel(self.core, run_ids)

    def withdraw(self, *run_ids: int, reason: str = "") -> None:
        """Take results or failures out of the models and the budget. They stay on record."""
        marks.withdraw(self.core, run_ids, reason)

    def retry(self, *run_ids: int) -> list[int]:
        """Have the next `run` make these runs again; by default, all that it lost or that failed."""
        return marks.retry(self.core, run_ids)

    def add(
        self, table: Source, *, key: str | None = None, fidelity: str | None = None, correct: bool = False
    ) -> Tally:
        """Import earlier results. Rows that the study has already add nothing.

        `key` names a column that identifies each row, so that an edited row is not taken for a new one.
        `fidelity` is that of all the rows, or their column, if the table has none called "fidelity".
        """
        from sondage.study import imports

        return imports.add(self.core, table, key, correct, None if fidelity is None else str(fidelity))

    def tell_table(self, table: Source, *, correct: bool = False) -> Tally:
        """Record a run sheet that was filled in. Edited settings count, and blank results stay pending."""
        from sondage.study import sheets

        return sheets.tell(self.core, table, correct)

    def old_runs(self, decision: str, *, fidelity: str | None = None) -> None:
        """After a change to the command, a file, a unit or the fidelities: "keep" the runs concerned, or "drop" them.

        `fidelity` is that at which to keep the runs that have none, or whose own is gone.
        """
        marks.settle(self.core, match(str(decision), ["keep", "drop"], "decision") == "drop", fidelity)

    def reread(self) -> list[int]:
        """Read the kept logs again by today's patterns. Returns the ids of the runs that changed."""
        from sondage.study import running

        return running.reread(self.core, running.programs(self.core))

    @property
    def pending(self) -> list[Run]:
        with self.core.journal.reading() as ledger:
            return [self.core.shown(run, ledger) for run in ledger.having("pending")]

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run: id, status, any fidelity, inputs, outputs, and the reason for any failure."""
        import pandas as pd

        with self.core.journal.reading() as ledger:
            runs, inputs, outputs = ledger.runs.values(), self.core.input_names(ledger), self.core.output_names(ledger)
            columns: dict[str, Any] = {ID: [run.id for run in runs], STATUS: [run.status for run in runs]}
            further = fidelity_columns(self.core.fidelities(ledger))
            if further or any(run.fidelity for run in runs):
                columns[FIDELITY] = [run.fidelity for run in runs]
            for name in self.core.field_names(ledger):
                columns[name] = pd.Series([self.core.shown(run, ledger).inputs.get(name) for run in runs], dtype=object)
            columns |= {name: [run.inputs.get(name) for run in runs] for name in inputs}
            columns |= {name: pd.Series([run.outputs.get(name) for run in runs], dtype=float) for name in outputs}
            if SECONDS in further:
                columns[SECONDS] = pd.Series([run.seconds for run in runs], dtype=float)
            return pd.DataFrame(columns | {REASON: [run.reason for run in runs]})

    def model(self, output: str | None = None) -> Surrogate:
        """The surrogate of an output, fitted to the runs that have it. The name may be left out if the goal has one."""
        with self.core.journal.reading() as ledger:
            needed, known = self.core.plan(ledger).goal.outputs, self.core.output_names(ledger)
        if output is None and len(needed) > 1:
            raise InputError(f"The study has several outputs. Name one of {listing(needed)}.")
        return self.core.view().model(needed[0] if output is None else match(str(output), known, "output"))

    def result(self) -> Any:
        """The goal's answer from the runs so far. Its `stopped` says why the study ended, if it has."""
        with self.core.journal.reading() as ledger:
            stopped = ledger.stopped
        adviser = self.core.view()
        return replace(adviser.answer, stopped=stopped or adviser.enough())

    def status(self, *, refresh: bool = False) -> Status:
        """What is known, in words. A large study in a folder reports its last fit, unless `refresh` is set."""
        from sondage.study.status import status

        return status(self.core, refresh)
