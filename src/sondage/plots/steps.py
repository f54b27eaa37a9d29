"""A study as it stood after fewer runs. The journal holds runs, so earlier models are fitted again."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sondage.errors import InputError
from sondage.goals.adviser import Adviser, History, Observation, Point
from sondage.goals.learn import Learnt
from sondage.gp.linalg import suitable_threads
from sondage.limits import MAX_REPLAYED_STEPS, MAX_RUNS
from sondage.names import match
from sondage.simulators.templates import FIDELITY
from sondage.space import Region, Space
from sondage.study.advice import recalled
from sondage.study.core import whole
from sondage.study.study import Study
from sondage.surrogate.model import Surrogate, generator

REFERENCE_POINTS, CANDIDATES = 256, 128


@dataclass(frozen=True, repr=False)
class Step:
    """`next_run` holds the inputs of the run that came next; it is None at the last step."""

    adviser: Adviser
    next_run: Point | None = None

    @staticmethod
    def of(source: "Step | Study", *goals: type) -> "Step":
        """A study as it is now. Its goal must be one of `goals`, if any are given."""
        if not isinstance(source, Step | Study):
            raise InputError(f"This figure needs a study, or a step from replay(study), not a {type(source).__name__}.")
        step = source if isinstance(source, Step) else Step(source.core.view())
        if goals and not isinstance(step.goal, goals):
            wanted = " and ".join(goal.__name__ for goal in goals)
            raise InputError(f"This figure is for {wanted}, but the study's goal is {step.goal!r}.")
        return step

    def __repr__(self) -> str:
        return f"<Step after {self.runs} results>"

    @property
    def runs(self) -> int:
        """How many results were in, at any fidelity."""
        return len(self.adviser.history.done)

    @property
    def top_runs(self) -> list[Observation]:
        """The results at the top fidelity."""
        top = next(reversed([*self.adviser.costs]), None)
        return [run for run in self.adviser.history.done if top is None or run.inputs[FIDELITY] == top]

    @property
    def goal(self) -> Any:
        return self.adviser.goal

    @property
    def space(self) -> Space:
        return self.adviser.region.space

    @property
    def answer(self) -> Any:
        """What `study.result()` would have been."""
        return self.adviser.answer

    def model(self, output: str | None = None) -> Surrogate:
        """By default, of the goal's first output."""
        return self.adviser.model(match(output, self.goal.outputs, "output") if output else self.goal.outputs[0])

    def error_and_gain(self, output: str | None = None) -> tuple[float, float]:
        """The mean squared error expected over the space, and how much of it the best run to learn would remove."""
        model = self.model(output)
        if isinstance(self.answer, Learnt):
            return self.answer.rmse_by_output[model.output] ** 2, self.answer.gain_by_output[model.output]
        return error_and_gain(model, self.adviser.region)


def error_and_gain(model: Surrogate, region: Region) -> tuple[float, float]:
    rng = generator(0)
    reference, candidates = region.reference(REFERENCE_POINTS, rng), region.cover(CANDIDATES, rng)
    with suitable_threads(model.rows):
        gains = model.pool.information(reference)(candidates)
        return float(model.pool.predict(reference).variance.mean()), float(gains.max())


def replay(study: Study, steps: int = 12, *, up_to: int | None = None) -> list[Step]:
    """At most so many steps, from about the opening runs to now, closer together early on. Nothing is recorded.

    `up_to` saves time: no step but the last has more results than that.
    """
    now, steps = Step.of(study), whole(steps, "steps", MAX_REPLAYED_STEPS)
    done, memory, found = now.adviser.history.done, dict[str, Any](), []
    last = now.runs - 1 if up_to is None else min(whole(up_to, "up_to", MAX_RUNS), now.runs - 1)
    with study.core.journal.reading() as ledger:
        failed, memories = [run.id for run in ledger.having("failed")], dict(ledger.memories)
    for count in _counts(min(now.goal.opening.size(now.space), max(last // 2, 4), last), last, steps - 1):
        # Failed points carry no ids, but they are in order, and with samples several runs make one.
        share = np.mean(np.less(failed, done[count].id)) if failed else 0
        history = History(done[:count], now.adviser.history.failed[: round(share * len(now.adviser.history.failed))])
        # Starting from the fit that was made at the time spares a search for members.
        if since := [run_id for run_id in memories if run_id <= done[count].id]:
            memory = recalled([memories.pop(run_id) for run_id in since][-1], list(now.adviser.costs)) or memory
        step = Step(replace(now.adviser, history=history, memory=memory), done[count].inputs)
        with suppress(InputError):  # An output may have had no result yet, or none at the top fidelity.
            step.answer  # noqa: B018
            found.append(step)
            memory = step.adviser.memory
    now.answer  # noqa: B018
    return [*found, now]


def _counts(first: int, last: int, steps: int) -> list[int]:
    if first < 2:
        return []
    if last - first < steps:
        return list(range(first, last + 1))
    return sorted(set(np.geomspace(first, last, steps).round().astype(int).tolist()))
