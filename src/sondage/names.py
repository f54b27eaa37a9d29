"""Matching the names that users type to the names that exist, and wording that messages share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sondage.errors import InputError


def fold(name: str) -> str:
    """The form in which names are compared: case, and spaces against underscores, do not count."""
    return "_".join(name.casefold().replace("_", " ").split())


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, cut short so that a message stays readable."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """A program's words, without the codes that would steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Bad input met in this block is said to lie there, if anywhere is given."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from None


def unknown(name: object, known: Iterable[str], what: str) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    options = {fold(option): option for option in known}
    near = difflib.get_close_matches(fold(str(name)), options, n=1)
    hint = f" Did you mean {options[near[0]]!r}?" if near else ""
    choices = f" Choose from: {listing(options.values(), 30)}." if options else ""
    return InputError(f"Unknown {what} {name!r}.{hint}{choices}")


def find(name: str, known: Iterable[str]) -> str | None:
    """The known name that is meant: the same one, or else the only one that folds to the same."""
    options = list(known)
    if name in options:
        return name
    alike = [option for option in options if fold(option) == fold(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could mean any of {listing(map(repr, alike))}. Spell it exactly.")
    return alike[0] if alike else None


def match(name: str, known: Iterable[str], what: str) -> str:
    """Like `find`, but a name that matches nothing is an error."""
    options = list(known)
    found = find(name, options)
    if found is None:
        raise unknown(name, options, what)
    return found
