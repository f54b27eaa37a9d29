"""The `[inputs]` table of study.toml."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sondage.errors import InputError
from sondage.names import fold, listing, match, naming, unknown
from sondage.space import Choice, Input, Integer, LatentMap, Real, Uncertain, laws
from sondage.space.inputs import finite

BY_MOMENTS = {"normal": laws.Normal, "lognormal": laws.LogNormal, "gumbel": laws.Gumbel, "weibull": laws.Weibull}
_RANGE_KEYS = ("low", "high", "log", "step", "integer")
_EXAMPLES = '{ low = 1, high = 2 }, { options = ["a", "b"] } or { distribution = "normal", mean = 5, std = 0.5 }'


def refuse_strangers(table: Mapping[str, Any], keys: Collection[str], what: str) -> None:
    for key in table:
        if key not in keys:
            raise unknown(key, keys, what)


def _require(table: Mapping[str, Any], *keys: str) -> None:
    if missing := [key for key in keys if key not in table]:
        raise InputError(f"{listing(missing)} is missing. Write it like {_EXAMPLES}.")


def examples_file(given: Any) -> str | None:
    if not isinstance(given, dict) or "examples" not in given:
        return None
    if not isinstance(given["examples"], str):
        raise InputError(f"examples is {given['examples']!r}. Give the name of a table with a field in each row.")
    return given["examples"]


def _field(table: dict[str, Any], path: Path) -> LatentMap:
    from sondage.surrogate.latent import latent_map
    from sondage.surrogate.latent.files import read_examples

    refuse_strangers(table, ["examples", "size", "method", "shape", "outputs", "log", "seed", "unit"], "key")
    if "size" not in table:
        raise InputError('size is missing. Write it like { examples = "fields.csv", size = 8 }.')
    outputs = table.get("outputs", [])
    examples, results = read_examples(path, outputs if isinstance(outputs, list) else [outputs])
    options = {key: table[key] for key in ("size", "method", "log", "seed") if key in table}
    count, shape = math.prod(examples.shape[1:]), table.get("shape", list(examples.shape[1:]))
    if not isinstance(shape, list) or not all(type(n) is int and n > 0 for n in shape) or math.prod(shape) != count:
        raise InputError(f"shape is {shape!r}. Give whole numbers whose product is {count}, the values in an example.")
    learnt = latent_map(examples, outputs=results, **options)
    return replace(learnt, shape=tuple(shape), source=f"{learnt.source} {shape}")


def input_from(name: str, given: Any, folder: Path) -> Input | LatentMap:
    with naming(f"Input {name!r}"):
        return _field(given, folder / file) if (file := examples_file(given)) else _input(given)


def _input(given: Any) -> Input:
    if isinstance(given, list):
        if len(given) == 2 and all(type(value) in (int, float) for value in given):
            raise InputError(
                f"{given} could be a range or two options. "
                f"Write {{ low = {given[0]}, high = {given[1]} }} or {{ options = {given} }}."
            )
        return Choice(given)
    if not isinstance(given, dict):
        raise InputError(f"{given!r} describes no input. Write it like {_EXAMPLES}.")
    table = {key: value for key, value in given.items() if key != "unit"}
    if "distribution" in table:
        return _law(str(table.pop("distribution")), table)
    if "options" in table:
        refuse_strangers(table, ["options", "unit"], "key")
        if not isinstance(table["options"], list):
            raise InputError(f"options is {table['options']!r}. Give a list.")
        return Choice(table["options"])
    if "mean" in table and table.keys() <= {"mean", "std", "cov"}:
        _require(table, "distribution")
    refuse_strangers(table, [*_RANGE_KEYS, "unit", "options", "distribution", "mean", "std", "cov", "examples"], "key")
    refuse_strangers(table, [*_RANGE_KEYS, "unit"], "key")
    _require(table, "low", "high")
    is_integer = table.pop("integer", False)
    if not isinstance(is_integer, bool):
        raise InputError(f"integer is {is_integer!r}. Give true or false.")
    if is_integer and "step" not in table:
        return Integer(**table)
    if is_integer:
        raise InputError("integer and step exclude each other. Leave one out.")
    return Real(**table)


def _law(name: str, table: dict[str, Any]) -> Uncertain:
    if fold(name) == "uniform" and table.keys().isdisjoint(["loc", "scale"]):
        refuse_strangers(table, ["low", "high", "unit"], "key")
        _require(table, "low", "high")
        span = Real(**table)
        return Uncertain.named("uniform", {"loc": span.low, "scale": span.high - span.low})
    if fold(name) in BY_MOMENTS or "mean" in table:
        law = BY_MOMENTS[match(name, BY_MOMENTS, "distribution")]
        refuse_strangers(table, ["mean", "std", "cov", "unit"], "key")
        _require(table, "mean")
        return law(**table)
    return Uncertain.named(name, {key: finite(value, key) for key, value in table.items()})
