"""A model drawn along one input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.kernels import Kernel
from sondage.gp.linalg import square_root
from sondage.gp.pairs import Between
from sondage.gp.spec import GP
from sondage.limits import MAX_DRAWN_PATHS
from sondage.plots.canvas import MEMBER_COLOURS, POOL, POOL_COLOUR, Key, colours, dots, label, legend, prepared, title
from sondage.plots.sections import At, Section, middle, only_input, single, varied
from sondage.study.core import whole
from sondage.surrogate.fields import FieldSurrogate
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.model import Surrogate, generator

POINTS = 160


def line_of(model: Surrogate, along: str | None, at: At) -> Section:
    space = single(model).space
    return Section.of(space, [only_input(model, along)], POINTS, middle(space, at), model.pool.data.X)


def draw_band(ax: Axes, line: Section, law: Mixture, width: float = 2) -> Any:
    """The mean and its 95% interval."""
    x, (low, high) = line.scales[0].values, law.interval(0.95)
    if not line.is_smooth:
        return ax.vlines(x, low, high, POOL_COLOUR, alpha=0.3, lw=6), ax.plot(x, law.mean, "D", color=POOL_COLOUR)[0]
    band = ax.fill_between(x, low, high, color=POOL_COLOUR, alpha=0.16, lw=0)
    return band, ax.plot(x, law.mean, color=POOL_COLOUR, lw=width)[0]


def draw_runs(ax: Axes, line: Section, model: Surrogate) -> Key:
    """The runs, if they lie on this line. Otherwise only ticks, since their results would seem to be missed."""
    data = model.pool.data
    x = line.scales[0].place(data.X)
    if len(varied(model.space)) == 1:
        return [(dots(ax, x, data.y), "runs")]
    x = np.unique(x)[:: len(x) // 200 + 1]
    ax.plot(x, np.full(len(x), 0.015), "|", color="0.45", ms=5, mew=0.6, transform=ax.get_xaxis_transform())
    return []


def _members(ax: Axes, line: Section, model: Surrogate, figure: str) -> Key:
    weights, x = model.weights, line.scales[0].values
    return [
        (ax.plot(x, getattr(model.member(name).pool.predict(line.X), figure), color=colour, lw=1.3, zorder=2.5)[0], key)
        for name, colour in colours(weights).items()
        if weights[name] and (key := f"{name} ({weights[name]:.0%})")
    ]


def slice_along(model: Surrogate, along: str | None = None, at: At = None, *, ax: Axes | None = None) -> Axes:
    """The mean and its 95% interval along one input. The others are held `at` these values, or at their middles."""
    line, ax = line_of(model, along, at), prepared(ax)
    draw_band(ax, line, model.pool.predict(line.X))
    draw_runs(ax, line, model)
    return line.dress(ax, model.output)


def fit(
    model: Surrogate,
    along: str | None = None,
    at: At = None,
    *,
    truth: Callable[[Array], Array] | None = None,
    next_run: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A slice with each member's mean. `next_run` is a value of the input, and the result that it gave."""
    line, ax = line_of(model, along, at), prepared(ax)
    key, scale = _members(ax, line, model, "mean"), line.scales[0]
    key.append((draw_band(ax, line, model.pool.predict(line.X), 3), f"{POOL}, with its 95% interval"))
    if truth:
        key.append((ax.plot(scale.values, truth(scale.values), "k--", lw=1)[0], "true response"))
    key += draw_runs(ax, line, model)
    if next_run:
        site, result = next_run
        expected = model.pool.predict(middle(model.space, {**(at or {}), scale.name: site})[None]).mean
        key.append((ax.scatter([site], expected, 40, "black", marker="s", zorder=3), "next run, as predicted"))
        key.append((ax.scatter([site], [result], 40, "black", marker="D", zorder=3), "next run, as it came out"))
    return legend(line.dress(ax, model.output), key)


def variance(model: Surrogate, along: str | None = None, at: At = None, *, ax: Axes | None = None) -> Axes:
    """The variance of each member and of the pool, along one input."""
    line, ax = line_of(model, along, at), prepared(ax)
    key, scale = _members(ax, line, model, "variance"), line.scales[0]
    key.append((ax.plot(scale.values, model.pool.predict(line.X).variance, color=POOL_COLOUR, lw=3)[0], POOL))
    runs = scale.place(model.pool.data.X)
    key.append((dots(ax, runs, np.zeros_like(runs)), "runs"))
    return legend(line.dress(ax, f"variance of {model.output}"), key)


def information(candidates: Array, gains: Array, *, ax: Axes | None = None) -> Axes:
    """From values of one input, and `model.value_of_information` at them. The best is marked."""
    ax, candidates, gains = prepared(ax), np.ravel(candidates), np.ravel(gains)
    if len(candidates) != len(gains):
        raise InputError(f"There are {len(candidates)} values for {len(gains)} gains. Give one input's value for each.")
    order, best = np.argsort(candidates), gains.argmax()
    ax.plot(candidates[order], gains[order], "k.-", lw=0.8, ms=3)
    ax.scatter(candidates[best], gains[best], 50, "black", marker="s")
    ax.axvline(candidates[best], color="0.5", lw=0.8, ls=":")
    ax.set_ylim(bottom=0)
    return label(ax, "", "value of information")


def _draw_paths(ax: Axes, x: Array, paths: Array) -> None:
    for i, path in enumerate(paths):
        ax.plot(x, path, color=MEMBER_COLOURS[i % 5], lw=1)


def prior_samples(
    kernel: str = "matern52", length: float = 0.2, count: int = 5, seed: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Functions on [0, 1] that a kernel, named as for `sd.GP`, expects before any run. `length` is its length scale."""
    categorical, X = np.zeros(1, bool), np.linspace(0, 1, 2 * POINTS)[:, None]
    built: Kernel = GP(kernel, length_bounds=(length, length)).kernel_and_warp(categorical)[0]
    covariance = built(built.prior.centre, Between(X, X, categorical))[0]
    root, sd = square_root(covariance), np.sqrt(covariance.diagonal())
    paths, ax = (
        generator(seed).standard_normal((whole(count, "count", MAX_DRAWN_PATHS), root.shape[1])) @ root.T,
        prepared(ax),
    )
    ax.fill_between(X[:, 0], -1.96 * sd, 1.96 * sd, color=POOL_COLOUR, alpha=0.12, lw=0)
    _draw_paths(ax, X[:, 0], paths)
    return title(label(ax, "x", "f(x)"), kernel)


def posterior_samples(
    model: Surrogate, along: str | None = None, at: At = None, count: int = 5, seed: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Functions that the model still thinks possible, over its slice."""
    line, ax = line_of(model, along, at), slice_along(model, along, at, ax=ax)
    _draw_paths(
        ax, line.scales[0].values, model.pool.sample(line.X, whole(count, "count", MAX_DRAWN_PATHS), generator(seed))
    )
    return ax


def field(model: FieldSurrogate, at: At = None, *, ax: Axes | None = None) -> Axes:
    """A model of many outputs at one point: the mean of each, in their order, and its 95% interval."""
    if not isinstance(model, FieldSurrogate):
        raise InputError("This figure needs a model of several outputs. For one, use slice_along.")
    law, ax = model.predict(model.space.decode(middle(model.space, at)[None])), prepared(ax)
    x, (low, high) = np.arange(1, len(model.outputs) + 1), law.interval(0.95)
    ax.fill_between(x, low[0], high[0], color=POOL_COLOUR, alpha=0.16, lw=0, rasterized=len(x) > 2000)
    ax.plot(x, law.mean[0], color=POOL_COLOUR, lw=2)
    return label(ax, "output, by its place among the columns", "value")
