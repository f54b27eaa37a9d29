"""A model of one input, drawn along that input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import listing
from sondage.plots.canvas import POOL, POOL_COLOUR, blank, colours, label, legend
from sondage.space import Real
from sondage.surrogate.model import Surrogate

POINTS = 300


def _sweep(model: Surrogate, axes: Axes) -> tuple[str, Array, Array]:
    """The input's name, even steps over its range, and its values in the runs."""
    (name, kind), *others = model.inputs.items()
    if others or not isinstance(kind, Real):
        raise InputError(
            f"The model's inputs are {listing(model.inputs)}. A curve needs a model of one number with a range."
        )
    axes.set_xscale("log" if kind.log else "linear")
    return name, kind.unrounded(np.linspace(0, 1, POINTS)), kind.unrounded(model.pool.data.X[:, 0])


def _members(model: Surrogate) -> list[tuple[Surrogate, str, str]]:
    """Each member that has a weight, with its colour and its words for the key."""
    weights = model.weights
    return [
        (model.member(name), colour, f"{name} ({weights[name]:.0%})")
        for name, colour in colours(weights).items()
        if weights[name]
    ]


def fit_figure(
    model: Surrogate,
    title: str = "",
    truth: Callable[[Array], Array] | None = None,
    next_run: tuple[float, float] | None = None,
) -> Figure:
    """The runs, each member's mean, and the pool's mean and 95% interval. `next_run` is a site and what it gave."""
    figure, (axes,) = blank(title)
    name, x, runs = _sweep(model, axes)
    whole = model.predict(x[:, None])
    key: list[tuple[Any, str]] = []
    for member, colour, words in _members(model):
        key.append((axes.plot(x, member.predict(x[:, None]).mean, color=colour, lw=1.3, zorder=2.5)[0], words))
    band = axes.fill_between(x, *whole.interval(0.95), color=POOL_COLOUR, alpha=0.13, lw=0)
    key.append(((band, axes.plot(x, whole.mean, color=POOL_COLOUR, lw=3)[0]), f"{POOL}, with its 95% interval"))
    if truth:
        key.append((axes.plot(x, truth(x), "k--", lw=1)[0], "true response"))
    key.append((axes.scatter(runs, model.pool.data.y, 36, "white", edgecolors="black", zorder=3), "runs"))
    if next_run:
        site, result = next_run
        expected = model.predict([[site]]).mean
        key.append((axes.scatter([site], expected, 40, "black", marker="s", zorder=3), "next run, as predicted"))
        key.append((axes.scatter([site], [result], 40, "black", marker="D", zorder=3), "next run, as it came out"))
    label(axes, name, model.output)
    legend(figure, key)
    return figure


def information_figure(model: Surrogate, candidates: Array, gains: Array, title: str = "") -> Figure:
    """The value of information of a run at each candidate, above the variance of each member and of the pool."""
    figure, (above, below) = blank(title, panels=2)
    name, x, runs = _sweep(model, above)
    order, best = np.argsort(candidates), gains.argmax()
    key: list[tuple[Any, str]] = []
    for member, colour, words in _members(model):
        key.append((below.plot(x, member.predict(x[:, None]).variance, color=colour, lw=1.3, zorder=2.5)[0], words))
    key.append((below.plot(x, model.predict(x[:, None]).variance, color=POOL_COLOUR, lw=3)[0], POOL))
    key.append((above.plot(candidates[order], gains[order], "k.-", lw=0.8, ms=3)[0], "candidates"))
    key.append((above.scatter(candidates[best], gains[best], 50, "black", marker="s"), "best candidate"))
    marks = below.scatter(runs, np.zeros_like(runs), 36, "white", edgecolors="black", zorder=3, clip_on=False)
    for panel in (above, below):
        panel.axvline(candidates[best], color="0.5", lw=0.8, ls=":")
        panel.set_ylim(bottom=0)
    label(above, "", "value of information")
    label(below, name, f"variance of {model.output}")
    legend(figure, [*key, (marks, "runs")])
    return figure
