"""`sd.fit`: from runs to a weighted pool."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.fitting import Estimate, estimate
from sondage.gp.linalg import suitable_threads
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.spec import GP
from sondage.names import match
from sondage.space import Space
from sondage.space.columns import numbers, split
from sondage.surrogate import selection, weights
from sondage.surrogate.model import Surrogate, generator
from sondage.surrogate.pool import Pool
from sondage.surrogate.results import Results, checked, inferred_space

RULES = ["auto", "bayes", "evidence", "stacking"]
PROBES = 128
Weights = str | Sequence[float]
# What one fit hands to the next in a study, as plain JSON values.
Memory = dict[str, Any]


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
    data, rng = results.data, generator(seed)
    own = None if specs is None else named(specs)
    chosen = match(rule, RULES, "weights") if isinstance(rule, str) else fixed_weights(rule, own)
    with suitable_threads(len(data)):
        if own is None:
            estimates, searched = selection.default_pool(data, memory)
        else:
            able = [spec for spec in own if spec.output_warp != "log" or keeps_one_sign(data.y)]
            estimates, searched = [estimate(spec, data) for spec in able or own], len(data)
        pool = weighed(estimates, chosen, results, space.draw(rng.random((PROBES, len(space)))))
    if own is None:
        pool = weights.pruned(pool)
    names = [member.name for member in pool.members]
    remembered = selection.ranked(estimates)[:3] + [e for e in estimates if e.process.spec.label in names]
    known = {e.process.spec: e.process.hyperparameters for e in remembered}
    members = [{"spec": asdict(spec), "hyperparameters": values} for spec, values in known.items()]
    dropped = tuple(spec.label for spec in own or [] if spec.label not in names)
    return Surrogate(space, pool, output, results.blank, dropped), {"searched": searched, "members": members}


def weighed(estimates: list[Estimate], rule: str | dict[str, float], results: Results, probes: Array) -> Pool:
    data: Data = results.data
    if isinstance(rule, dict):
        estimates = [e for e in estimates if rule[e.process.spec.label] > 0]
        if not estimates:
            raise InputError("Every member with a weight needs results of one sign. Give weight to another member.")
    members: list[Member] = [fitted.posterior(data) for fitted in estimates]
    if rule == "auto":
        members = [weights.calibrated(member, data) for member in members]
    if isinstance(rule, dict):
        found = np.array([rule[member.name] for member in members])
    elif len(members) == 1 or data.neighbourhoods.max() < 2:
        found = np.ones(len(members))
    elif rule == "bayes":
        found = weights.by_bayes([e.process.spec for e in estimates], data.take(np.argsort(results.rows)))
    elif rule == "evidence":
        found = weights.by_evidence(members)
    elif rule == "stacking":
        found = weights.by_stacking(members, data)
    else:
        found = weights.robust(members, data, probes)
    return Pool(members, found / found.sum(), data)


def named(specs: GP | Sequence[GP]) -> list[GP]:
    """The user's members, numbered where two have the same name."""
    given = [specs] if isinstance(specs, GP) else specs
    if not isinstance(given, Sequence) or not given or not all(isinstance(spec, GP) for spec in given):
        raise InputError(f"pool is {specs!r}. Give a list of members, such as [sd.GP(kernel='matern52')].")
    labels = [spec.label for spec in given]
    return [
        replace(spec, name=f"{spec.label} ({i + 1})") if labels.count(spec.label) > 1 else spec
        for i, spec in enumerate(given)
    ]


def fixed_weights(given: Any, specs: list[GP] | None) -> dict[str, float]:
    if specs is None:
        raise InputError(f"weights is {given!r}, but numbers need your own pool. Give pool=[...], or one of {RULES}.")
    source = split(given, 1)
    values = numbers(source.values[0], "weights", source)
    if len(values) != len(specs) or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise InputError(
            f"weights is {given!r}. Give {len(specs)} numbers, one per member, none negative and not all 0."
        )
    return dict(zip((spec.label for spec in specs), values.tolist(), strict=True))
