"""`sd.Calibrate`: the inputs whose outputs match measurements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.goals.goal import Answer, Belief, Criterion, Goal, NextRun, Opening
from sondage.goals.settings import optional_positive, output_name, positive
from sondage.goals.wording import figure
from sondage.limits import MAX_MEASUREMENTS
from sondage.names import listing, match
from sondage.space import Space, Value
from sondage.space.inputs import finite

if TYPE_CHECKING:
    import pandas as pd

    from sondage.goals.calibration.matching import Matching

# The models' error is small beside the noise below this share of it.
SMALL_ERROR = 0.5


@dataclass(frozen=True)
class Calibration(Answer):
    """Misfits are root mean squares, in sds of the noise or, if none was given, of each output over the inputs."""

    inputs: dict[str, Any]  # those that match best
    misfit: float  # expected there, the models' error included
    matches: bool | None  # None while it is too early to say
    predicted: dict[str, float]
    residuals: dict[str, float]  # predicted minus measured, in the misfit's units
    intervals: dict[str, tuple[float, float]]  # 95% of the samples, for each number
    solutions: list[dict[str, Any]]  # the inputs, misfit and share of each separate group of samples
    noise: dict[str, float]  # the sds that the samples allow for
    noise_given: bool
    surrogate_error: float  # over the samples, as a share of that noise
    settled: bool  # whether the models are good enough that more runs would change little
    _samples: list[dict[str, Value]] = field(repr=False, compare=False)
    _space: Space = field(repr=False, compare=False)

    @property
    def samples(self) -> pd.DataFrame:
        """Draws from the inputs' posterior, a row each."""
        import pandas as pd

        return pd.DataFrame(map(self._space.expanded, self._samples))

    def _shown(self, inputs: Mapping[str, Any]) -> str:
        widths = {name: high - low for name, (low, high) in self.intervals.items()}
        return listing((f"{name} = {figure(value, widths.get(name, 0), 3)}" for name, value in inputs.items()), 200)

    def _verdict(self) -> str:
        unit = "times the noise" if self.noise_given else "of the outputs' spread"
        misfit = f"a misfit of {self.misfit:.3g} {unit}"
        if self.matches:
            return f"The measurements are matched, with {misfit}, by {self._shown(self.inputs)}."
        closest = f"The closest, with {misfit}, are {self._shown(self.inputs)}."
        if self.matches is None:
            return f"No inputs are known to match the measurements yet, but more runs may find some. {closest}"
        worst = max(self.residuals, key=lambda name: abs(self.residuals[name]))
        return (
            f"No inputs can match the measurements. {closest} There, {worst} is furthest off, at "
            f"{self.predicted[worst]:.4g}. Check the measurements, their units and noise, the bounds and the simulator."
            + " A field may need a map of a larger size, or another method."
            * bool(self._space.fields)
        )

    def sentences(self) -> list[str]:
        lines = [self._verdict()]
        if self.matches is False:
            return lines
        if len(self.solutions) > 1:
            lines.append(f"There are {len(self.solutions)} separate solutions:")
            lines += [f"  {s['share']:.0%} likely: {self._shown(s['inputs'])}" for s in self.solutions]
        spans = [f"{n} from {figure(a, b - a, 3)} to {figure(b, b - a, 3)}" for n, (a, b) in self.intervals.items()]
        lines += [f"With 95% probability: {listing(spans, 200)}."] * bool(spans)
        if not self.noise_given:
            lines.append("No noise was given, so it is judged from what the best inputs leave unexplained.")
        if self.surrogate_error > SMALL_ERROR:
            lines.append(
                f"The model's own error is {self.surrogate_error:.2g} times the noise, so more runs would help."
            )
        return lines


class Calibrate(Goal):
    """Find the inputs whose outputs match the `measured` ones. Inputs' laws are their priors.

    noise: the measurements' standard deviation: one number, or one per output. If left out, it is inferred.
    tolerance: stop once the misfit is this small, or cannot become so.
    """

    kind: ClassVar[str] = "calibrate"
    opening: ClassVar[Opening] = Opening(2, 2)

    def __init__(
        self,
        measured: Mapping[str, float],
        noise: float | Mapping[str, float] | Sequence[float] | None = None,
        *,
        tolerance: float | None = None,
    ) -> None:
        if not hasattr(measured, "items") or not len(measured):
            raise InputError(f"The measurements are {measured!r}. Give them by output, as in {{'y1': 3.2, 'y2': 0.7}}.")
        if len(measured) > MAX_MEASUREMENTS:
            raise InputError(
                f"There are {len(measured):,} measurements; the limit is {MAX_MEASUREMENTS}. Average neighbouring ones."
            )
        self.measured = {output_name(name): finite(y, f"The measurement of {name!r}") for name, y in measured.items()}
        self.noise, self.tolerance = self._noise(noise), optional_positive(tolerance, "tolerance")

    def _noise(self, noise: Any) -> dict[str, float] | None:
        if isinstance(noise, list | tuple) or (isinstance(noise, np.ndarray) and noise.ndim):
            if len(noise) != len(self.measured):
                raise InputError(f"noise has {len(noise)} values for {len(self.measured)} outputs. Give one for each.")
            noise = dict(zip(self.measured, noise, strict=True))
        if not hasattr(noise, "items"):
            is_exact = noise is None or finite(noise, "noise") == 0
            return None if is_exact else dict.fromkeys(self.measured, positive(noise, "noise"))
        given = {match(str(name), self.measured, "measured output"): sd for name, sd in noise.items()}
        if missing := [name for name in self.measured if name not in given]:
            raise InputError(f"There is no noise for {listing(missing)}. Give it for every output, or as one number.")
        return {name: positive(given[name], f"The noise of {name!r}") for name in self.measured}

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.measured)

    def is_slow_to_answer(self, space: Space) -> bool:
        return True

    @property
    def stops(self) -> bool:
        return self.tolerance is not None

    def check(self, space: Space) -> None:
        """Any inputs will do."""

    def _matching(self, belief: Belief, fine: bool = False) -> Matching:
        from sondage.goals.calibration.matching import Matching
        from sondage.goals.calibration.mismatch import Mismatch

        return Matching(Mismatch(belief, self.measured, self.noise, fine))

    def criterion(self, belief: Belief) -> Criterion:
        from sondage.goals.calibration.choosing import criterion

        return criterion(self._matching(belief))

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Calibration:
        from sondage.goals.calibration.posterior import Posterior

        posterior, space = Posterior(self._matching(belief, fine=True)), belief.region.space
        mismatch, (peaks, shares) = posterior.matching.mismatch, posterior.solutions
        X = np.vstack([posterior.best, peaks])
        gaps, points = mismatch.at(X), [space.expanded(point) for point in belief.decode(X)]

        def by_output(values: Array) -> dict[str, float]:
            return dict(zip(self.measured, values.tolist(), strict=True))

        error = posterior.surrogate_error / posterior.noise
        rows = zip(points[1:], gaps.misfit[1:].tolist(), shares.tolist(), strict=True)
        return Calibration(
            inputs=points[0],
            misfit=float(gaps.misfit[0]),
            matches=posterior.matches,
            predicted=by_output(mismatch.measured + gaps.mean[0] * mismatch.scales),
            residuals=by_output(gaps.mean[0]),
            intervals=posterior.intervals,
            solutions=[{"inputs": point, "misfit": misfit, "share": share} for point, misfit, share in rows],
            noise=by_output(posterior.noise * mismatch.scales),
            noise_given=self.noise is not None,
            surrogate_error=error,
            settled=posterior.matches is False or (bool(posterior.matches) and error <= SMALL_ERROR),
            _samples=belief.decode(posterior.samples),
            _space=space,
        )

    def enough(self, belief: Belief, answer: Callable[[], Calibration]) -> str | None:
        matching, tolerance = self._matching(belief), self.tolerance or 0.0
        if matching.reached <= tolerance:
            # One match is not enough while the models are too rough to tell what else matches.
            is_settled = self.noise is None or answer().surrogate_error <= max(tolerance, 1)
            return "a run matches the measurements to within the tolerance" if is_settled else None
        # It must have seemed so one run ago too, since a single model can be too sure of itself.
        if matching.stands(tolerance) and self._matching(belief.earlier()).stands(tolerance):
            return "no inputs can bring the misfit down to the tolerance, and the closest are found"
        return None

    def state(self) -> dict[str, Any]:
        sds = set((self.noise or {}).values())
        noise = sds.pop() if len(sds) == 1 else self.noise
        return {"kind": self.kind, "measured": self.measured, "noise": noise, "tolerance": self.tolerance}
