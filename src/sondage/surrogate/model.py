"""The fitted surrogate as users see it: named inputs and their own units around a pool."""

import os
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage.arrays import Array, blocks
from sondage.errors import InputError
from sondage.gp.linalg import suitable_threads
from sondage.limits import MAX_SAMPLE_POINTS, MAX_SAMPLE_VALUES
from sondage.names import listing, match
from sondage.space import Input, Space
from sondage.surrogate import storage
from sondage.surrogate.mixture import Prediction
from sondage.surrogate.pool import Pool
from sondage.surrogate.results import checked
from sondage.surrogate.validation import Validation, validate

if TYPE_CHECKING:
    from sondage.surrogate.sensitivity import Sensitivity

REFERENCE_POINTS_PER_BLOCK = 2048


def generator(seed: int, *streams: int) -> np.random.Generator:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number of 0 or more.")
    return np.random.default_rng([seed, *streams])


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate:
    """A weighted pool of fitted members. It never changes: `condition` returns another."""

    space: Space
    pool: Pool
    output: str = "y"
    blank_rows: int = 0  # left out of the fit because they had no result
    excluded: tuple[str, ...] = ()  # members of weight 0

    @property
    def inputs(self) -> dict[str, Input]:
        """Each input's range, options or law, in the order of array columns."""
        return dict(self.space.inputs)

    @property
    def weights(self) -> dict[str, float]:
        pairs = zip(self.pool.members, self.pool.weights.tolist(), strict=True)
        return {member.name: weight for member, weight in pairs} | dict.fromkeys(self.excluded, 0.0)

    @property
    def rows(self) -> int:
        """How many rows were fitted. A run that was repeated with the same result counts once."""
        return len(self.pool.data)

    def __repr__(self) -> str:
        blank = f" ({self.blank_rows} more had no result)" if self.blank_rows else ""
        lines = [f"Surrogate of {self.output} from {self.rows} runs{blank}; inputs: {listing(self.space.names, 30)}"]
        return "\n".join(lines + [f"  {weight:6.1%}  {name}" for name, weight in self.weights.items()])

    def member(self, name: str) -> "Surrogate":
        """One member as a surrogate of its own."""
        members = {member.name: member for member in self.pool.members}
        return replace(
            self,
            pool=Pool([members[match(name, members, "member")]], np.ones(1), self.pool.data),
            excluded=(),
        )

    def predict(self, X: Any, noise: bool = False) -> Prediction:
        """The noise-free response at each point, or with `noise=True` a new measurement there."""
        if not isinstance(noise, bool | np.bool_):
            raise InputError(f"noise is {noise!r}. Give True to predict a measurement; its size comes from the fit.")
        columns = self.space.encode(X)
        with suitable_threads(self.rows):
            return Prediction(**vars(self.pool.predict(columns, noise)), outside=self.space.outside(columns))

    def gradient(self, X: Any) -> Array:
        """(m, d) derivatives of the predicted mean, in the user's units; 0 for categories."""
        columns = self.space.encode(X)
        with suitable_threads(self.rows):
            return self.pool.gradient(columns) * self.space.slopes(columns)

    def sample(self, X: Any, count: int = 1, seed: int = 0) -> Array:
        """(count, m) joint draws of the noise-free response."""
        columns = self.space.encode(X)
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"The number of draws is {count!r}. Give a whole number of 1 or more.")
        if len(columns) > MAX_SAMPLE_POINTS or count * len(columns) > MAX_SAMPLE_VALUES:
            raise InputError(
                f"{count:,} joint draws at {len(columns):,} points are past the limits of {MAX_SAMPLE_POINTS:,} "
                f"points and {MAX_SAMPLE_VALUES:,} values. Ask for fewer."
            )
        with suitable_threads(max(self.rows, len(columns))):
            return self.pool.sample(columns, count, generator(seed)) if len(columns) else np.empty((count, 0))

    def value_of_information(self, candidates: Any, reference: Any = None) -> Array:
        """For a run at each candidate, the expected fall in mean squared error over the reference points.

        Without reference points, the candidates serve as them.
        """
        columns = self.space.encode(candidates)
        points = columns if reference is None else self.space.encode(reference)
        if not len(points):
            raise InputError("There are no reference points. Give the points at which the error matters.")
        gains = np.zeros(len(columns))
        with suitable_threads(self.rows):
            for block in blocks(len(points), REFERENCE_POINTS_PER_BLOCK):
                gains += self.pool.information(points[block])(columns) * len(points[block]) / len(points)
        return gains

    def condition(self, X: Any, y: Any, noise: Any = None) -> "Surrogate":
        """The surrogate that has also seen these runs: hyperparameters kept, weights updated by Bayes' rule.

        `noise` is for a model that was given its noise; it defaults to the median of that.
        """
        known = self.pool.data
        if known.noise is None and noise is not None:
            raise InputError("This model learnt its noise, so the new rows share it. Leave noise out.")
        if known.noise is not None and noise is None:
            noise = np.median(known.noise)
        more = checked(self.space, X, y, noise, known)
        with suitable_threads(self.rows):
            pool = self.pool.condition(more.data) if len(more.data) else self.pool
        excluded = tuple(name for name in self.weights if name not in [member.name for member in pool.members])
        return replace(self, pool=pool, blank_rows=self.blank_rows + more.blank, excluded=excluded)

    def validate(self) -> Validation:
        """Leave-one-out figures for the mixture, and in `.members` for each member."""
        with suitable_threads(self.rows):
            return validate(self.pool)

    def sensitivity(self, seed: int = 0) -> "Sensitivity":
        """First-order and total Sobol indices over the inputs' ranges or laws, with intervals."""
        from sondage.surrogate.sensitivity import sensitivity

        with suitable_threads(self.rows):
            return sensitivity(self.pool, self.space, generator(seed))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON, for `sd.load`."""
        storage.write(path, vars(self))


def load(path: str | os.PathLike[str]) -> Surrogate:
    """Opens a saved model. The file is only data: opening it runs no code."""
    return Surrogate(**storage.read(path))
