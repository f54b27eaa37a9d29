"""`sd.fit`: from runs to a weighted pool."""

from collections.abc import Mapping, Sequence
from typing import Any

from sondage.gp.linalg import suitable_threads
from sondage.gp.spec import GP
from sondage.space import Space
from sondage.surrogate.choosing import Memory, Recipe, Weights, chosen_pool
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.results import Results, checked, inferred_space

PROBES = 128


def fit(
    X: Any,
    y: Any,
    *,
    pool: GP | Sequence[GP] | None = None,
    weights: Weights = "auto",
    noise: Any = None,
    inputs: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Surrogate:
    """Chooses, fits and weighs a pool of Gaussian processes.

    X: an (n, d) array or a data frame; columns of text are categories.
    y: n results. Rows whose result is blank, NaN or infinite are left out, and counted.
    pool: your own members, such as `[sd.GP(kernel="matern52", trend="quadratic")]`.
    weights: "auto", "bayes" (depends on row order), "evidence", "stacking", or one number per member.
    noise: None to learn it; a standard deviation for all rows or for each; 0 for an exact simulator.
    inputs: what some or all columns are, as for `Study`. Otherwise their ranges are taken from X.
    """
    space = inferred_space(X, y, inputs)
    output = getattr(y, "name", None)
    results = checked(space, X, y, noise)
    return fit_results(space, "y" if output is None else str(output), results, pool, weights, seed)[0]


def fit_results(
    space: Space,
    output: str,
    results: Results,
    specs: GP | Sequence[GP] | None = None,
    rule: Weights = "auto",
    seed: int = 0,
    memory: Memory | None = None,
) -> tuple[Surrogate, Memory]:
    recipe, rng = Recipe.of(specs, rule), generator(seed)
    with suitable_threads(len(results.data)):
        probes = space.draw(rng.random((PROBES, len(space))))
        pool, memory = chosen_pool(space, results, recipe, probes, rng, memory)
    names = [member.name for member in pool.members]
    dropped = tuple(spec.label for spec in recipe.specs or [] if spec.label not in names)
    return Surrogate(space, pool, output, results.blank, dropped), memory
