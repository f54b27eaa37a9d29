"""Outputs that are curves or fields: a surrogate for each of a few columns, or for each pattern of many."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.links import Affine
from sondage.limits import MAX_FIELD_VALUES
from sondage.names import listing
from sondage.space import Input, Space
from sondage.space.columns import Columns, numbers, split
from sondage.surrogate import storage
from sondage.surrogate.basis import Basis
from sondage.surrogate.fidelities import Label, Levels, position
from sondage.surrogate.field_prediction import FieldPrediction
from sondage.surrogate.fitting import fit_rows
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.recipe import Recipe
from sondage.surrogate.results import (
    noise_values,
    refuse_false_results,
    refuse_output_as_input,
    refuse_reordered,
)
from sondage.surrogate.validation import FEWEST_SITES, Validation

MOST_SEPARATE_COLUMNS = 6
# Patterns are dropped once this many in a row cannot be predicted.
HOPELESS, PATIENCE = 0.1, 3


@dataclass(frozen=True, repr=False, eq=False)
class FieldSurrogate:
    """What `fit` returns for several columns of results."""

    outputs: list[str]
    models: Sequence[Surrogate]  # one per output, or per pattern of the basis
    basis: Basis | None = None
    # With a basis: the top fidelity's X and Y, side by side.
    top: Array = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def inputs(self) -> dict[str, Input]:
        return self.models[0].inputs

    @property
    def space(self) -> Space:
        return self.models[0].space

    @property
    def fidelities(self) -> tuple[Label, ...]:
        return self.models[0].fidelities

    @property
    def rows(self) -> int:
        return max(model.rows for model in self.models)

    @property
    def blank_rows(self) -> int:
        return max(model.blank_rows for model in self.models)

    def __repr__(self) -> str:
        blank = f" ({self.blank_rows} more had blanks)" if self.blank_rows else ""
        through = f" through {len(self.models)} patterns" if self.basis else ""
        return (
            f"Surrogate of {len(self.outputs)} outputs ({listing(self.outputs, 6)}){through}, "
            f"from {self.rows} runs{blank}; inputs: {listing(self.space.names, 30)}"
        )

    def _joined(self, laws: Sequence[Mixture], fidelity: Any = None) -> list[Mixture]:
        if not self.basis:
            return list(laws)
        shapes, centre = self.basis.shapes, self._centre(fidelity)
        mean = centre[:, None] + shapes.T @ [law.mean for law in laws]
        variance = self.basis.leftover[:, None] + shapes.T**2 @ [law.variance for law in laws] + 1e-300
        return [Mixture(np.ones(1), [Affine(0.0, 1.0)], mean.reshape(1, -1), variance.reshape(1, -1))]

    def _centre(self, fidelity: Any) -> Array:
        assert self.basis
        return np.asarray(self.basis.centres[-1 if fidelity is None else position(fidelity, self.fidelities)])

    def _refuse_size(self, count: int) -> None:
        if count * len(self.outputs) > MAX_FIELD_VALUES:
            raise InputError(
                f"That is {count * len(self.outputs):,} values; the limit is {MAX_FIELD_VALUES:,}. "
                "Ask for fewer points at a time."
            )

    def predict(self, X: Any, noise: bool = False, fidelity: Any = None) -> FieldPrediction:
        """Every figure of the prediction has shape (m, k)."""
        self._refuse_size(len(self.space.encode(X)))
        laws = [model.predict(X, noise, fidelity) for model in self.models]
        return FieldPrediction(self._joined(laws, fidelity), len(self.outputs), laws[0].outside)

    def sample(self, X: Any, count: int = 1, seed: int = 0, fidelity: Any = None) -> Array:
        """(count, m, k) joint draws. With a basis they are sums of its patterns, and lack what it leaves over."""
        seeds = generator(seed).integers(2**32, size=len(self.models)).tolist()
        first = self.models[0].sample(X, count, seeds[0], fidelity)
        self._refuse_size(first.size)
        others = (model.sample(X, count, own, fidelity) for model, own in zip(self.models[1:], seeds[1:], strict=True))
        draws = np.stack([first, *others], axis=-1)
        return self._centre(fidelity) + draws @ self.basis.shapes if self.basis else draws

    def gradient(self, X: Any) -> Array:
        """(m, k, d) derivatives of the predicted mean."""
        slopes = np.stack([model.gradient(X) for model in self.models], axis=1)
        return self.basis.shapes.T @ slopes if self.basis else slopes

    def validate(self) -> Validation:
        """Leave-one-out figures over all outputs, each weighed by its own spread in `q2`; `.members` has each one's."""
        if self.basis is None:
            each = [model.validate() for model in self.models]
        elif self.models[0].pool.data.neighbourhoods.max() + 1 < FEWEST_SITES:
            each = [self.models[0].validate()] * len(self.outputs)
        else:
            X, Y = np.hsplit(self.top, [len(self.space)])
            laws = [model.pool.held_out().take(KDTree(model.pool.data.X).query(X)[1]) for model in self.models]
            whole = self._joined(laws)[0]
            # The patterns were chosen with these runs among the rest, so a new run would miss by the leftover too.
            each = [
                Validation.of(whole.take(np.arange(j * len(X), (j + 1) * len(X))), y, float(leftover))
                for j, (y, leftover) in enumerate(zip(Y.T, self.basis.leftover, strict=True))
            ]
        scores = [figures.q2 for figures in each if np.isfinite(figures.q2)]
        whole_figures = replace(
            each[0],
            q2=float(np.mean(scores)) if scores else np.nan,
            rmse=float(np.sqrt(np.mean([figures.rmse**2 for figures in each]))),
            coverage=float(np.mean([figures.coverage for figures in each])),
            observed=np.concatenate([figures.observed for figures in each]),
            predicted=np.concatenate([figures.predicted for figures in each]),
        )
        # The leading pattern speaks for the fidelities, in its own units.
        helps = self.models[0].validate().fidelities if self.basis else {}
        return replace(
            whole_figures,
            members=dict(zip(self.outputs, each, strict=True)),
            fidelities=helps,
            groups=[],
            may_be_luck=all(figures.may_be_luck for figures in each),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model as JSON, for `sd.load`."""
        basis = self.basis and self.basis.state()
        models = [storage.document_of(vars(model)) for model in self.models]
        storage.write(path, {"outputs": self.outputs, "basis": basis, "top": self.top.tolist(), "models": models})

    @staticmethod
    def from_document(document: dict[str, Any]) -> "FieldSurrogate":
        models = [Surrogate(**storage.fields_of(each)) for each in document["models"]]
        basis = document["basis"] and Basis.from_state(document["basis"])
        model = FieldSurrogate(list(map(str, document["outputs"])), models, basis, np.array(document["top"], float))
        np.asarray_chkfinite(model.predict(model.space.decode(models[0].pool.data.X[:1])).std)
        return model


def checked_columns(y: Any, source: Columns) -> tuple[list[str], Array]:
    columns = split(y, 1)
    count, rows = len(columns.values), len(source.values[0])
    if len(columns.values[0]) != rows:
        raise InputError(f"X has {rows} rows but y has {len(columns.values[0])}. Give one row of results per run.")
    if count * rows > MAX_FIELD_VALUES:
        raise InputError(f"y has {count * rows:,} values; the limit is {MAX_FIELD_VALUES:,}. Thin its columns out.")
    refuse_reordered(y, "y", source)
    names = columns.names or [f"y{j + 1}" for j in range(count)]
    pairs = zip(names, columns.values, strict=True)
    return names, np.column_stack([numbers(values, f"The output {name!r}", source) for name, values in pairs])


def fit_field(
    X: Any, y: Any, noise: Any, levels: Levels | None, recipe: Recipe, inputs: Mapping[str, Any] | None, seed: int
) -> FieldSurrogate:
    source = split(X)
    names, Y = checked_columns(y, source)
    given = np.isfinite(Y)
    if not given.any(axis=0).all():
        raise InputError(f"The output {names[given.any(axis=0).argmin()]!r} has no result. Leave that column out.")
    separate = len(names) <= MOST_SEPARATE_COLUMNS
    whole = given.sum(axis=1) >= (1 if separate else len(names))
    if not whole.any():
        raise InputError(f"No row has all {len(names)} results. Leave out the columns with blanks, or fill them in.")
    space = Space.infer(source, inputs, whole)
    for name, values in zip(names, Y.T, strict=True):
        refuse_output_as_input(space, [name], source, values)

    def model(name: str, values: Array, sd: Any) -> Surrogate:
        return fit_rows(space, name, source, values, sd, levels, recipe, seed)[0]

    if separate:
        return FieldSurrogate(names, [model(name, values, noise) for name, values in zip(names, Y.T, strict=True)])

    rows, Y = whole.nonzero()[0], Y[whole]
    of_rows, count = (levels.of_rows[whole], len(levels.labels)) if levels else (np.zeros(len(Y), np.intp), 1)
    for extremes in (Y.min(axis=1), Y.max(axis=1)):
        refuse_false_results(extremes, lambda some: listing(source.place(row) for row in rows[some]))
    basis, sd = Basis.around(Y, of_rows, count), noise_values(noise, whole, source)
    amounts, models, hopeless = np.full((2, len(whole)), np.nan), [], 0
    standard = basis.standard(Y, of_rows)
    for j, pattern in enumerate(basis.patterns):
        amounts[0, whole] = standard @ pattern
        if sd is not None:
            amounts[1, whole] = sd * np.linalg.norm(pattern / np.where(basis.scales > 0, basis.scales, np.inf))
        models.append(model(f"pattern {j + 1}", amounts[0], None if sd is None else amounts[1]))
        richest = max(map(models[-1].pool.level, models[-1].pool.depths), key=lambda pool: len(pool.data))
        hopeless = hopeless + 1 if Validation.of(richest.held_out(), richest.data.y).q2 < HOPELESS else 0
        if hopeless == PATIENCE:
            models = models[: max(j + 1 - PATIENCE, 1)]
            break
    top = np.hstack([space.encode(source)[whole], Y])[of_rows == count - 1]
    return FieldSurrogate(names, models, basis.cut(len(models), Y, of_rows), top)
