"""Each goal's own pictures."""

from collections.abc import Callable, Sequence
from itertools import combinations

from sondage import plots
from sondage.goals.wording import figure
from sondage.names import listing
from sondage.plots import Step
from sondage.plots.searches import anchor, design_inputs
from sondage.plots.sections import varied
from sondage.report.parts import HALF, SMALL, WIDE, Picture, Section, Table, picture

MOST_HISTOGRAMS = 12
TALL = HALF[0], 4.2
Steps = Sequence[Step]


def _by_step(steps: Steps, caption: str, draw: Callable[..., object]) -> list[Picture]:
    return [picture(caption, TALL, draw, steps)] if len(steps) > 1 else []


def _slice(now: Step, names: Sequence[str], caption: str, draw: Callable[..., object], through: str) -> list[Picture]:
    if len(names) > 2:
        held = listing((f"{n} = {figure(value, 0, 4)}" for n, value in anchor(now).items() if n in names), 30)
        caption += f" A slice through {through} ({held}); every run is projected on it."
    return [picture(caption, TALL, draw, now)] if names else []


def _nominal(now: Step) -> str:
    return " Curves and colours of the output have the uncertain inputs at their medians." * bool(
        now.space.uncertain.any()
    )


def _level_set(steps: Steps) -> Section:
    now = steps[-1]
    caption = f"The designs that keep {now.answer.condition}.{_nominal(now) * (len(design_inputs(now)) == 1)}"
    return Section("The safe region").add(
        _slice(now, design_inputs(now), caption, plots.safe_region, "the run nearest the threshold")
        + _by_step(steps, "The safe share of the designs, by step.", plots.volume)
    )


def _failure(steps: Steps) -> Section:
    now = steps[-1]
    return Section("The probability of failure").add(
        _by_step(steps, "The estimate by step. It should have settled.", plots.failure_probability)
        + _slice(now, varied(now.space), f"Where {now.answer.condition}.", plots.failure_region, "a run near failure")
    )


def _improvement(steps: Steps) -> list[Picture]:
    is_known = any(step.answer.gain for step in steps)
    return _by_step(steps, "The improvement still expected, by step.", plots.improvement) if is_known else []


def _optimum(steps: Steps) -> Section:
    now = steps[-1]
    through = "the best design" if now.answer.inputs else "the middle"
    return Section("The best design").add(
        _by_step(steps, "The best value by step.", plots.best_value)
        + _slice(now, design_inputs(now), f"The predicted objective.{_nominal(now)}", plots.optimum, through)
        + _improvement(steps)
    )


def _front(steps: Steps) -> Section:
    now = steps[-1]
    pairs = combinations([objective.output for objective in now.goal.objectives], 2)
    fronts = [picture(f"The trade-off between {x} and {y}.", TALL, plots.front, now, x, y) for x, y in pairs]
    return Section("The trade-offs").add(fronts + _improvement(steps))


def _calibration(steps: Steps) -> Section:
    now, section = steps[-1], Section("The calibration")
    answer, names, measured = now.answer, varied(now.space), now.goal.measured
    section.add(
        "The posterior of each input, with a line at the best match."
        + " No inputs match the measurements, so these show only which come closest." * (answer.matches is False)
        + f" The first {MOST_HISTOGRAMS} inputs are drawn." * (len(names) > MOST_HISTOGRAMS),
        [picture(f"The posterior of {name}", SMALL, plots.posterior, now, name) for name in names[:MOST_HISTOGRAMS]],
    )
    pictures = [picture("What the best inputs leave unexplained.", TALL, plots.residuals, now)]
    if len(names) > 1:
        samples = now.space.encode(answer.samples.to_dict("records"))
        centred = dict(zip(now.space.names, (samples - samples.mean(axis=0)).T, strict=True))
        unit = {name: values / (values.std() or 1) for name, values in centred.items()}
        x, y = max(combinations(names, 2), key=lambda pair: abs(unit[pair[0]] @ unit[pair[1]]))
        caption = "Samples of the two inputs that are most tied together. The star is the best match."
        pictures.insert(0, picture(caption, TALL, plots.posterior, now, x, y))
    columns = {"measured": measured, "predicted": answer.predicted, "noise": answer.noise}
    table = Table.of({"output": list(measured)} | {key: [each[n] for n in measured] for key, each in columns.items()})
    return section.add(pictures + _by_step(steps, "The misfit by step.", plots.misfit), table)


SECTIONS: dict[str, Callable[[Steps], Section]] = {
    "level_set": _level_set,
    "failure_probability": _failure,
    "minimize": _optimum,
    "maximize": _optimum,
    "pareto": _front,
    "calibrate": _calibration,
}


def goal_sections(steps: Steps) -> list[Section]:
    """Learning has none but the progress that every goal has."""
    return [SECTIONS[kind](steps)] if (kind := steps[-1].goal.kind) in SECTIONS else []


def progress_section(steps: Steps, outputs: Sequence[str]) -> Section:
    pictures = []
    for name in outputs if len(steps) > 1 else []:
        pictures.append(picture(f"Error and gain of {name}, by step.", TALL, plots.gain, steps, name))
        if len({member for step in steps for member in step.model(name).weights}) > 1:
            caption = f"The members' weights for {name}, by step."
            pictures.append(picture(caption, (HALF[0], WIDE[1]), plots.weights, steps, name))
    words = "Earlier steps are fitted again from the runs then in, so they may differ a little from what was seen then."
    return Section("Progress").add(words if pictures else None, pictures)
