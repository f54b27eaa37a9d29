"""A study as a generator of the gest-api standard, for libEnsemble, Xopt and optimas. It needs the extra `gest`."""

import math
from collections.abc import Mapping
from numbers import Real as Number
from typing import Any

import numpy as np
from gest_api import vocs as standard
from gest_api.generator import Generator as StandardGenerator

from sondage.errors import InputError
from sondage.goals.goal import Goal
from sondage.goals.learn import Learn
from sondage.goals.optimise import Maximize, Minimize, Pareto
from sondage.goals.quantities import Above, Below, Limit
from sondage.names import listing, match
from sondage.space import Choice, Input, Integer, Real
from sondage.study.study import Study

ID = "_id"


def _input(name: str, variable: Any) -> Input:
    if isinstance(variable, standard.DiscreteVariable):
        if any(isinstance(value, bool) or not isinstance(value, Number) for value in variable.values):
            return Choice(variable.values)
        values = sorted(variable.values)
        gaps = np.diff(values)
        if len(values) > 2 and (gaps == 1).all() and all(isinstance(value, int) for value in values):
            return Integer(values[0], values[-1])
        if len(values) > 2 and np.allclose(gaps, gaps[0], rtol=1e-9, atol=0):
            return Real(values[0], values[-1], step=float(f"{gaps.mean():.12g}"))
        return Choice(values)
    if not isinstance(variable, standard.ContinuousVariable) or not np.isfinite(variable.domain).all():
        raise InputError(f"The variable {name!r} has no finite range or set of values. Give it one.")
    return (Integer if np.dtype(variable.dtype).kind in "iu" else Real)(*variable.domain)


def _limits(name: str, constraint: Any) -> list[Limit]:
    if isinstance(constraint, standard.BoundsConstraint):
        return [Above(name, constraint.range[0]), Below(name, constraint.range[1])]
    return [(Below if isinstance(constraint, standard.LessThanConstraint) else Above)(name, constraint.value)]


def _goal(vocs: Any) -> Goal:
    kinds = standard.MinimizeObjective, standard.MaximizeObjective, standard.ExploreObjective
    low, high, explored = ([n for n, each in vocs.objectives.items() if isinstance(each, kind)] for kind in kinds)
    limits = [limit for name, constraint in vocs.constraints.items() for limit in _limits(name, constraint)]
    if not vocs.objectives or (explored and (low or high or limits)):
        raise InputError(
            "The VOCS must have objectives to minimise or maximise, or else only objectives to explore and no "
            "constraints. For anything else give a goal, such as goal=sd.LevelSet('y', below=1)."
        )
    if explored:
        return Learn(explored)
    if len(low + high) > 1:
        return Pareto(low, high, constraints=limits)
    return (Minimize if low else Maximize)((low + high)[0], constraints=limits)


def _number(value: Any, name: str) -> float:
    try:
        return math.nan if value is None else float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise InputError(f"The result {name!r} is {value!r}. Give one number, or NaN if the run failed.") from None


class Generator(StandardGenerator):  # type: ignore[misc]
    """Suggests runs for a VOCS. `study` is the `sd.Study` behind it, for the answer and the report.

    goal: in place of the one that the objectives and constraints describe.
    inputs: for some variables, what a VOCS cannot say, such as a log scale or a law.
    batch_size: how many points `suggest` gives when it is not told.
    options: `path`, `seed`, `rules`, `noise` and the other keywords of `sd.Study`.
    """

    returns_id = True

    def __init__(
        self,
        vocs: Any,
        goal: Goal | None = None,
        *,
        inputs: Mapping[str, Any] | None = None,
        batch_size: int = 1,
        **options: Any,
    ) -> None:
        super().__init__(vocs)
        if refused := [name for name in ("fidelities", "samples") if options.get(name)]:
            raise InputError(f"A generator's points have no place for {refused[0]}. Use sd.Study itself.")
        own = {match(name, vocs.variables, "variable"): kind for name, kind in (inputs or {}).items()}
        space = {name: own[name] if name in own else _input(name, each) for name, each in vocs.variables.items()}
        goal = goal or _goal(vocs)
        if absent := [name for name in goal.outputs if name not in vocs.output_names]:
            raise InputError(f"The goal needs {listing(absent)}. Add that to the VOCS as an observable.")
        self.vocs, self.batch_size, self._needed = vocs, batch_size, goal.outputs
        self._observed = [name for name, each in vocs.observables.items() if np.dtype(each.dtype).kind in "fiub"]
        self._outputs = list(dict.fromkeys([*goal.outputs, *vocs.objectives, *vocs.constraints, *self._observed]))
        self.study = Study(space, goal, **{"outputs": self._outputs, **options})
        self._suggested: set[int] = set()

    def _validate_vocs(self, vocs: Any) -> None:
        if not isinstance(vocs, standard.VOCS):
            raise InputError(f"vocs is {vocs!r}. Give a gest_api.vocs.VOCS.")
        for name, each in [*vocs.variables.items(), *vocs.objectives.items(), *vocs.constraints.items()]:
            if np.dtype(each.dtype).shape or isinstance(each, standard.ContextualVariable):
                raise InputError(f"{name!r} is an array or is contextual. Give scalars, and variables that can be set.")

    def suggest(self, num_points: int | None = None) -> list[dict[str, Any]]:
        """Exactly so many points, chosen with those in mind whose results are still out."""
        if num_points == 0:
            return []
        count = self.batch_size if num_points is None else num_points
        runs = self.study.ask(count)
        if len(runs) < count:
            self.study.cancel(*(run.id for run in runs))
            raise InputError(f"{count} points were asked for, but only {len(runs)} are left that have not been tried.")
        self._suggested |= {run.id for run in runs}
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        return [{**self._as_declared(run.inputs), **constants, ID: run.id} for run in runs]

    def _as_declared(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A grid's 4.0 goes out as the 4 that the set holds."""
        found = dict(point)
        for name, value in point.items():
            if (values := getattr(self.vocs.variables[name], "values", None)) and isinstance(value, float):
                gaps = {option: abs(float(option) - value) for option in values if isinstance(option, Number)}
                found[name] = min(gaps, key=gaps.__getitem__)
        return found

    def ingest(self, results: list[dict[str, Any]]) -> None:
        """A point whose needed results are all NaN or None has failed. Points without an id are runs made elsewhere."""
        checked, earlier = list(map(self._checked, results)), []
        pending = {tuple(self._as_declared(run.inputs).values()): run.id for run in self.study.pending}
        for run_id, inputs, outputs in checked:
            # Some drivers drop the id, and the run would otherwise be pending for ever.
            run_id = pending.pop(tuple(inputs.values()), None) if run_id is None else run_id
            has_failed = not any(math.isfinite(outputs[name]) for name in self._needed)
            if run_id is None:
                earlier.append({**inputs, **outputs, "status": "failed" if has_failed else "done"})
            elif has_failed:
                self.study.fail(run_id, f"The run gave no {listing(self._needed)}.", inputs=inputs)
            else:
                self.study.tell(run_id, outputs, inputs=inputs)
        if earlier:
            self.study.add(earlier)

    def _checked(self, point: Mapping[str, Any]) -> tuple[int | None, dict[str, Any], dict[str, float]]:
        """Keys that the VOCS does not name are a driver's own, and are passed over."""
        wanted = [*self.vocs.variables, *([] if point.get("xopt_error") else self._needed)]
        if absent := [name for name in wanted if name not in point]:
            raise InputError(f"A point has no {listing(absent)}. Give every variable, objective and constraint.")
        inputs = {name: np.asarray(point[name]).item() for name in self.vocs.variables}
        present = [n for n in self._outputs if n in self._needed or (n in point and np.size(point[n]) == 1)]
        given = point.get(ID)
        if given is None or given != given:  # A data frame has NaN where there is no id.
            run_id = None
        else:
            run_id = self.study[int(given) if isinstance(given, float) and given.is_integer() else given].id
        return run_id, inputs, {name: _number(point.get(name), name) for name in present}

    def finalize(self) -> None:
        """Cancels the points that never came back. A result that is ingested later still counts."""
        self.study.cancel(*(run.id for run in self.study.pending if run.id in self._suggested))
