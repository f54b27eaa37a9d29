"""One step of a study: from the runs so far to models, the goal's answer, and the next runs.

An adviser holds no state of its own. The same history, seed and memory always give the same advice,
which is what lets a stopped study resume as if it had never stopped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.goals.crashes import Crashes
from sondage.goals.goal import Answer, Belief, Goal, NextRun, too_few_to_conclude
from sondage.goals.opening import opening_runs
from sondage.goals.schedule import Runs, Schedule
from sondage.goals.search import best_run, scored, untaken
from sondage.gp.linalg import suitable_threads
from sondage.gp.spec import GP
from sondage.simulators.templates import FIDELITY
from sondage.space import Region, Value
from sondage.space.columns import split
from sondage.surrogate.fidelities import Levels
from sondage.surrogate.fitting import fit_rows
from sondage.surrogate.memory import Memory
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.recipe import Recipe, Weights

Point = Mapping[str, Value]
TESTING_RUNS = 6


@dataclass(frozen=True)
class Observation:
    id: int
    inputs: Point
    outputs: Mapping[str, float]  # an output that is absent or NaN is missing
    gave_way: bool = False  # what is missing was sought and could not be had, as opposed to never measured


@dataclass(frozen=True)
class History:
    done: Sequence[Observation] = ()
    failed: Sequence[Point] = ()  # runs whose failure says something about their inputs
    lost: Sequence[Point] = ()  # runs given up after faults of the infrastructure, which say nothing
    noun: str = "run"  # what the ids count, in messages


@dataclass(frozen=True)
class ModelOptions:
    """As the keywords of `fit`. `noise` may be a dict by output."""

    pool: Sequence[GP] | None = None
    weights: Weights = "auto"
    noise: float | Mapping[str, float] | None = None
    hyperparameters: str = "optimize"


@dataclass
class Adviser:
    """`memory` is the `.memory` of an earlier adviser for the same inputs: it makes fits much quicker.

    `costs` names the fidelities, cheapest first. Every point, given or returned, then has the key "fidelity".
    """

    region: Region
    goal: Goal
    history: History
    seed: int = 0
    options: ModelOptions = field(default_factory=ModelOptions)
    memory: dict[str, Memory] = field(default_factory=dict)  # plain JSON values, updated as models are fitted
    costs: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._inherited, self.memory = self.memory, dict(self.memory)
        self._models: dict[str, Surrogate] = {}
        self._best_at: dict[int, tuple[float, Array]] = {}
        self._costs = np.array([*self.costs.values()] or [1.0], float)
        self._top = len(self._costs) - 1

    def _encode(self, points: Sequence[Point]) -> Runs:
        levels = {name: level for level, name in enumerate(self.costs)}
        made_at = [levels[str(point[FIDELITY])] if levels else 0 for point in points]
        return Runs(self.region.space.encode(list(points)), np.array(made_at, np.intp))

    def _decode(self, runs: Runs) -> list[dict[str, Value]]:
        points, names = self.region.decode(runs.X), list(self.costs)
        return [p | {FIDELITY: names[i]} for p, i in zip(points, runs.levels, strict=True)] if names else points

    @cached_property
    def _done(self) -> Runs:
        return self._encode([run.inputs for run in self.history.done])

    @cached_property
    def _failed(self) -> Runs:
        return self._encode(self.history.failed)

    @cached_property
    def _tried(self) -> Runs:
        return self._done + self._failed + self._encode(self.history.lost)

    def _results(self, output: str) -> Array:
        return np.array([run.outputs.get(output, np.nan) for run in self.history.done], float)

    def model(self, output: str) -> Surrogate:
        if output not in self._models:
            done, options, results = self.history.done, self.options, self._results(output)
            if not np.isfinite(results).any():
                raise InputError(f"No run has a result for {output!r} yet. Make or add some runs first.")
            points = replace(
                split([run.inputs for run in done]), index=[run.id for run in done], noun=self.history.noun
            )
            noise = options.noise.get(output) if isinstance(options.noise, Mapping) else options.noise
            levels = Levels(tuple(self.costs), self._done.levels) if self.costs else None
            recipe, known = Recipe.of(options.pool, options.weights, options.hyperparameters), self.memory.get(output)
            outputs = self.goal.outputs
            recipe = replace(recipe, phase=outputs.index(output) / len(outputs) if output in outputs else 0.0)
            self._models[output], self.memory[output] = fit_rows(
                self.region.space, output, points, results, noise, levels, recipe, self.seed, known
            )
        return self._models[output]

    @cached_property
    def _sites(self) -> Array:
        """(outputs, levels): distinct runs with a result."""
        found = [self._done.take(np.isfinite(self._results(output))) for output in self.goal.outputs]
        return np.array([[len(np.unique(runs.at(i), axis=0)) for i in range(self._top + 1)] for runs in found])

    @property
    def _fewest_sites(self) -> tuple[int, int]:
        """That any output has: at all levels, and at the top."""
        return int(self._sites.sum(axis=1).min()), int(self._sites[:, -1].min())

    @cached_property
    def _complete(self) -> Mask:
        return np.asarray(np.isfinite([self._results(output) for output in self.goal.outputs]).all(axis=0))

    @cached_property
    def _crashes(self) -> list[Crashes | None]:
        """By level. A run that gave only some of the outputs counts, or the search would go back there for ever."""
        gave_way, found = np.array([run.gave_way for run in self.history.done], bool), []
        for level in range(self._top + 1):
            # A cheap model need not give every output.
            given = [o for o, sites in zip(self.goal.outputs, self._sites[:, level], strict=True) if sites]
            whole = self._complete if level == self._top else np.isfinite([*map(self._results, given)]).all(axis=0)
            partial = gave_way & ~whole
            failed, succeeded = (self._done.take(partial) + self._failed).at(level), self._done.take(~partial).at(level)
            found.append(Crashes.learn(succeeded, failed, self.region.space.categorical) if len(failed) else None)
        return found

    @cached_property
    def _belief(self) -> Belief:
        pools = {output: self.model(output).pool for output in self.goal.outputs}
        made, cheap = self._done.take(self._complete).at(self._top), int((self._done.levels < self._top).sum())
        told = ({name: run.inputs[name] for name in self.region.space.names} for run in self.history.done)
        rows = {x.tobytes(): inputs for x, inputs in zip(self._done.X, told, strict=True)}
        return Belief(pools, self.region, self._crashes[-1], made, made[:0], rows, self.seed, self._earlier, 0, cheap)

    def _earlier(self) -> Belief:
        """Without the last result at the top fidelity, which alone can show the model to be wrong."""
        last = int(np.flatnonzero(self._done.levels == self._top)[-1])
        done = [*self.history.done[:last], *self.history.done[last + 1 :]]
        return replace(self, history=replace(self.history, done=done), memory=self._inherited)._belief

    def _believing(self, belief: Belief, pending: Runs) -> Belief:
        pools, distinct = belief.pools, [untaken(pending.at(level), pending.X[:0]) for level in range(self._top + 1)]
        for level in range(self._top + 1):
            pools = {output: pool.believe(distinct[level], self._top - level) for output, pool in pools.items()}
        made, waiting = np.vstack([belief.made, distinct[-1]]), np.vstack([belief.pending, distinct[-1]])
        cheap = belief.cheap + int((pending.levels < self._top).sum())
        return replace(belief, pools=pools, made=made, pending=waiting, cheap=cheap, finished=self._belief)

    def _best(self, belief: Belief, taken: Runs, levels: Sequence[int]) -> Runs:
        """The run at one of these levels that gains most for its cost; none if there is none."""
        known = self._best_at if len(taken) == len(self._tried) else {}
        for level in reversed(levels):
            if level not in known:
                criterion, crashes = self.goal.criterion(replace(belief, depth=self._top - level)), self._crashes[level]
                X = best_run(criterion, self.region, taken.at(level), generator(self.seed, 2, len(taken)), crashes)
                gain = scored(criterion, crashes, X).sum() if self._top else 0.0
                insists = np.inf if level == self._top else -1e200
                known[level] = (insists if criterion.top_only else gain - np.log(self._costs[level]), X)
        best = max((level for level in levels if len(known[level][1])), key=lambda level: known[level][0], default=None)
        return taken.take(slice(0)) if best is None else Runs.of(known[best][1], best)

    @cached_property
    def _useful(self) -> list[int]:
        """The levels that have had a result."""
        return np.flatnonzero(self._sites.any(axis=0)).tolist()

    def propose(self, count: int, pending: Sequence[Point] = (), budget: float = np.inf) -> list[dict[str, Value]]:
        """The next `count` runs, each chosen with the pending ones and those before it in mind.

        There are fewer, or none, if the region has no more that have not been made, or if `budget` cannot pay for them.
        """
        waiting = self._encode(pending)
        taken = self._tried + waiting
        schedule = Schedule(self._costs, taken.counts(self._top + 1), budget)
        size, (sites, at_top) = self.goal.opening.size(self.region.space), self._fewest_sites
        modelled = sites > min(size, sum(schedule.opening(size))) // 2 and at_top >= min(2, size)
        hopeful = None if modelled else sorted({*self._useful} - {self._top} | {*waiting.levels.tolist()})
        chosen = opening_runs(self.region, self.goal.opening, count, taken, schedule, self.seed, hopeful)
        if modelled and len(chosen) < count:
            with suitable_threads(len(taken)):
                belief, latest = self._belief, waiting + chosen
                while len(chosen) < count:
                    belief = self._believing(belief, latest)
                    if not len(latest := self._due(belief, taken + chosen, schedule.after(chosen.levels))):
                        break
                    chosen += latest
        return self._decode(chosen)

    def _due(self, belief: Belief, taken: Runs, schedule: Schedule) -> Runs:
        """The best run at the levels whose turn it is or, if those have none left, at any that can be paid for."""
        run = self._best(belief, taken, schedule.allowed(self._useful, self._fewest_sites[1] < TESTING_RUNS))
        if len(run) or not self._top:
            return run
        return self._best(belief, taken, [level for level in self._useful if schedule.affords(self._costs[level])])

    def _next_run(self) -> NextRun:
        run = self._best(self._belief, self._tried, self._useful)
        level = int(run.levels[0]) if len(run) else self._top
        return NextRun(run.X, self._top - level, float(self._costs[level]))

    @cached_property
    def answer(self) -> Answer:
        """The goal's answer from the finished runs. An InputError if an output has no top-fidelity result yet."""
        with suitable_threads(len(self._done)):
            return self.goal.answer(self._belief, self._next_run)

    def enough(self) -> str | None:
        """The reason to stop, if the goal has a rule and the runs bear it out. It fits nothing otherwise."""
        if not self.goal.stops or too_few_to_conclude(*self._fewest_sites, self.region.space):
            return None
        at_top = [self._results(output)[self._done.levels == self._top] for output in self.goal.outputs]
        if all(np.nanmin(results) == np.nanmax(results) for results in at_top):
            return None
        with suitable_threads(len(self._done)):
            return self.goal.enough(self._belief, lambda: self.answer)
