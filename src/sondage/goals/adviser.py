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
from sondage.goals.goal import Answer, Belief, Goal
from sondage.goals.opening import first_runs
from sondage.goals.search import best_run, untaken
from sondage.gp.linalg import suitable_threads
from sondage.gp.spec import GP
from sondage.space import Region, Value
from sondage.space.columns import split
from sondage.surrogate.choosing import Memory, Weights
from sondage.surrogate.fitting import fit_results
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.results import checked

Point = Mapping[str, Value]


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


@dataclass(frozen=True)
class ModelOptions:
    """As the keywords of `fit`. `noise` may be a dict by output."""

    pool: Sequence[GP] | None = None
    weights: Weights = "auto"
    noise: float | Mapping[str, float] | None = None


@dataclass
class Adviser:
    """`memory` is the `.memory` of an earlier adviser for the same inputs: it makes fits much quicker."""

    region: Region
    goal: Goal
    history: History
    seed: int = 0
    options: ModelOptions = field(default_factory=ModelOptions)
    memory: dict[str, Memory] = field(default_factory=dict)  # plain JSON values, updated as models are fitted

    def __post_init__(self) -> None:
        self._inherited, self.memory = self.memory, dict(self.memory)
        self._models: dict[str, Surrogate] = {}

    def _encode(self, points: Sequence[Point]) -> Array:
        return self.region.space.encode(list(points))

    @cached_property
    def _done(self) -> Array:
        return self._encode([run.inputs for run in self.history.done])

    @cached_property
    def _failed(self) -> Array:
        return self._encode(self.history.failed)

    def _results(self, output: str) -> Array:
        return np.array([run.outputs.get(output, np.nan) for run in self.history.done], float)

    def model(self, output: str) -> Surrogate:
        if output not in self._models:
            space, done, noise = self.region.space, self.history.done, self.options.noise
            if not np.isfinite(self._results(output)).any():
                raise InputError(f"No run has a result for {output!r} yet. Make or add some runs first.")
            points = replace(split([run.inputs for run in done]), index=[run.id for run in done], noun="run")
            results = checked(
                space,
                points,
                self._results(output),
                noise.get(output) if isinstance(noise, Mapping) else noise,
            )
            self._models[output], self.memory[output] = fit_results(
                space,
                output,
                results,
                self.options.pool,
                self.options.weights,
                self.seed,
                self.memory.get(output),
            )
        return self._models[output]

    @cached_property
    def _fewest_sites(self) -> int:
        """Distinct runs with a result, for the output that has fewest."""
        return min(len(np.unique(self._done[np.isfinite(self._results(o))], axis=0)) for o in self.goal.outputs)

    @cached_property
    def _crashes(self) -> Crashes | None:
        """A run that could not give one of the goal's outputs counts, or the search would go back there for ever."""
        partial = ~self._complete & np.array([run.gave_way for run in self.history.done], bool)
        failed = np.vstack([self._done[partial], self._failed])
        return Crashes.learn(self._done[~partial], failed, self.region.space.categorical) if len(failed) else None

    @cached_property
    def _complete(self) -> Mask:
        return np.asarray(np.isfinite([self._results(output) for output in self.goal.outputs]).all(axis=0))

    @cached_property
    def _belief(self) -> Belief:
        pools = {output: self.model(output).pool for output in self.goal.outputs}
        made = self._done[self._complete]
        rows = {x.tobytes(): run.inputs for x, run in zip(self._done, self.history.done, strict=True)}
        return Belief(pools, self.region, self._crashes, made, made[:0], rows, self.seed, self._earlier)

    def _earlier(self) -> Belief:
        return replace(self, history=replace(self.history, done=self.history.done[:-1]), memory=self._inherited)._belief

    def _believing(self, belief: Belief, pending: Array) -> Belief:
        pools = {output: pool.believe(pending) for output, pool in belief.pools.items()}
        made, waiting = np.vstack([belief.made, pending]), np.vstack([belief.pending, pending])
        return replace(belief, pools=pools, made=made, pending=waiting)

    def _best(self, belief: Belief, taken: Array) -> Array:
        rng = generator(self.seed, 2, len(taken))
        return best_run(self.goal.criterion(belief), self.region, taken, rng, self._crashes)

    @cached_property
    def _tried(self) -> Array:
        return np.vstack([self._done, self._failed, self._encode(self.history.lost)])

    @cached_property
    def _best_now(self) -> Array:
        return self._best(self._belief, self._tried)

    def propose(self, count: int, pending: Sequence[Point] = ()) -> list[dict[str, Value]]:
        """The next `count` runs, each chosen with the pending ones and those before it in mind.

        There are fewer, or none, if the region has no more that have not been made.
        """
        waiting = self._encode(pending)
        taken, size = np.vstack([self._tried, waiting]), self.goal.opening.size(self.region.space)
        modelled = self._fewest_sites > size // 2
        blind = max(min(size - len(taken), count), 0) if modelled else count
        chosen = first_runs(self.region, self.goal.opening, blind, taken, self.seed) if blind else taken[:0]
        if modelled and len(chosen) < count:
            with suitable_threads(len(taken)):
                belief, unknown = self._belief, np.vstack([waiting, chosen])
                while len(chosen) < count:
                    belief = self._believing(belief, untaken(unknown, taken[:0]))
                    unknown = self._best(belief, np.vstack([taken, chosen])) if len(unknown) else self._best_now
                    if not len(unknown):
                        break
                    chosen = np.vstack([chosen, unknown])
        return self.region.decode(chosen)

    @cached_property
    def answer(self) -> Answer:
        """The goal's answer from the finished runs. An InputError if an output has no result yet."""
        with suitable_threads(len(self._done)):
            return self.goal.answer(self._belief, lambda: self._best_now)

    def enough(self) -> str | None:
        """The reason to stop, if the goal has a rule and the runs bear it out. It fits nothing otherwise."""
        if not self.goal.stops or self._fewest_sites < 4 * len(self.region.space) + 4:
            return None
        if any(np.nanmin(self._results(o)) == np.nanmax(self._results(o)) for o in self.goal.outputs):
            return None
        with suitable_threads(len(self._done)):
            return self.goal.enough(self._belief, lambda: self.answer)
