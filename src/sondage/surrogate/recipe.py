"""What the user asks of a pool, checked, and with its members fitted out for the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sondage.errors import InputError
from sondage.gp.formulas import POSITION, Formula, Operation, Term, rewritten
from sondage.gp.spec import GP, Origins
from sondage.names import match
from sondage.space import Space
from sondage.space.columns import numbers, split

RULES = ["auto", "bayes", "evidence", "stacking"]
HYPERPARAMETERS = ["optimize", "mcmc"]
Weights = str | Sequence[float]


@dataclass(frozen=True)
class Recipe:
    """The keywords of `fit` that shape a pool, checked."""

    specs: list[GP] | None  # None for the default members
    rule: str | dict[str, float]
    hyperparameters: str
    phase: float = 0.0  # of the full searches in a study, as a share of the time between them

    @staticmethod
    def of(
        pool: GP | Sequence[GP] | None = None, rule: Weights = "auto", hyperparameters: str = "optimize"
    ) -> "Recipe":
        specs = None if pool is None else named(pool)
        chosen = match(rule, RULES, "weights") if isinstance(rule, str) else fixed_weights(rule, specs)
        method = match(str(hyperparameters), HYPERPARAMETERS, "hyperparameters")
        if method == "mcmc" and (approximate := [spec.label for spec in specs or [] if spec.approximation != "exact"]):
            raise InputError(f"MCMC needs exact members, and {approximate[0]!r} is not. Leave out one or the other.")
        return Recipe(specs, chosen, method)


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


def origins_of(space: Space) -> Origins:
    """For each input that keeps one sign and is evenly scaled, how far below its range its zero lies, in ranges."""
    origins: list[float | None] = []
    for kind in space.inputs.values():
        low, high = kind.slope(np.array([0.1, 0.9]))
        origin = float(kind.decode(np.array([0.5]))[0] * low - 0.5) if low and np.isclose(low, high, atol=0) else -0.5
        origins.append(
            round(max(origin, 0.0) if origin > -0.5 else min(origin, -1.0), 6) if abs(origin + 0.5) > 0.49 else None
        )
    return tuple(origins)


def resolved(spec: GP, space: Space) -> GP:
    """The member as `gp` takes it: its kernel's inputs by position, periods as shares of ranges, and its origins."""

    def position(name: str) -> int:
        if name not in space.names and POSITION.fullmatch(name) and int(name[1:]) < len(space):
            return int(name[1:])
        return space.names.index(match(name, space.names, f"input of the kernel {spec.kernel!r}:"))

    def placed(term: Term) -> Formula:
        columns = [position(name) for name in term.inputs]
        if term.name == "periodic":
            columns = columns or list(range(len(space)))
            slopes = space.slopes(np.where(space.categorical, 0, [[0.1], [0.9]]))
            if uneven := [space.names[i] for i in columns if not np.isclose(slopes[0, i], slopes[1, i], atol=0)]:
                raise InputError(
                    f"A periodic kernel needs an even scale, which {uneven[0]!r} lacks. "
                    f"Give it a plain range, as in inputs={{{uneven[0]!r}: (low, high)}}."
                )
            if term.value:
                each = [Term(term.name, term.value * float(slopes[0, i] or 1), (f"#{i}",)) for i in columns]
                return Operation("*", tuple(each))
        return replace(term, inputs=tuple(f"#{i}" for i in columns))

    if spec.origins is None:
        spec = replace(spec, origins=origins_of(space)) if spec.input_warp == "power" else spec
    elif spec.input_warp != "power":
        raise InputError(f"origins need input_warp='power', but it is {spec.input_warp!r}. Leave them out.")
    elif len(spec.origins) != len(space):
        raise InputError(
            f"origins is {spec.origins}, for {len(space)} inputs. Give one for each, or leave origins out."
        )
    kernel = str(rewritten(spec.formula, placed))
    return spec if kernel == spec.kernel else replace(spec, kernel=kernel, name=spec.label)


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
