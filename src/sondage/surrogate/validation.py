"""How well a model predicts each run from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import exp
from typing import TYPE_CHECKING

import numpy as np

from sondage.arrays import Array
from sondage.display import InWords
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool
from sondage.surrogate.progress import showing_progress
from sondage.surrogate.weights import FLATTERY

if TYPE_CHECKING:
    from sondage.surrogate.help import Help

FEWEST_SITES = 3
# Rows are in random order, so this many stand for a larger model.
MOST_ROWS = 10_000
USELESS_Q2 = 0.1
# On a few runs, pure noise can reach this Q², since the model's settings have seen every run.
LUCKY_Q2 = 0.6
FLATTERY_WORTH_SAYING = 1.5


@dataclass(frozen=True)
class Validation(InWords):
    """Leave-one-out figures, NaN below three distinct runs. Replicates are left out together.

    Hyperparameters and weights are not refitted for each run, so on few runs the figures are optimistic.
    `likely_rmse` allows for that, by how freely the members could follow the runs.
    """

    q2: float  # the share of the results' variance that is explained: 1 is perfect, 0 no better than their mean
    rmse: float
    coverage: float  # the share of results inside their 95% interval
    observed: Array = field(repr=False)  # in the order of the fit, which is not that of the rows given
    predicted: Array = field(repr=False)
    members: dict[str, "Validation"] = field(default_factory=dict, repr=False)
    fidelities: Mapping[int | str, "Help"] = field(default_factory=dict, repr=False)  # for each cheaper one
    groups: list[list[str]] = field(default_factory=list, repr=False)  # of inputs that interact, if a member found any
    may_be_luck: bool = field(default=False, repr=False)  # Q² is modest, and the error bars claim no gain on the mean
    unchecked: int = field(default=0, repr=False)  # runs of a large model that were not left out in turn
    flattery: float = field(default=1.0, repr=False)

    @property
    def likely_rmse(self) -> float:
        """A rough figure for new runs."""
        return self.rmse * self.flattery

    @staticmethod
    def of(held_out: Mixture, y: Array, unseen: float = 0.0) -> "Validation":
        """`unseen` is a squared error that these runs cannot show."""
        squared = float(np.mean((held_out.mean - y) ** 2)) + unseen
        q2 = 1 - squared / float(y.var()) if np.ptp(y) else np.nan
        coverage = float(np.mean(abs(held_out.cdf(y) - 0.5) <= 0.475))
        lucky = bool(USELESS_Q2 <= q2 < LUCKY_Q2 and held_out.variance.mean() > y.var())
        return Validation(q2, squared**0.5, coverage, y, held_out.mean, may_be_luck=lucky)

    def __str__(self) -> str:
        groups = "; ".join(", ".join(group) for group in self.groups)
        helps = [f"Fidelity {label} {figures}" for label, figures in self.fidelities.items()]
        return "\n".join([self._verdict(), *helps, *[f"Inputs act in these groups: {groups}."] * bool(groups)])

    def _verdict(self) -> str:
        if np.isnan(self.rmse):
            return "There are too few runs to check the model."
        checked = len(self.observed)
        sample = f" ({checked:,} of the {checked + self.unchecked:,} runs)" if self.unchecked else ""
        figures = (
            f"Left out one at a time{sample}: RMSE {self.rmse:.3g}, {self.coverage:.0%} inside their 95% intervals"
        )
        if np.isnan(self.q2):
            return f"{figures}. All results are equal, so the model knows nothing of how they vary."
        verdict = next(words for least, words in VERDICTS if self.q2 >= least)
        verdict = "may only seem to predict better than the mean of the results" if self.may_be_luck else verdict
        caution = f" It was tuned closely on them, so on new runs expect an RMSE of roughly {self.likely_rmse:.2g}."
        return f"{figures}, Q² {self.q2:.4f}. The model {verdict}." + caution * (self.flattery > FLATTERY_WORTH_SAYING)


VERDICTS = (
    (0.99, "predicts these runs closely"),
    (0.9, "predicts these runs well"),
    (0.5, "has the main trends, but not the detail"),
    (USELESS_Q2, "explains little of the variation"),
    (-np.inf, "predicts no better than the mean of the results"),
)


def validate(pool: Pool) -> Validation:
    y, groups = pool.data.y[:MOST_ROWS], list(pool.findings.get("groups", []))
    if pool.data.neighbourhoods.max() + 1 < FEWEST_SITES:
        unknown = Validation(np.nan, np.nan, np.nan, y, np.full_like(y, np.nan))
        return replace(unknown, members=dict.fromkeys(pool.groups, unknown))
    with showing_progress():
        whole, members = pool.held_out(MOST_ROWS), {}
    for name, own in pool.groups.items():
        weights, links = pool.weights[own] / pool.weights[own].sum(), [whole.links[j] for j in own]
        members[name] = Validation.of(Mixture(weights, links, whole.latent_means[own], whole.latent_variances[own]), y)
    # Leaving a run out also widens a gap, which makes up for a factor of about e.
    flexibility = float(pool.weights @ [member.flexibility for member in pool.members])
    flattery = exp(max(FLATTERY * flexibility - 1, 0))
    unchecked = len(pool.data) - len(y)
    return replace(Validation.of(whole, y), members=members, groups=groups, unchecked=unchecked, flattery=flattery)
