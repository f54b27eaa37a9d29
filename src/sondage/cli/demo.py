"""The example of Fauriat, "Sequential design of Gaussian process surrogates using pre-posterior analysis and
Bayesian model averaging" (ICASP14, 2023), through the public interface.

The paper does not give the range, the noise, the kernel, its bounds or the number of candidates; these are ours.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import qmc

import sondage as sd
from sondage import plots
from sondage.arrays import Array
from sondage.files import make_folder
from sondage.plots.progress import draw_gain
from sondage.surrogate.model import generator

LOW, HIGH = 0.0, 10.0
NOISE = 0.7
FIRST_RUNS, STEPS, CANDIDATES = 6, 15, 100
STEPS_WITH_INFORMATION, STEPS_WITH_FIT = (0, 1, 2), (0, 1, 2, 6, STEPS)

_member = partial(sd.GP, kernel="squared_exponential", likelihood="plain")
MEMBERS = (
    _member(trend="quadratic", length_bounds=(0.15, 0.5), name="M1: quadratic trend, smooth"),
    _member(trend="quadratic", length_bounds=(0.02, 0.08), name="M2: quadratic trend, short"),
    _member(trend="none", length_bounds=(0.02, 0.12), name="M3: no trend, may be short"),
)


@dataclass(frozen=True)
class Step:
    model: sd.Surrogate
    candidates: Array
    gains: Array  # the value of information of each candidate
    next_run: tuple[float, float] | None  # the best candidate and its result, except at the last step
    expected_error: float  # mean squared, over the range
    actual_error: float


def response(x: Array) -> Array:
    return np.asarray(x * np.sin(x))


def steps(seed: int) -> Iterator[Step]:
    rng, grid = generator(seed), np.linspace(LOW, HIGH, 401)

    def hypercube(count: int) -> Array:
        return np.asarray(LOW + (HIGH - LOW) * qmc.LatinHypercube(1, rng=rng).random(count)[:, 0])

    def measure(x: Array) -> Array:
        return response(x) + NOISE * rng.standard_normal(len(x))

    x = hypercube(FIRST_RUNS)
    y = measure(x)
    for step in range(STEPS + 1):
        # Equation 11: the weights start equal on the first six rows, and each later row updates them.
        model = sd.fit({"x": x}, y, pool=MEMBERS, weights="bayes", inputs={"x": (LOW, HIGH)})
        # Equations 12 and 13: one hypercube gives both the candidates and the points where error counts.
        candidates = hypercube(CANDIDATES)
        gains = model.value_of_information({"x": candidates}, {"x": candidates})
        best = candidates[[gains.argmax()]]
        x, y = np.append(x, best), np.append(y, measure(best))
        known = model.predict({"x": grid})
        errors = float(known.variance.mean()), float(np.mean((known.mean - response(grid)) ** 2))
        yield Step(model, candidates, gains, (x[-1], y[-1]) if step < STEPS else None, *errors)


def figures(history: Sequence[Step]) -> Iterator[tuple[str, str, Axes]]:
    """Names for files, which start with the number of the paper's figure, with titles and figures."""
    numbers, models = iter(range(1, 9)), [step.model for step in history]
    for index in STEPS_WITH_FIT:
        step = history[index]
        title = f"Step {index}: {step.model.rows} runs of x·sin x, expected squared error {step.expected_error:.3g}"
        yield (
            f"{next(numbers):02}-fit-step-{index}",
            title,
            plots.fit(step.model, truth=response, next_run=step.next_run),
        )
        if index in STEPS_WITH_INFORMATION:
            above, below = Figure((7, 6), 110, layout="constrained").subplots(2, sharex=True)
            plots.information(step.candidates, step.gains, ax=above)
            plots.variance(step.model, ax=below)
            yield f"{next(numbers):02}-value-step-{index}", f"Step {index}: where one more run would teach most", above
    gains, runs = [float(step.gains.max()) for step in history], [model.rows for model in models]
    expected, actual = [step.expected_error for step in history], [step.actual_error for step in history]
    yield "09-value-and-error", "Value of information and error", draw_gain(None, runs, expected, gains, actual)
    yield "10-weights", "Weights by Bayes' rule", plots.weights(models)
    yield "11a-quality-by-step", "Leave-one-out quality", plots.quality(models)
    title = f"Step {STEPS}: each run predicted from the others"
    yield "11b-left-out-runs", title, plots.leave_one_out(models[-1], members=True)


def run_demo(folder: Path, seed: int) -> None:
    make_folder(folder, "Choose another with --out.")
    print(f"Learning x·sin x on [{LOW:g}, {HIGH:g}] from runs with noise of std {NOISE:g}, with three members:")
    print(*(f"  {member.name}" for member in MEMBERS), sep="\n")
    print("\n            weights, %    mean squared error   best next run")
    print("step runs   M1   M2   M3   expected   actual      x   value")
    history = []
    for index, step in enumerate(steps(seed)):
        history.append(step)
        weights = "".join(f"{100 * weight:5.0f}" for weight in step.model.weights.values())
        best = f"{step.candidates[step.gains.argmax()]:7.2f}{step.gains.max():8.3f}"
        print(f"{index:4}{step.model.rows:5}{weights}{step.expected_error:11.3f}{step.actual_error:9.3f}{best}")
    print("\nA run's value is the fall in mean squared error that it should bring.")
    print(history[-1].model.validate(), flush=True)
    for name, title, ax in figures(history):
        plots.save(plots.title(ax, title), folder / f"{name}.png")
    history[-1].model.save(saved := folder / "model.json")
    print(f"The figures are in {folder}. For a report on the last model: sondage report {shlex.quote(str(saved))}")
