"""Lines and planes through the space of inputs, and how each kind of input is laid along an axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import LogFormatter, MaxNLocator

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import listing, match
from sondage.plots.canvas import LITERAL, LONGEST_TICK, label, short
from sondage.space import Choice, Input, Real, Space
from sondage.space.laws import Uncertain
from sondage.surrogate.model import Surrogate

MOST_TICKS = 12
At = Mapping[str, Any] | None


def single(model: Any) -> Surrogate:
    if not isinstance(model, Surrogate):
        raise InputError(
            f"This figure needs a model of one output, not a {type(model).__name__}. Give what sd.fit returns for one "
            "column, study.model(), or one of a field's .models."
        )
    return model


def varied(space: Space) -> list[str]:
    return [name for name, kind in space.inputs.items() if kind.settings > 1]


def middle(space: Space, at: At = None) -> Array:
    """One scaled point: the values in `at`, and otherwise the middles of ranges, medians and first options."""
    X: Array = space.draw(np.where(space.categorical, 0.0, 0.5)[None])
    if at:
        given = {match(str(name), [*space.names, *space.fields], "input"): value for name, value in at.items()}
        rest = {n: v for n, v in space.decode(X)[0].items() if getattr(space.inputs[n], "field", None) not in given}
        X = space.encode([rest | given])
    return np.asarray(X[0])


@dataclass(frozen=True)
class Scale:
    """One input along an axis."""

    name: str
    kind: Input
    index: int
    column: Array  # where the model is asked

    @staticmethod
    def of(space: Space, name: str, points: int, runs: Array | None = None) -> "Scale":
        name = match(str(name), space.names, "input")
        kind, index = space.inputs[name], space.names.index(name)
        if kind.settings == 1:
            raise InputError(f"{name!r} never varies, so there is nothing to draw along it. Choose another input.")
        if isinstance(kind, Choice) or kind.settings <= points:
            return Scale(name, kind, index, kind.every())
        # A law's range is three sds each way, and a search for failures goes further.
        reached = runs[:, index] if runs is not None and isinstance(kind, Uncertain) else np.empty(0)
        low, high = reached.min(initial=0), reached.max(initial=1)
        return Scale(name, kind, index, np.unique(kind.snap(np.linspace(low, high, points))))

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.kind, Choice)

    def place(self, X: Array) -> Array:
        """Where scaled points lie on the axis."""
        return self._placed(X[:, self.index])

    @property
    def values(self) -> Array:
        return self._placed(self.column)

    def _placed(self, column: Array) -> Array:
        if isinstance(self.kind, Real):
            return self.kind.unrounded(column)
        return column if self.is_categorical else np.asarray(self.kind.decode(column), float)

    def dress(self, axis: Axis) -> None:
        ax, side = axis.axes, axis.axis_name  # type: ignore[attr-defined]
        if isinstance(self.kind, Choice):
            options = self.kind.options
            ticks = range(0, len(options), -(-len(options) // MOST_TICKS))
            words = [short(options[i], LONGEST_TICK) for i in ticks]
            slant: Any = {"rotation": 30, "ha": "right"} if side == "x" and len("".join(words)) > 24 else {}
            axis.set_ticks(list(ticks), words, **LITERAL, **slant)
            ax.set(**{f"{side}lim": (-0.5, len(options) - 0.5)})
            return
        if isinstance(self.kind, Real) and self.kind.log:
            ax.set(**{f"{side}scale": "log"})
            plain_decades(axis)
        else:
            axis.set_major_locator(MaxNLocator(5, integer=self.kind.counts, steps=[1, 2, 2.5, 5, 10]))
        margin = np.array([-0.02, 0.02]) * (self.kind.settings == np.inf or isinstance(self.kind, Real))
        ends = self._placed(self.column[[0, -1]] + margin)
        if ends[0] < ends[1]:
            ax.set(**{f"{side}lim": ends})


class _Plain(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.4g}" if super().__call__(x, pos) else ""


def plain_decades(axis: Axis) -> None:
    """Labels such as 0.001. Typesetting powers of ten takes longer than all the rest of a figure."""
    axis.set_major_formatter(_Plain())
    axis.set_minor_formatter(_Plain(labelOnlyBase=False, minor_thresholds=(1, 0.3)))


@dataclass(frozen=True)
class Section:
    """A grid over one input or two, with the others held."""

    scales: Sequence[Scale]
    through: Array

    @staticmethod
    def of(space: Space, names: Sequence[str], points: int, through: Array, runs: Array | None = None) -> "Section":
        scales = [Scale.of(space, name, points, runs) for name in names]
        if len({scale.name for scale in scales}) < len(scales):
            raise InputError(f"Both axes are {scales[0].name!r}. Choose two of {listing(varied(space))}.")
        return Section(scales, through)

    @property
    def X(self) -> Array:
        grids = np.meshgrid(*(scale.column for scale in self.scales))
        X = np.tile(self.through, (grids[0].size, 1))
        for scale, grid in zip(self.scales, grids, strict=True):
            X[:, scale.index] = grid.ravel()
        return X

    def shaped(self, values: Any) -> Array:
        return np.reshape(values, [len(scale.column) for scale in reversed(self.scales)])

    @property
    def is_smooth(self) -> bool:
        return all(not scale.is_categorical and len(scale.column) > 1 for scale in self.scales)

    def fill(self, ax: Axes, values: Any, levels: Any, cmap: Any) -> Any:
        """Bands of colour over a plane."""
        x, y = (scale.values for scale in self.scales)
        cmap = colormaps.get_cmap(cmap)
        norm = BoundaryNorm(levels, cmap.N)
        if self.is_smooth:
            return ax.contourf(x, y, self.shaped(values), levels, cmap=cmap, norm=norm)
        return ax.pcolormesh(x, y, self.shaped(values), cmap=cmap, norm=norm, shading="nearest", rasterized=True)

    def dress(self, ax: Axes, output: str = "") -> Axes:
        for scale, axis in zip(self.scales, (ax.xaxis, ax.yaxis), strict=False):
            scale.dress(axis)
        return label(ax, self.scales[0].name, self.scales[1].name if len(self.scales) > 1 else output)


def only_input(model: Surrogate, along: str | None) -> str:
    names = varied(model.space)
    if along is None and len(names) != 1:
        raise InputError(f"The model's inputs are {listing(model.inputs)}. Name the one to draw along.")
    return names[0] if along is None else along


def by_influence(model: Surrogate, names: Sequence[str] | None = None) -> list[str]:
    """Inputs that vary, roughly ranked by how far the prediction moves when each alone is drawn again."""
    space, names = model.space, varied(model.space) if names is None else names
    A, B = (space.draw(uniform) for uniform in np.random.default_rng(0).random((2, 48, len(space))))
    base = model.pool.predict(A).mean
    moved = {n: model.pool.predict(np.where(np.array(space.names) == n, B, A)).mean - base for n in names}
    return sorted(names, key=lambda name: -abs(moved[name]).mean())
