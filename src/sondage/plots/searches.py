"""One step of a search for a safe region, for failures or for an optimum, as in Perdikaris (2017)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.goals.failure import FailureProbability
from sondage.goals.level_set import LevelSet
from sondage.goals.optimise import Maximize, Minimize
from sondage.goals.quantities import Limit
from sondage.plots import curves, maps
from sondage.plots.canvas import BAD, GOOD, Key, dots, legend, prepared
from sondage.plots.sections import At, Section, by_influence, middle, varied
from sondage.plots.steps import Step
from sondage.study.study import Study

SAFE, DOUBTFUL, FAILING, BARRED = "#A6DDC9", "#FBEFC0", "#F3C3A3", "#E4E4E4"
# A design's risk takes hundreds of predictions.
POINTS, RISK_POINTS = 64, 20


def design_inputs(step: Step) -> list[str]:
    space = step.space
    return [name for name in varied(space) if not space.uncertain[space.names.index(name)]]


def anchor(step: Step) -> dict[str, Any]:
    """A point that a slice should pass through: the best inputs, or a run at the threshold, or else the middle."""
    space, goal, answer = step.space, step.goal, step.answer
    X, limit = middle(space, getattr(answer, "inputs", None)), getattr(goal, "limit", getattr(goal, "event", None))
    if limit:
        data, is_event = step.model().pool.data, isinstance(goal, FailureProbability)
        near = np.argsort(abs(data.y - limit.level))[: 1 + len(data) // 4 * is_event]
        # Of the runs near the threshold, the likeliest says most about a probability.
        likeliest = data.X[near[(space.surprise(data.X[near]) ** 2).sum(axis=1).argmin()]]
        X = likeliest if is_event else np.where(space.uncertain, X, likeliest)
    return space.decode(X[None])[0]


def _section(step: Step, x: str | None, y: str | None, at: At, among: Sequence[str], points: int) -> Section:
    names, model = [name for name in (x, y) if name], step.model()
    if not among:
        raise InputError("No input that you set varies, so there is nothing to draw.")
    names = names or (by_influence(model, among)[:2] if len(among) > 2 else list(among))
    through = middle(step.space, anchor(step) if at is None else at)
    return Section.of(step.space, names, points if len(names) > 1 else 3 * points, through, model.pool.data.X)


def _marks(ax: Axes, step: Step, section: Section, limit: Limit | None = None) -> Key:
    """Runs, failed runs and the next run."""
    data, key, scales = step.model().pool.data, Key(), section.scales
    failed = step.space.encode(list(step.adviser.history.failed))
    following = step.space.encode([step.next_run] if step.next_run else [])
    if len(scales) == 1:
        key += curves.draw_runs(ax, section, step.model())
        lines = ((failed, BAD, "failed runs"), (following, "black", "next run"))
        return key + [
            (ax.vlines(scales[0].place(X), 0, 1, colour, ":", transform=ax.get_xaxis_transform()), words)
            for X, colour, words in lines
            if len(X)
        ]

    def placed(X: Array) -> list[Array]:
        return [scale.place(X) for scale in scales]

    meets = limit.quantity.worse * (data.y - limit.level) <= 0 if limit else np.zeros(len(data), bool)
    if limit and meets.any():
        colour = GOOD if isinstance(step.goal, LevelSet) else BAD
        key.append((dots(ax, *placed(data.X[meets]), color=colour), f"runs {limit.comparison}"))
    if not meets.all():
        key.append((dots(ax, *placed(data.X[~meets])), "other runs" if meets.any() else "runs"))
    if len(failed):
        key.append((ax.plot(*placed(failed), "kx", ms=6, zorder=3)[0], "failed runs"))
    if len(following):
        key.append((ax.plot(*placed(following), "ks", ms=7, mec="white", zorder=4)[0], "next run"))
    return key


def _draw_sides(ax: Axes, step: Step, section: Section, limit: Limit, zones: Array, names: dict[str, str]) -> Axes:
    """`zones` is 0 on the far side, and from 1 up a place among `names`, which gives words for colours."""
    law, scale = step.model().pool.predict(section.X), section.scales[0]
    key: Key = [(Patch(color=colour), words) for colour, words in names.items()]
    if len(section.scales) == 1:
        for zone, colour in enumerate(names, 1):
            x, shaded = scale.values, zones == zone
            if not section.is_smooth:
                x, shaded = (x[:, None] + [-0.5, 0.5]).ravel(), shaded.repeat(2)
            ax.fill_between(x, 0, 1, shaded.tolist(), color=colour, lw=0, transform=ax.get_xaxis_transform())
        key.append((curves.draw_band(ax, section, law), "mean, with its 95% interval"))
        key.append((ax.axhline(limit.level, color="black", ls="--", lw=1), "threshold"))
        if isinstance(goal := step.goal, LevelSet) and goal.alpha and not step.space.uncertain.any():
            bound = law.superquantile(goal.alpha, "upper" if limit.quantity.worse > 0 else "lower")
            key.append((ax.plot(scale.values, bound, color=BAD, lw=1)[0], f"{goal.alpha:g}-superquantile"))
    else:
        # One at a time, or neighbouring zones would be edged with the colours between them.
        for zone, colour in enumerate(names, 1):
            section.fill(
                ax,
                1.0 * (zones >= zone if colour == DOUBTFUL else zones == zone),
                [-0.5, 0.5, 1.5],
                ListedColormap(["none", colour]),
            )
        ax.grid(False)
        is_risk = isinstance(step.goal, LevelSet) and step.space.uncertain.any()
        if section.is_smooth and not is_risk and law.mean.min() < limit.level < law.mean.max():
            ax.contour(*(s.values for s in section.scales), section.shaped(law.mean), [limit.level], colors="black")
            key.append((Line2D([], [], color="black"), "threshold, best guess"))
    return legend(section.dress(ax, limit.quantity.output), key + _marks(ax, step, section, limit))


def _chance(step: Step, section: Section, limit: Limit) -> Array:
    below = step.model().pool.predict(section.X).cdf(limit.level)
    return below if limit.quantity.worse > 0 else 1 - below


def safe_region(
    study: Study | Step, x: str | None = None, y: str | None = None, at: At = None, *, ax: Axes | None = None
) -> Axes:
    """A LevelSet's cautious set along `x`, or over `x` and `y`; by default over the designs that matter most."""
    step = Step.of(study, LevelSet)
    risky, limit = step.space.uncertain.any(), step.goal.limit
    section = _section(step, x, y, at, design_inputs(step), RISK_POINTS if risky else POINTS)
    inside = step.answer.contains(step.space.decode(section.X))
    zones = {SAFE: ("taken to be safe", inside)}
    if not risky:
        zones = {DOUBTFUL: ("in doubt", _chance(step, section, limit) > 0.025), **zones}
    if (barred := ~step.adviser.region.allows(section.X)).any():
        zones[BARRED] = "breaks a rule", barred
    places = np.max([place * where for place, (_, where) in enumerate(zones.values(), 1)], axis=0)
    names = {colour: words for colour, (words, _) in zones.items()}
    return _draw_sides(prepared(ax), step, section, limit, places.astype(float), names)


def failure_region(
    study: Study | Step, x: str | None = None, y: str | None = None, at: At = None, *, ax: Axes | None = None
) -> Axes:
    """Where a FailureProbability's model finds failure, and where it is in doubt at the 95% level."""
    step = Step.of(study, FailureProbability)
    section = _section(step, x, y, at, varied(step.space), POINTS)
    zones = np.digitize(_chance(step, section, step.goal.event), [0.025, 0.975]).astype(float)
    return _draw_sides(prepared(ax), step, section, step.goal.event, zones, {DOUBTFUL: "in doubt", FAILING: "failure"})


def optimum(
    study: Study | Step, x: str | None = None, y: str | None = None, at: At = None, *, ax: Axes | None = None
) -> Axes:
    """The objective around the best design, with what breaks the constraints or the rules hatched."""
    step, ax = Step.of(study, Minimize, Maximize), prepared(ax)
    section, model = _section(step, x, y, at, design_inputs(step), maps.POINTS), step.model()
    X, key, values = section.X, Key(), [scale.values for scale in section.scales]
    law, barred = model.pool.predict(X), ~step.adviser.region.allows(X)
    for limit in [] if step.space.uncertain.any() else step.goal.constraints:
        barred |= limit.quantity.worse * (step.model(limit.quantity.output).pool.predict(X).mean - limit.level) > 0
    if len(values) == 1:
        key.append((curves.draw_band(ax, section, law), "mean, with its 95% interval"))
    else:
        maps.draw_map(ax, section, law.mean, model.output)
    if barred.any() and section.is_smooth:
        key.append((hatched := Patch(facecolor="none", edgecolor="black", hatch="///", lw=0), "not allowed"))
        if len(values) == 1:
            style: Any = {"facecolor": "none", "edgecolor": "0.6", "hatch": hatched.get_hatch(), "lw": 0}
            ax.fill_between(values[0], 0, 1, barred.tolist(), transform=ax.get_xaxis_transform(), **style)
        else:
            ax.contourf(*values, section.shaped(barred), [0.5, 1.5], colors=[(1, 1, 1, 0.4)], hatches=["///"])
    if step.answer.inputs:
        best = middle(step.space, step.answer.inputs)[None]
        spot = [*(scale.place(best) for scale in section.scales), model.pool.predict(best).mean][:2]
        key.append((ax.plot(*spot, "*", color=BAD, mec="white", ms=16, zorder=5, clip_on=False)[0], "best design"))
    return legend(section.dress(ax, model.output), key + _marks(ax, step, section))
