"""How much each cheaper fidelity helps the one above it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sondage.space import Space
from sondage.surrogate.choosing import chosen_pool, probes_in
from sondage.surrogate.fidelities import Label
from sondage.surrogate.pool import Pool
from sondage.surrogate.recipe import Recipe
from sondage.surrogate.results import Results
from sondage.surrogate.validation import FEWEST_SITES, validate

WORTH_NAMING = 1.2


@dataclass(frozen=True)
class Help:
    """Leave-one-out errors at the next fidelity up, `helped`; NaN if that has under three distinct runs."""

    runs: int
    helped: Label
    rmse: float  # with this level and those below it
    rmse_without: float  # of the default pool on that level's own runs

    @property
    def factor(self) -> float:
        """By which this level divides the error."""
        return self.rmse_without / self.rmse if self.rmse else 1.0

    def __str__(self) -> str:
        if np.isnan(self.rmse):
            return f"({self.runs} runs): fidelity {self.helped} has too few runs to tell whether it helps."
        verdict = f"divides the error by {self.factor:.3g}" if self.factor > WORTH_NAMING else "does not clearly help"
        figures = f"RMSE {self.rmse:.3g} with it, {self.rmse_without:.3g} without"
        return f"({self.runs} runs) {verdict} at fidelity {self.helped}: {figures}."


def help_by_level(pool: Pool, space: Space, labels: tuple[Label, ...]) -> dict[Label, Help]:
    found, rng = {}, np.random.default_rng(0)
    for cheap, dear in pairwise(reversed(pool.depths)):
        upper, errors = pool.level(dear), (np.nan, np.nan)
        if upper.data.neighbourhoods.max() + 1 >= FEWEST_SITES:
            results, probes = Results(upper.data, np.arange(len(upper.data)), 0), probes_in(space, rng)
            alone = chosen_pool(space, results, Recipe.of(), probes, rng, None)[0]
            errors = validate(upper).rmse, validate(alone).rmse
        found[labels[-1 - cheap]] = Help(len(pool.level(cheap).data), labels[-1 - dear], *errors)
    return found
