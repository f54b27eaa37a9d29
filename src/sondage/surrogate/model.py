"""The fitted surrogate as users see it: named inputs and their own units around a pool."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage.arrays import Array, Indices, blocks
from sondage.display import Tabled
from sondage.errors import InputError
from sondage.gp.linalg import ROWS_WORTH_THREADS, spare_cores, suitable_threads
from sondage.limits import MAX_SAMPLE_POINTS, MAX_SAMPLE_VALUES
from sondage.names import listing, match
from sondage.space import Input, Space
from sondage.space.columns import Columns, split
from sondage.surrogate import storage
from sondage.surrogate.fidelities import Label, cells_of, position
from sondage.surrogate.help import help_by_level
from sondage.surrogate.mixture import Prediction
from sondage.surrogate.pool import Pool
from sondage.surrogate.results import checked, output_values
from sondage.surrogate.validation import Validation, validate

if TYPE_CHECKING:
    from sondage.surrogate.sensitivity import Sensitivity

REFERENCE_POINTS_PER_BLOCK = 2048

# Part of the work holds the interpreter's lock, so more threads than this gain nothing.
PAIRS_WORTH_THREADS, MOST_THREADS = 2_000_000, 3


def generator(seed: int, *streams: int) -> np.random.Generator:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number of 0 or more.")
    return np.random.default_rng([seed, *streams])


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate(Tabled):
    """A weighted pool of fitted members. It never changes: `condition` returns another."""

    space: Space
    pool: Pool
    output: str = "y"
    blank_rows: int = 0  # left out of the fit because they had no result
    excluded: tuple[str, ...] = ()  # members of weight 0
    fidelities: tuple[Label, ...] = ()  # cheapest first; none for a model of one fidelity

    @property
    def inputs(self) -> dict[str, Input]:
        """Each input's range, options or law, in the order of array columns."""
        return dict(self.space.inputs)

    @property
    def weights(self) -> dict[str, float]:
        found = {name: float(self.pool.weights[own].sum()) for name, own in self.pool.groups.items()}
        return found | dict.fromkeys(self.excluded, 0.0)

    @property
    def diagnostics(self) -> dict[str, Any]:
        """How well each sampler converged, by member. Empty where nothing was sampled."""
        return dict(self.pool.findings.get("diagnostics", {}))

    @property
    def rows(self) -> int:
        """How many rows were fitted. A run that was repeated with the same result counts once."""
        return self.pool.rows

    def __repr__(self) -> str:
        blank = f" ({self.blank_rows} more had no result)" if self.blank_rows else ""
        lines = [f"Surrogate of {self.output} from {self.rows} runs{blank}; inputs: {listing(self.space.names, 30)}"]
        if self.fidelities:
            counts = (f"{len(self.pool.level(d).data)} at {self.fidelities[-1 - d]}" for d in self.pool.depths[::-1])
            lines.append(f"Runs by fidelity: {listing(counts, 32)}. It predicts fidelity {self.fidelities[-1]}.")
        lines += [self.pool.findings["note"]] if "note" in self.pool.findings else []
        return "\n".join(lines + [f"  {weight:6.1%}  {name}" for name, weight in self.weights.items()])

    def _depth(self, fidelity: Any) -> int:
        depth = 0 if fidelity is None else len(self.fidelities) - 1 - position(fidelity, self.fidelities)
        if depth not in self.pool.depths:
            raise InputError(
                f"No run at fidelity {fidelity!r} had a result when the model was fitted. Fit it with some."
            )
        return depth

    def member(self, name: str) -> "Surrogate":
        """One member as a surrogate of its own."""
        groups = self.pool.groups
        return replace(self, pool=self.pool.keeping(groups[match(name, groups, "member")]), excluded=())

    def predict(self, X: Any, noise: bool = False, fidelity: Any = None) -> Prediction:
        """The noise-free response at each point, or with `noise=True` a new measurement.

        It is that of the top fidelity, unless another is named.
        """
        if not isinstance(noise, bool | np.bool_):
            raise InputError(f"noise is {noise!r}. Give True to predict a measurement; its size comes from the fit.")
        columns = self.space.encode(X)
        is_worth_sharing = self.rows < ROWS_WORTH_THREADS and len(columns) * self.rows > PAIRS_WORTH_THREADS
        threads = min(spare_cores(), MOST_THREADS) if is_worth_sharing else 1
        with suitable_threads(self.rows):
            law = self.pool.predict(columns, noise, self._depth(fidelity), threads)
            return Prediction(**vars(law), outside=self.space.outside(columns))

    def gradient(self, X: Any) -> Array:
        """(m, d) derivatives of the predicted mean, in the user's units; 0 for categories."""
        columns = self.space.encode(X)
        with suitable_threads(self.rows):
            return self.pool.gradient(columns) * self.space.slopes(columns)

    def sample(self, X: Any, count: int = 1, seed: int = 0, fidelity: Any = None) -> Array:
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
            rng, depth = generator(seed), self._depth(fidelity)
            return self.pool.sample(columns, count, rng, depth) if len(columns) else np.empty((count, 0))

    def value_of_information(self, candidates: Any, reference: Any = None, fidelity: Any = None) -> Array:
        """For a run at each candidate, the expected fall in mean squared error over the reference points.

        Without reference points, the candidates serve as them. The runs may be at a cheaper `fidelity`; the
        error is always that of the top one.
        """
        columns = self.space.encode(candidates)
        points = columns if reference is None else self.space.encode(reference)
        if not len(points):
            raise InputError("There are no reference points. Give the points at which the error matters.")
        gains, depth = np.zeros(len(columns)), self._depth(fidelity)
        with suitable_threads(self.rows):
            for block in blocks(len(points), REFERENCE_POINTS_PER_BLOCK):
                gains += self.pool.information(points[block], depth)(columns) * len(points[block]) / len(points)
        return gains

    def condition(self, X: Any, y: Any, noise: Any = None, fidelity: Any = None) -> "Surrogate":
        """The surrogate that has also seen these runs: hyperparameters kept, weights updated by Bayes' rule.

        `noise` is for a model that was given its noise; it defaults to the median of that. A model of several
        fidelities needs the runs' `fidelity`: one for all, or one for each.
        """
        if self.pool.data.noise is None and noise is not None:
            raise InputError("This model learnt its noise, so the new rows share it. Leave noise out.")
        source, pool = split(X, len(self.space)), self.pool
        given, depths = np.isfinite(output_values(y, source)), self._depths(fidelity, source)
        with suitable_threads(self.rows):
            for depth in np.unique(depths)[::-1].tolist() or [0]:
                known = pool.level(depth).data
                sd = np.median(known.noise) if known.noise is not None and noise is None else noise
                more = checked(self.space, X, y, sd, known, depths == depth).data
                pool = pool.condition(more, depth) if len(more) else pool
        excluded = tuple(name for name in self.weights if name not in pool.groups)
        return replace(self, pool=pool, blank_rows=self.blank_rows + int((~given).sum()), excluded=excluded)

    def _depths(self, fidelity: Any, source: Columns) -> Indices:
        if fidelity is None and len(self.fidelities) > 1:
            raise InputError(f"Say which fidelity the new runs were made at: {listing(self.fidelities)}.")
        if np.ndim(fidelity) == 0:
            return np.full(len(source.values[0]), self._depth(fidelity))
        cells = cells_of(fidelity, source)
        depths = {cell: self._depth(cell) for cell in set(cells)}
        return np.array([depths[cell] for cell in cells], np.intp)

    def validate(self) -> Validation:
        """Leave-one-out figures: for the mixture, in `.members` for each member, in `.fidelities` by level."""
        return self._validation

    @cached_property
    def _validation(self) -> Validation:
        with suitable_threads(self.rows):
            return replace(validate(self.pool), fidelities=help_by_level(self.pool, self.space, self.fidelities))

    def sensitivity(self, seed: int = 0, points: int = 8192) -> "Sensitivity":
        """First-order and total Sobol indices over the inputs' ranges or laws, with intervals.

        Fewer `points` are quicker, and give wider intervals.
        """
        from sondage.surrogate.sensitivity import sensitivity

        with suitable_threads(self.rows):
            return sensitivity(self.pool, self.space, generator(seed), points)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON, for `sd.load`."""
        storage.write(path, storage.document_of(vars(self)))


def load(path: str | os.PathLike[str]) -> Surrogate | Any:
    """Opens a saved model. The file is only data: opening it runs no code."""
    from sondage.surrogate.fields import FieldSurrogate

    def build(document: dict[str, Any]) -> Surrogate | FieldSurrogate:
        is_field = "models" in document
        return FieldSurrogate.from_document(document) if is_field else Surrogate(**storage.fields_of(document))

    return storage.read(path, build)
