"""The answers of Pareto and Calibrate."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sondage.goals.calibrate import Calibrate
from sondage.goals.optimise import Pareto
from sondage.names import match
from sondage.plots.canvas import BAD, GREY, LITERAL, LONGEST_TICK, POOL_COLOUR, dots, label, legend, prepared, short
from sondage.plots.sections import Scale
from sondage.plots.steps import Step
from sondage.study.study import Study

MOST_NAMED_MEASUREMENTS = 12


def front(study: Study | Step, x: str | None = None, y: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The designs that no other beats, among all the runs, for two of the objectives; by default the first two."""
    step, ax = Step.of(study, Pareto), prepared(ax)
    names = [objective.output for objective in step.goal.objectives]
    x = match(x, names, "objective") if x else next(name for name in names if name != y)
    y = match(y, names, "objective") if y else next(name for name in names if name != x)
    results = [run.outputs for run in step.top_runs]
    runs = dots(ax, *([each.get(name, np.nan) for each in results] for name in (x, y)))
    best = ax.plot(*([design[name] for design in step.answer.designs] for name in (x, y)), "o", color=BAD, zorder=4)
    return legend(label(ax, x, y), [(best[0], "front, as predicted"), (runs, "runs")])


def posterior(study: Study | Step, x: str | None = None, y: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A calibration's posterior: a histogram of the input `x`, or its samples over `x` and `y`. The best is marked."""
    step, ax = Step.of(study, Calibrate), prepared(ax)
    space, answer = step.space, step.answer
    samples, best = space.encode(answer.samples.to_dict("records")), space.encode([answer.inputs])
    scales = [Scale.of(space, name, 2, samples) for name in filter(None, [x or space.names[0], y])]
    values, spot = [scale.place(samples) for scale in scales], [scale.place(best) for scale in scales]
    if y:
        ax.scatter(values[0], values[1], s=5, color=POOL_COLOUR, alpha=0.3, linewidths=0, rasterized=True)
        ax.plot(*spot, "*", color=BAD, mec="white", ms=16)
    else:
        distinct, counts = np.unique(values[0], return_counts=True)
        if scales[0].kind.settings <= 30 or len(distinct) == 1:
            ax.vlines(distinct, 0, counts / counts.sum(), POOL_COLOUR, lw=8)
        else:
            ax.hist(
                values[0], 30, weights=np.full(len(samples), 1 / len(samples)), color=POOL_COLOUR, histtype="stepfilled"
            )
        ax.axvline(spot[0][0], color=BAD, lw=1.5)
    for scale, axis in zip(scales, (ax.xaxis, ax.yaxis), strict=False):
        # A posterior may fill a thousandth of its input's range, so numbers keep Matplotlib's own limits.
        if scale.is_categorical:
            scale.dress(axis)
        else:
            axis.set_major_locator(MaxNLocator(4, integer=scale.kind.counts, min_n_ticks=1))
    return label(ax, scales[0].name, scales[1].name if y else "share of the samples")


def residuals(study: Study | Step, *, ax: Axes | None = None) -> Axes:
    """For each measurement, the prediction at the best inputs minus what was measured."""
    answer, ax = Step.of(study, Calibrate).answer, prepared(ax)
    places = np.arange(1, len(answer.residuals) + 1)
    ax.axhline(0, color="black", lw=1)
    ax.vlines(places, 0, list(answer.residuals.values()), POOL_COLOUR, lw=1)
    dots(ax, places, list(answer.residuals.values()), POOL_COLOUR)
    if named := len(places) <= MOST_NAMED_MEASUREMENTS:
        ax.set_xticks(places, [short(n, LONGEST_TICK) for n in answer.residuals], rotation=30, ha="right", **LITERAL)
    if answer.noise_given:
        ax.axhspan(-2, 2, color=GREY, alpha=0.2, lw=0)
    unit = "noise" if answer.noise_given else "output"
    return label(ax, "" if named else "measurement", f"predicted − measured, in sds of the {unit}")
