"""`sd.fit`: from runs to a weighted pool, at one fidelity or several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sondage.errors import InputError
from sondage.gp.linalg import suitable_threads
from sondage.gp.spec import GP
from sondage.space import Space
from sondage.space.columns import split
from sondage.surrogate.choosing import chosen_pool, probes_in
from sondage.surrogate.fidelities import Levels, levels_of
from sondage.surrogate.memory import Memory
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.pool import Pool
from sondage.surrogate.progress import showing_progress
from sondage.surrogate.recipe import Recipe, Weights, resolved
from sondage.surrogate.results import Results, checked, inferred_space, output_values
from sondage.surrogate.upper_levels import upper_pool


def fit(
    X: Any,
    y: Any,
    *,
    pool: GP | Sequence[GP] | None = None,
    weights: Weights = "auto",
    noise: Any = None,
    fidelity: Any = None,
    fidelities: Sequence[str] | None = None,
    hyperparameters: str = "optimize",
    inputs: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Surrogate | Any:
    """Chooses, fits and weighs a pool of Gaussian processes.

    X: an (n, d) array or a data frame; columns of text are categories.
    y: n results, or (n, k) for a curve or a field. Rows whose result is blank, NaN or infinite are left out,
        and counted. Several columns give a `FieldSurrogate`.
    pool: your own members, such as `[sd.GP(kernel="matern52", trend="quadratic")]`.
    weights: "auto", "bayes" (depends on row order), "evidence", "stacking", or one number per member.
    noise: None to learn it; a standard deviation for all rows or for each; 0 for an exact simulator.
    fidelity: for each row a whole number, 0 the cheapest, or one of the names in `fidelities`, cheapest first.
    hyperparameters: "optimize", or "mcmc" to average over them.
    inputs: what some or all columns are, as for `Study`. Otherwise their ranges are taken from X.
    """
    recipe, levels = Recipe.of(pool, weights, hyperparameters), levels_of(fidelity, fidelities, split(X))
    if levels and (name := getattr(fidelity, "name", None)) in (split(X).names or []):
        raise InputError(f"The fidelity {name!r} is also an input. Leave it out: X.drop(columns={name!r}).")
    if y is not None and not isinstance(y, str) and len(split(y, 1).values) > 1:
        from sondage.surrogate.fields import fit_field

        return fit_field(X, y, noise, levels, recipe, inputs, seed)
    space, output = inferred_space(X, y, inputs), getattr(y, "name", None)
    return fit_rows(space, "y" if output is None else str(output), X, y, noise, levels, recipe, seed)[0]


def results_by_depth(
    space: Space, output: str, X: Any, y: Any, noise: Any, levels: Levels | None
) -> dict[int, Results]:
    """For each fidelity that has a result, by the number of levels that it lies below the top; cheapest first."""
    if levels is None:
        return {0: checked(space, X, y, noise)}
    given, top = np.isfinite(output_values(y, split(X, len(space)))), len(levels.labels) - 1
    if not given[levels.of_rows == top].any():
        raise InputError(
            f"No run at the top fidelity, {levels.labels[-1]!r}, has a result for {output!r} yet. "
            "Cheaper runs alone cannot say what it gives: make or add one."
        )
    present = np.unique(levels.of_rows[given]).tolist()
    return {top - level: checked(space, X, y, noise, among=levels.of_rows == level) for level in present}


def fit_rows(
    space: Space,
    output: str,
    X: Any,
    y: Any,
    noise: Any,
    levels: Levels | None,
    recipe: Recipe,
    seed: int,
    memory: Memory | None = None,
) -> tuple[Surrogate, Memory]:
    """`memory` comes from a fit to fewer of the same runs, and makes this one quicker."""
    by_depth, rng, kept = results_by_depth(space, output, X, y, noise, levels), generator(seed), {}
    recipe = replace(recipe, specs=recipe.specs and [resolved(spec, space) for spec in recipe.specs])
    probes = probes_in(space, rng)

    def plain(results: Results, recipe: Recipe, memory: Memory | None) -> tuple[Pool, Memory]:
        return chosen_pool(space, results, recipe, probes, rng, memory)

    pool: Pool | None = None
    with suitable_threads(sum(len(results.data) for results in by_depth.values())), showing_progress():
        previous = 0
        for depth, results in by_depth.items():
            key = f"{depth} on {previous}"
            known = (memory or {}).get(key)
            if pool is None:
                pool, kept[key] = plain(results, recipe, known)
            else:
                turn = replace(recipe, phase=recipe.phase + 0.3 * len(kept))
                pool, kept[key] = upper_pool(pool, previous - depth, results, turn, probes, plain, known or {})
            previous = depth
    assert pool
    blank = int((~np.isfinite(output_values(y, split(X, len(space))))).sum())
    dropped = tuple(spec.label for spec in recipe.specs or [] if spec.label not in pool.groups)
    return Surrogate(space, pool, output, blank, dropped, levels.labels if levels else ()), kept
