"""How a study went, step by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sondage.errors import InputError
from sondage.goals.calibrate import Calibrate
from sondage.goals.failure import FailureProbability
from sondage.goals.level_set import LevelSet
from sondage.goals.optimise import Maximize, Minimize, Pareto
from sondage.names import counted
from sondage.plots import canvas
from sondage.plots.canvas import GREY, LITERAL, POOL, POOL_COLOUR, Key, colours, dots, label, legend, prepared, short
from sondage.plots.sections import plain_decades
from sondage.plots.steps import Step
from sondage.study.ledger import COUNTED
from sondage.study.study import Study
from sondage.surrogate.model import Surrogate

LOWEST_QUALITY_SHOWN = -1.0
# Steps whose numbers of runs differ by more than this factor are drawn on a log scale.
WIDEST_EVEN_SPAN = 20


def _by_runs(ax: Axes | None, runs: Sequence[int], quantity: str, *logarithmic: Any) -> Axes:
    """The vertical scale is logarithmic if values are given for that, and any is above 0."""
    ax = prepared(ax)
    if max(runs) > WIDEST_EVEN_SPAN * min(runs):
        ax.set_xscale("log")
        plain_decades(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if any((np.asarray(values, float) > 0).any() for values in logarithmic):
        ax.set_yscale("log")
        plain_decades(ax.yaxis)
    return label(ax, "runs with a result", quantity)


def _line(ax: Axes, runs: Sequence[int], values: Any, colour: str = POOL_COLOUR, style: str = "o-") -> Any:
    values = np.asarray(values, float)
    shown = np.where(values > 0, values, np.nan) if ax.get_yscale() == "log" else values
    return ax.plot(runs, shown, style, color=colour, ms=4, zorder=2.5)[0]


def _intervals(ax: Axes, runs: Sequence[int], intervals: Any) -> Any:
    low, high = np.transpose(intervals)
    ax.vlines(runs, low, high, POOL_COLOUR, alpha=0.3, lw=1)
    return ax.fill_between(runs, low, high, color=POOL_COLOUR, alpha=0.16, lw=0)


def _answers(steps: Sequence[Step], *goals: type) -> tuple[list[int], list[Any]]:
    if not isinstance(steps, Sequence) or not steps or not all(isinstance(step, Step) for step in steps):
        raise InputError("This figure needs a study's steps. Give plots.replay(study).")
    Step.of(steps[-1], *goals)
    return [step.runs for step in steps], [step.answer for step in steps]


def _models(steps: Sequence[Step | Surrogate], output: str | None) -> tuple[list[int], list[Surrogate]]:
    if not isinstance(steps, Sequence) or not steps or not all(isinstance(step, Step | Surrogate) for step in steps):
        raise InputError("This figure needs steps. Give plots.replay(study), or a list of models.")
    runs = [step.runs if isinstance(step, Step) else step.rows for step in steps]
    return runs, [step.model(output) if isinstance(step, Step) else step for step in steps]


def _leading(models: Sequence[Surrogate]) -> dict[str, str]:
    """Colours for the members that matter most: now, or else at any step."""
    each = [model.weights for model in models]
    names = sorted({name for weights in each for name in weights})
    names.sort(key=lambda name: -3 * each[-1].get(name, 0) - sum(w.get(name, 0) for w in each) / len(each))
    return colours(names[: len(canvas.MEMBER_COLOURS)])


def weights(steps: Sequence[Step | Surrogate], output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The members' weights, stacked. Members may join and leave the pool between steps."""
    runs, models = _models(steps, output)
    ax = _by_runs(ax, runs, "weight")
    leading = _leading(models)
    shares = [[model.weights.get(name, 0.0) for model in models] for name in leading]
    if (rest := 1 - np.sum(shares, axis=0)).max() > 1e-9:
        leading, shares = leading | {"other members": "#CCCCCC"}, [*shares, rest]
    layers = ax.stackplot(runs, shares, colors=list(leading.values()), alpha=0.85)
    ax.margins(0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return legend(ax, list(zip(layers, leading, strict=True)))


def quality(steps: Sequence[Step | Surrogate], output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Leave-one-out Q² of the pool and of its leading members."""
    runs, models = _models(steps, output)
    ax = _by_runs(ax, runs, "leave-one-out Q² (1 is perfect)")
    checks = [model.validate() for model in models]
    key = [
        (_line(ax, runs, [c.members[name].q2 if name in c.members else np.nan for c in checks], colour), name)
        for name, colour in _leading(models).items()
    ]
    whole = ax.plot(runs, [check.q2 for check in checks], color=POOL_COLOUR, lw=3)[0]
    # Q² has no lower limit, and one bad early step would flatten all the others.
    ax.set_ylim(max(ax.get_ylim()[0], LOWEST_QUALITY_SHOWN), 1.02)
    return legend(ax, [*key, (whole, POOL)])


def draw_gain(ax: Axes | None, runs: Sequence[int], errors: Any, gains: Any, actual: Any = ()) -> Axes:
    ax = _by_runs(ax, runs, "mean squared error", errors, gains)
    key = [
        (_line(ax, runs, errors), "error that the model expects"),
        (_line(ax, runs, gains, "black", "s-"), "its fall from the best next run"),
    ]
    if len(actual):
        key.append((_line(ax, runs, actual, GREY, "o--"), "error against the true response"))
    return legend(ax, key)


def gain(steps: Sequence[Step], output: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The squared error that the model expects over the space, and the value of information of the best next run."""
    runs = _answers(steps)[0]
    return draw_gain(ax, runs, *np.transpose([step.error_and_gain(output) for step in steps]))


def best_value(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The predicted value of the best feasible design, ± 2 sd, over the results of the runs."""
    runs, answers = _answers(steps, Minimize, Maximize)
    ax, now, key = _by_runs(ax, runs, answers[-1].objective), steps[-1], Key()
    value, std = np.array([[each.value, each.std] for each in answers], float).T
    if not now.space.uncertain.any() and not now.adviser.costs:
        results = [run.outputs.get(now.goal.outputs[0], np.nan) for run in now.adviser.history.done]
        key.append((dots(ax, np.arange(1, len(results) + 1), results), "runs"))
    band = _intervals(ax, runs, np.transpose([value - 2 * std, value + 2 * std]))
    return legend(ax, [((band, _line(ax, runs, value)), "best design, ± 2 sd"), *key])


def improvement(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The improvement expected at the most promising design: in the output's units, or as a share of hypervolume."""
    runs, answers = _answers(steps, Minimize, Maximize, Pareto)
    gains = [answer.gain for answer in answers]
    ax = _by_runs(ax, runs, "expected improvement", gains)
    _line(ax, runs, gains)
    return _with_limit(ax, steps[-1].goal.min_gain, "min_gain")


def _with_limit(ax: Axes, limit: float | None, words: str) -> Axes:
    return legend(ax, [(ax.axhline(limit, color="black", ls="--", lw=1), words)]) if limit else ax


def failure_probability(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The estimate and its 95% interval. A triangle is an upper bound, from a step that found no failure."""
    runs, answers = _answers(steps, FailureProbability)
    values, bound = np.array([a.probability for a in answers]), np.array([a.is_bound for a in answers])
    ax, floor = _by_runs(ax, runs, f"probability of {answers[-1].condition}", values), values.min() / 30
    band = _intervals(ax, runs, np.maximum([answer.interval for answer in answers], floor))
    key = [((band, _line(ax, runs, np.where(bound, np.nan, values))), "estimate, with its 95% interval")]
    if bound.any():
        key.append((_line(ax, runs, np.where(bound, values, np.nan), "black", "v"), "upper bound"))
    return legend(ax, key)


def volume(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The share of designs that can be taken to be safe, and the 95% interval for the true share."""
    runs, answers = _answers(steps, LevelSet)
    ax = _by_runs(ax, runs, "share of the designs")
    band = _intervals(ax, runs, [answer.volume_interval for answer in answers])
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    line = _line(ax, runs, [answer.volume for answer in answers])
    return legend(ax, [(line, "taken to be safe"), (band, "truly safe, 95% interval")])


def volume_change(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The change of that share for each run since the step before, by which Perdikaris (2017) stops."""
    runs, answers = _answers(steps, LevelSet)
    changes, goal = abs(np.diff([answer.volume for answer in answers])) / np.diff(runs), steps[-1].goal
    ax = _by_runs(ax, runs, "change of volume, per run")
    _line(ax, runs[1:], changes)
    ax.set_ylim(bottom=0)
    return _with_limit(ax, goal.tolerance if goal.rule == "variance" else None, "tolerance")


def misfit(steps: Sequence[Step], *, ax: Axes | None = None) -> Axes:
    """The misfit expected at the inputs that match the measurements best."""
    runs, answers = _answers(steps, Calibrate)
    values = [answer.misfit for answer in answers]
    ax = _by_runs(ax, runs, f"misfit, in sds of the {'noise' if answers[-1].noise_given else 'outputs'}", values)
    _line(ax, runs, values)
    return _with_limit(ax, steps[-1].goal.tolerance, "tolerance")


def cost(study: Study, *, ax: Axes | None = None) -> Axes:
    """What was spent at each fidelity, with the number of runs."""
    with study.core.journal.reading() as ledger:
        prices, made = study.core.prices(ledger), ledger.having(*COUNTED)
        runs = {name: [run for run in made if run.fidelity == name] for name in study.core.fidelities(ledger)}
        spent = [float(prices.total(each)) for each in runs.values()]
    if not runs:
        raise InputError("The study has no fidelities, so every run costs the same.")
    ax = prepared(ax, (7, 1.3 + 0.4 * len(runs)))
    bars = ax.barh(range(len(runs)), spent, 0.6, color=POOL_COLOUR)
    ax.bar_label(bars, [counted(len(each), "run") for each in runs.values()], padding=4)
    ax.set_yticks(range(len(runs)), [short(name, canvas.LONGEST_TICK) for name in runs], **LITERAL)
    ax.invert_yaxis()
    ax.margins(x=0.15)
    ax.grid(False, axis="y")
    return label(ax, "seconds spent" if prices.are_timed else "cost spent", "")
