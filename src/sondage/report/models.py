"""The parts of a report that any model has: the trust in it, its shape, and which inputs matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import binom

from sondage import plots
from sondage.errors import InputError
from sondage.goals.wording import figure
from sondage.names import listing
from sondage.plots.curves import line_of
from sondage.plots.sections import At, by_influence, middle, varied
from sondage.plots.steps import error_and_gain
from sondage.plots.validation import MOST_BARS, SAMPLED_RUNS, can_be_checked
from sondage.report import tables
from sondage.report.parts import HALF, SMALL, WIDE, Picture, Report, Section, picture
from sondage.space import Region
from sondage.study.status import RUNS_PER_INPUT, TRUSTED_Q2
from sondage.surrogate.fields import FieldSurrogate
from sondage.surrogate.large import is_large
from sondage.surrogate.model import Surrogate
from sondage.surrogate.sensitivity import Sensitivity
from sondage.surrogate.validation import USELESS_Q2, Validation

MOST_OUTPUTS, MOST_SLICES, MOST_FIELD_COLUMNS = 4, 12, 12
# Error bars are called too narrow if honest ones would hold so few runs less often than this.
UNLIKELY = 0.01
# Points for Sobol indices, and the most rows × inputs × outputs for which so many are afforded.
SOBOL_POINTS = ((2048, 1_000), (1024, 20_000), (512, np.inf))


@dataclass(frozen=True)
class Examined:
    """One output's model, with what several sections need of it."""

    model: Surrogate
    among: int  # outputs that get sections of their own

    @cached_property
    def check(self) -> Validation:
        return self.model.validate()

    @property
    def is_useful(self) -> bool:
        return self.check.q2 >= USELESS_Q2 and not self.check.may_be_luck

    @cached_property
    def indices(self) -> Sensitivity | str:
        """Or the reason why there are none."""
        size = self.model.rows * len(self.model.space) * self.among
        try:
            return self.model.sensitivity(points=next(points for points, most in SOBOL_POINTS if size <= most))
        except InputError as error:
            return str(error)

    @cached_property
    def ranked(self) -> list[str]:
        names = varied(self.model.space)
        if len(names) < 2 or isinstance(found := self.indices, str):
            return by_influence(self.model)
        return sorted(names, key=lambda name: -found.total[name])

    def sections(self, at: At = None, point: str = "", caveat: str = "") -> list[Section]:
        return [self._checks(), self._shape(at, point, caveat), *self._influence(caveat)]

    def _checks(self) -> Section:
        model, section = self.model, Section(f"Checks of {self.model.output}")
        figures: dict[str, Any] = {
            "Left-out runs, with 95% intervals. Good predictions lie on the diagonal.": plots.leave_one_out,
            "The error bars: below the grey band they are too narrow; above it, too wide.": plots.coverage,
        }
        if can_be_checked(model):
            section.add(
                "Each run is predicted from all the others. The model's settings are not fitted again each time, "
                "so on few runs these checks are optimistic.",
                f"The figures show a random {SAMPLED_RUNS:,} of the runs." * is_large(model.pool.data),
                [picture(caption, HALF, draw, model) for caption, draw in figures.items()],
            )
        return section.add(model.pool.findings.get("note"), tables.members(model, self.check))

    def _shape(self, at: At, point: str, caveat: str) -> Section:
        model, names, section = self.model, self.ranked, Section(f"Shape of {self.model.output}")
        if len(names) == 1:
            return section.add([picture("The runs, the members, and the prediction.", WIDE, plots.fit, model)])
        if not names:
            return section.add("No input varies.")
        shown = names[: MOST_SLICES if self.among == 1 else MOST_SLICES // 2]
        held = tables.columns_of_points(model.space, middle(model.space, at)[None])
        section.add(
            "The prediction and its 95% interval along each input, the most influential first. Ticks mark the runs. "
            f"The other inputs are held at {point or 'the middles of their ranges'}: "
            f"{listing((f'{name} = {figure(value, 0, 4)}' for name, (value,) in held), 30)}.",
            caveat,
            self._slices(shown, at),
            f"Not drawn, as they matter less: {listing(rest, 200)}." if (rest := names[len(shown) :]) else None,
        )
        pairs = list(combinations(names[:3], 2))[: 2 if self.among == 1 else 1]
        captions = {
            "mean": "The prediction over {} and {}. Dots are runs, seen from above.",
            "std": "Its standard deviation.",
        }
        return section.add(
            [
                picture(caption.format(x, y), HALF, plots.surface, model, x, y, at, show)
                for x, y in pairs
                for show, caption in captions.items()
            ]
        )

    def _slices(self, names: Sequence[str], at: At) -> list[Picture]:
        """On one vertical scale, so that an input of no effect looks flat."""
        X = np.vstack([line_of(self.model, name, at).X[::4] for name in names])
        ends = np.array(self.model.pool.predict(X).interval(0.95))
        low, high, margin = ends.min(), ends.max(), 0.08 * np.ptp(ends)

        def draw(name: str, ax: Axes) -> Axes:
            if low - margin < high + margin:
                ax.set_ylim(low - margin, high + margin)
            return plots.slice_along(self.model, name, at, ax=ax)

        return [picture(f"{self.model.output} along {name}", SMALL, draw, name) for name in names]

    def _influence(self, caveat: str) -> list[Section]:
        section = Section(f"What drives {self.model.output}")
        if len(self.ranked) < 2:
            return []
        if isinstance(self.indices, str):
            return [section.add(self.indices)]
        size = WIDE[0], 1.3 + 0.24 * min(len(self.indices.total), MOST_BARS)
        words = "The inputs are taken to vary independently, by their laws or evenly over their ranges."
        chart = picture("Sobol indices, with 95% intervals.", size, plots.sobol, self.indices)
        return [section.add(f"{words} {caveat}".strip(), [chart], tables.indices(self.indices))]


def add_trust(report: Report, checks: Mapping[str, Validation], examined: Sequence[Examined]) -> None:
    runs, inputs = max(each.model.rows for each in examined), len(varied(examined[0].model.space))
    if useless := [name for name, check in checks.items() if check.q2 < USELESS_Q2]:
        report.warnings.append(
            f"The model of {listing(useless)} predicts no better than the mean of the results. Do not rely on the "
            "answer or the figures below. There may be too few runs, much noise, or an input missing."
        )
    if lucky := [each.model.output for each in examined if each.model.output in checks and each.check.may_be_luck]:
        report.warnings.append(
            f"The model of {listing(lucky)} may predict no better than the mean of the results: pure noise can score "
            "as well by chance, and its error bars are wider than the results' spread. Do not rely on it yet."
        )
    if unchecked := [name for name, check in checks.items() if np.isnan(check.q2)]:
        report.warnings.append(
            f"The model of {listing(unchecked)} cannot be checked: its runs are too few, or all gave the same result."
        )
    if len(checks) <= MOST_OUTPUTS:
        report.trust.add(*(f"{name}: {line}" for name, check in checks.items() for line in str(check).splitlines()))
    else:
        worst = min(checks, key=lambda name: np.nan_to_num(checks[name].q2, nan=np.inf))
        report.trust.add(f"Of {len(checks):,} outputs, {worst} is predicted worst. {checks[worst]}")
        report.sections.append(Section("Checks of every output").add(tables.outputs(checks)))
    # Among many outputs, some would look bad by chance.
    narrow = [
        name
        for name, c in checks.items()
        if binom.cdf(np.rint(c.coverage * len(c.observed)), len(c.observed), 0.95) < UNLIKELY / len(checks)
        and c.coverage < 0.92
    ]
    if narrow:
        report.trust.add(f"The error bars of {listing(narrow)} are too narrow: take every interval here to be wider.")
    if runs < RUNS_PER_INPUT * inputs:
        report.trust.add(f"With fewer than {RUNS_PER_INPUT} runs for each input, these checks may be optimistic.")


def _advice(each: Examined) -> str:
    model, check = each.model, each.check
    if not each.is_useful or model.rows < RUNS_PER_INPUT * len(varied(model.space)):
        return "More runs are needed before the model is relied on."
    error, gain = error_and_gain(model, Region(model.space))
    fall = 1 - np.sqrt(max(1 - gain / error, 0)) if error else 0
    figures = (
        f"Over the inputs' ranges the expected error is ±{error**0.5:.3g}; one more run would lower it by {fall:.1%}."
    )
    if check.q2 < TRUSTED_Q2:
        return f"More runs are worthwhile, unless it is noise that limits the model. {figures}"
    return f"More runs are worthwhile only if you need a closer prediction. {figures}"


def _drivers(each: Examined) -> str | None:
    if len(each.ranked) < 2 or isinstance(found := each.indices, str) or not each.is_useful:
        return None
    leading = (f"{name} ({found.total[name]:.0%})" for name in each.ranked[:3] if found.total[name] >= 0.005)
    return f"By share of its variance, {each.model.output} depends most on {listing(leading)}."


def report_on_model(model: Surrogate | FieldSurrogate, title: str | None) -> Report:
    is_field = isinstance(model, FieldSurrogate)
    models, basis = (model.models, model.basis) if isinstance(model, FieldSurrogate) else ([model], None)
    examined = [Examined(each, min(len(models), MOST_OUTPUTS)) for each in models[:MOST_OUTPUTS]]
    checks = model.validate().members if is_field else {models[0].output: examined[0].check}
    blank = f"; {model.blank_rows:,} more had no result" * bool(model.blank_rows)
    report = Report(title or f"Model of {listing(checks, 4)}", f"Fitted to {model.rows:,} runs{blank}.")
    add_trust(report, checks, examined)
    errors = [f"{name} to about ±{c.rmse:.3g}" for name, c in checks.items() if np.isfinite(c.rmse)]
    top = f" at the fidelity {model.fidelities[-1]}" if model.fidelities else ""
    report.answer.add(
        f"From {listing(model.inputs)}, the model predicts left-out runs{top}: {listing(errors, 6)} (root mean square)."
        if errors
        else "There are too few runs to say how well the model predicts.",
        *map(_drivers, examined),
    )
    worst = min(examined, key=lambda each: np.nan_to_num(each.check.q2, nan=-np.inf))
    # Late patterns of a field are small, and hard to predict; the first speaks for the whole.
    judged = examined[0] if basis else worst
    report.advice.add(f"For {judged.model.output}: " * is_field + _advice(judged))
    columns: list[tuple[str, Any]]
    if isinstance(model, FieldSurrogate) and basis:
        words = f"The outputs are a sum of {len(models)} patterns. The sections below are on the first {len(examined)}."
        chart = picture("The outputs at the middle of the inputs, with 95% intervals.", WIDE, plots.field, model)
        report.sections.append(Section("The outputs together").add([chart], words))
        X, Y = np.hsplit(model.top, [len(model.space)])
        kept = np.unique(np.linspace(0, Y.shape[1] - 1, MOST_FIELD_COLUMNS).astype(int))
        columns = [*tables.columns_of_points(model.space, X), *((model.outputs[j], Y[:, j].tolist()) for j in kept)]
    else:
        columns = tables.columns_of_model(model.space, models)
    for each in examined:
        report.sections += each.sections()
    report.sections.append(Section("Set-up").add(tables.inputs(model.space), f"Written by {tables.versions()}."))
    report.sections.append(Section("Runs").add(tables.runs(columns, model.rows)))
    return report
