"""How well a model predicts each run from the others."""

from dataclasses import dataclass, field, replace

import numpy as np

from sondage.arrays import Array
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool

FEWEST_SITES = 3


@dataclass(frozen=True)
class Validation:
    """Leave-one-out figures, NaN below three distinct runs. Replicates are left out together.

    Hyperparameters and weights are not refitted for each run, so on few runs the figures are optimistic.
    """

    q2: float  # the share of the results' variance that is explained: 1 is perfect, 0 no better than their mean
    rmse: float
    coverage: float  # the share of results inside their 95% interval
    observed: Array = field(repr=False)  # in the order of the fit, which is not that of the rows given
    predicted: Array = field(repr=False)
    members: dict[str, "Validation"] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        if np.isnan(self.rmse):
            return "There are too few runs to check the model."
        figures = f"Left out one at a time: RMSE {self.rmse:.3g}, {self.coverage:.0%} inside their 95% intervals"
        if np.isnan(self.q2):
            return f"{figures}. All results are equal, so the model knows nothing of how they vary."
        verdict = next(words for least, words in VERDICTS if self.q2 >= least)
        return f"{figures}, Q² {self.q2:.4f}. The model {verdict}."


VERDICTS = (
    (0.99, "predicts these runs closely"),
    (0.9, "predicts these runs well"),
    (0.5, "has the main trends, but not the detail"),
    (0.1, "explains little of the variation"),
    (-np.inf, "predicts no better than the mean of the results"),
)


def _figures(held_out: Mixture, y: Array) -> Validation:
    squared = float(np.mean((held_out.mean - y) ** 2))
    q2 = 1 - squared / float(y.var()) if np.ptp(y) else np.nan
    return Validation(q2, squared**0.5, float(np.mean(abs(held_out.cdf(y) - 0.5) <= 0.475)), y, held_out.mean)


def validate(pool: Pool) -> Validation:
    y = pool.data.y
    if pool.data.neighbourhoods.max() + 1 < FEWEST_SITES:
        unknown = Validation(np.nan, np.nan, np.nan, y, np.full_like(y, np.nan))
        return replace(unknown, members={member.name: unknown for member in pool.members})
    whole = pool.held_out()
    members = {
        member.name: _figures(
            Mixture(np.ones(1), [member.link], whole.latent_means[[j]], whole.latent_variances[[j]]), y
        )
        for j, member in enumerate(pool.members)
    }
    return replace(_figures(whole, y), members=members)
