"""How a study went, step by step."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sondage.plots.canvas import POOL, POOL_COLOUR, blank, colours, label, legend
from sondage.surrogate.validation import Validation

LOWEST_QUALITY_SHOWN = -1.0


def _by_step(title: str, quantity: str) -> tuple[Figure, Axes]:
    figure, (axes,) = blank(title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    label(axes, "step", quantity)
    return figure, axes


def _members(axes: Axes, steps: Sequence[Mapping[str, float]], absent: float) -> list[tuple[Line2D, str]]:
    """A line for each member. Members may join and leave the pool between steps."""
    return [
        (axes.plot([step.get(name, absent) for step in steps], "o-", color=colour, ms=4, zorder=2.5)[0], name)
        for name, colour in colours(name for step in steps for name in step).items()
    ]


def gain_figure(
    gains: Sequence[float], expected: Sequence[float], actual: Sequence[float] = (), title: str = ""
) -> Figure:
    """The best run's value of information, and the mean squared error that the model expects and, if known, has."""
    figure, axes = _by_step(title, "squared error, averaged over the space")
    key = [
        (axes.plot(expected, "o-", color=POOL_COLOUR, ms=4)[0], "error that the pool expects"),
        (axes.plot(gains, "ks-", ms=4)[0], "value of information of the next run"),
    ]
    if len(actual):
        key.append((axes.plot(actual, "o--", color="0.55", ms=4)[0], "error against the true response"))
    axes.set_yscale("log")
    legend(figure, key)
    return figure


def weights_figure(weights: Sequence[Mapping[str, float]], title: str = "") -> Figure:
    """From `model.weights` at each step."""
    figure, axes = _by_step(title, "weight")
    legend(figure, _members(axes, weights, 0.0))
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def quality_figure(checks: Sequence[Validation], title: str = "") -> Figure:
    """From `model.validate()` at each step."""
    figure, axes = _by_step(title, "leave-one-out Q² (1 is perfect)")
    members = _members(axes, [{name: one.q2 for name, one in check.members.items()} for check in checks], np.nan)
    whole = axes.plot([check.q2 for check in checks], color=POOL_COLOUR, lw=3)[0]
    # Q² has no lower limit, and one bad early step would flatten all the others.
    axes.set_ylim(max(axes.get_ylim()[0], LOWEST_QUALITY_SHOWN), 1.02)
    legend(figure, [*members, (whole, POOL)])
    return figure
