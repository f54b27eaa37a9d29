"""Checking the keywords of goals, whether they come from Python or from `study.toml`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sondage.errors import InputError
from sondage.names import listing, match
from sondage.space.inputs import finite

Built = TypeVar("Built")


def built(make: Callable[..., Built], settings: Mapping[str, Any], what: str) -> Built:
    """`make(**settings)`, with errors that name a misspelt or missing key."""
    known = {name: p for name, p in inspect.signature(make).parameters.items() if p.kind != p.VAR_POSITIONAL}
    given = {match(key, known, f"key of {what}"): value for key, value in settings.items()}
    if missing := [name for name, p in known.items() if p.default is p.empty and name not in given]:
        raise InputError(f"There is no {listing(missing)} in {what}. Add it.")
    return make(**given)


def of_kind(kinds: Mapping[str, Callable[..., Built]], settings: Mapping[str, Any], what: str) -> Built:
    """The thing that a table with a `kind` describes."""
    if not isinstance(settings.get("kind"), str):
        raise InputError(f"The {what} needs a kind. Choose from: {listing(kinds)}.")
    kind = match(settings["kind"].replace("-", "_"), kinds, f"kind of {what}")
    return built(kinds[kind], {key: value for key, value in settings.items() if key != "kind"}, f"the {kind} {what}")


def output_name(given: object) -> str:
    if not isinstance(given, str) or not given:
        raise InputError(f"The output is {given!r}. Give the name of one output, such as 'stress'.")
    return given


def output_names(given: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(map(output_name, given if isinstance(given, list | tuple) else [given]))
    if len(set(names)) < len(names):
        raise InputError(f"The outputs are {listing(names)}. Name each once.")
    return names


def positive(value: object, what: str) -> float:
    if (number := finite(value, what)) <= 0:
        raise InputError(f"{what} is {number:g}. Give a number above 0.")
    return number


def optional_positive(value: object, what: str) -> float | None:
    return None if value is None else positive(value, what)


def level_of_caution(alpha: object) -> float:
    if not 0 <= (number := finite(alpha, "alpha")) < 1:
        raise InputError(f"alpha is {number:g}. Give a number from 0 up to but not including 1, such as 0.9.")
    return number
