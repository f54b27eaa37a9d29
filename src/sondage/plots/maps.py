"""A model drawn over two inputs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import match
from sondage.plots.canvas import LITERAL, dots, prepared, short
from sondage.plots.sections import At, Section, by_influence, middle, single, varied
from sondage.surrogate.model import Surrogate

POINTS = 36


def draw_map(ax: Axes, plane: Section, values: Array, words: str, cmap: str = "viridis", levels: Any = None) -> None:
    if levels is None:
        levels = MaxNLocator(10).tick_values(values.min(), values.max())
        # A value on the outermost level would be left blank.
        levels = [np.nextafter(min(levels[0], values.min()), -np.inf), *levels[1:-1], max(levels[-1], values.max())]
    bar = ax.figure.colorbar(plane.fill(ax, values, levels, cmap), ax=ax, ticks=MaxNLocator(5))
    bar.set_label(short(words, 36), **LITERAL)
    bar.minorticks_off()
    ax.grid(False)


def surface(
    model: Surrogate,
    x: str | None = None,
    y: str | None = None,
    at: At = None,
    show: str = "mean",
    *,
    ax: Axes | None = None,
) -> Axes:
    """The "mean" or the "std" over two inputs, by default those that matter most, with every run projected on it."""
    show, names = match(str(show), ["mean", "std"], "figure to show"), [name for name in (x, y) if name]
    if len(varied(single(model).space)) < 2:
        raise InputError("A map needs two inputs that vary. For one, use slice_along.")
    if len(names) < 2:
        others = [name for name in by_influence(model) if name not in names]
        names = [x or others.pop(0), y or others.pop(0)]
    runs, ax = model.pool.data.X, prepared(ax)
    plane = Section.of(model.space, names, POINTS, middle(model.space, at), runs)
    words, cmap = (model.output, "viridis") if show == "mean" else (f"std of {model.output}", "Oranges")
    draw_map(ax, plane, getattr(model.pool.predict(plane.X), show), words, cmap)
    dots(ax, *(scale.place(runs) for scale in plane.scales))
    return plane.dress(ax)
