"""How far a model can be trusted, and which inputs matter."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.stats import binom

from sondage.errors import InputError
from sondage.plots import canvas
from sondage.plots.canvas import GREY, LITERAL, POOL, POOL_COLOUR, Key, colours, dots, label, legend, prepared, short
from sondage.plots.sections import single
from sondage.surrogate.large import is_large
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.model import Surrogate
from sondage.surrogate.sensitivity import Sensitivity
from sondage.surrogate.validation import FEWEST_SITES

MOST_BARS = 30
# Of large data, only so many runs are left out. A model holds its rows shuffled, so the first are a random sample.
SAMPLED_RUNS = 1_000


def can_be_checked(model: Surrogate) -> bool:
    return bool(model.pool.data.neighbourhoods.max() + 1 >= FEWEST_SITES)


def held_out(model: Surrogate) -> Mixture:
    if not can_be_checked(single(model)):
        raise InputError(f"Leaving runs out needs at least {FEWEST_SITES} distinct ones. Add more.")
    return model.pool.held_out(SAMPLED_RUNS if is_large(model.pool.data) else None)


def leave_one_out(model: Surrogate, members: bool = False, *, ax: Axes | None = None) -> Axes:
    """Each run against its prediction from the others, with its 95% interval. A good model's lie on the diagonal."""
    law, ax = held_out(model), prepared(ax)
    observed = model.pool.data.y[: len(law)]
    ends = [min(observed.min(), law.mean.min()), max(observed.max(), law.mean.max())]
    ax.plot(ends, ends, "k--", lw=1)
    marks = dots(ax, observed, law.mean, POOL_COLOUR, linewidths=0)
    if len(observed) <= canvas.MANY:
        # One wide interval must not flatten the rest.
        ax.set_ylim(ax.get_ylim()[0] - 0.1 * np.ptp(ends), ax.get_ylim()[1] + 0.1 * np.ptp(ends))
        ax.vlines(observed, *law.interval(0.95), POOL_COLOUR, alpha=0.35, lw=1)
    label(ax, f"{short(model.output, 40)}, observed", "predicted from the other runs")
    if members:
        check, key = model.validate(), Key()
        for name, colour in colours(check.members).items():
            own = check.members[name]
            key.append((ax.scatter(own.observed, own.predicted, 9, colour, zorder=4), f"{name}: Q² {own.q2:.3f}"))
        legend(ax, [*key, (marks, f"{POOL}: Q² {check.q2:.3f}")])
    return ax


def coverage(model: Surrogate, *, ax: Axes | None = None) -> Axes:
    """The calibration of error bars: the share of left-out runs inside intervals of each stated probability."""
    law, ax = held_out(model), prepared(ax)
    reach = 2 * abs(law.cdf(model.pool.data.y[: len(law)]) - 0.5)
    stated, count = np.linspace(0, 1, 101), len(reach)
    low, high = binom.interval(0.95, count, stated.clip(1e-9, 1 - 1e-9))
    band = ax.fill_between(stated, low / count, high / count, color=GREY, alpha=0.25, lw=0)
    ax.plot([0, 1], [0, 1], "k--", lw=1)
    (line,) = ax.plot(stated, np.searchsorted(np.sort(reach), stated, "right") / count, color=POOL_COLOUR, lw=2)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    label(ax, "stated probability of the interval", "runs inside it")
    return legend(ax, [(line, "this model"), (band, "honest, up to chance")])


def sobol(indices: Sensitivity | Surrogate, *, ax: Axes | None = None) -> Axes:
    """Each input's share of the variance, with 95% intervals, from a model or its `sensitivity()`. The largest 30."""
    found = indices if isinstance(indices, Sensitivity) else single(indices).sensitivity()
    names, key = sorted(found.total, key=lambda name: -found.total[name])[:MOST_BARS], Key()
    ax, rows = prepared(ax, (7, 1.6 + 0.3 * len(names))), np.arange(len(names))
    for shift, values, intervals, colour, words in (
        (-0.2, found.first, found.first_interval, POOL_COLOUR, "alone"),
        (0.2, found.total, found.total_interval, "#9CCBE8", "with its interactions"),
    ):
        key.append((ax.barh(rows + shift, [values[name] for name in names], 0.38, color=colour), words))
        low, high = np.transpose([intervals[name] for name in names])
        ax.hlines(rows + shift, low, high, "black", lw=1)
    ax.set_yticks(rows, [short(name, canvas.LONGEST_TICK) for name in names], **LITERAL)
    ax.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, None))
    ax.grid(False, axis="y")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return legend(label(ax, "share of the variance", ""), key)
