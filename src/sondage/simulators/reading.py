"""Reading outputs from what a program left in its run's folder."""

import json
import math
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from sondage.names import listing
from sondage.simulators import dakota
from sondage.simulators.outcome import Outcome, failure, from_readings

STDOUT = "stdout.log"
STDERR = "stderr.log"
_SOURCES = {STDOUT: "standard output"}

# The `[simulator]` settings that a run needs, as plain data, which spares its process the import of pydantic.
Rules = Mapping[str, Any]


def read_outputs(folder: Path, rules: Rules) -> Outcome:
    """The outcome of a run whose commands all ended well."""
    text_of = cache(partial(_text, folder, rules["max_bytes"]))
    try:
        if rules["converged"]:
            _require(rules["converged"], text_of)
    except ValueError as error:
        outcome = failure(f"No proof of convergence: {error}")
    else:
        readings = {name: _reading(name, rules["outputs"], text_of) for name in rules["outputs"]}
        outcome = from_readings(readings, readings)
    return outcome if outcome.status == "done" else with_last_words(outcome, folder)


def with_last_words(outcome: Outcome, folder: Path, errors_from: int = 0) -> Outcome:
    """The outcome, with the program's last error lines, or else its last output, added to the reason."""
    words = last_lines(folder / STDERR, errors_from) or last_lines(folder / STDOUT)
    return Outcome(outcome.status, reason=f"{outcome.reason}\n{words}".strip())


def last_lines(path: Path, start: int = 0, count: int = 6) -> str:
    lines = [line.rstrip()[:300] for line in tail(path, start).splitlines() if line.strip()]
    return "\n".join(lines[-count:])


def tail(path: Path, start: int = 0) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(start, path.stat().st_size - 2**16))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def parse_number(text: str) -> float:
    """A number as programs print it. Fortran writes 1.5D+03, and drops the letter in 1.5-120."""
    try:
        return float(re.sub(r"(?<=[\d.])(?:[dD]|(?=[-+]\d{3}$))", "e", text.strip()))
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a number.") from None


def _text(folder: Path, max_bytes: int, file: str) -> str:
    path = folder / file
    if not path.is_file():
        raise ValueError(f"the program did not write {file}.")
    if path.stat().st_size > max_bytes:
        raise ValueError(f"{file} is over the limit of {max_bytes:,} bytes. Write results to a smaller file.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _require(line: Rules, text_of: Callable[[str], str]) -> None:
    file = line["file"] or STDOUT
    if not re.search(line["pattern"], text_of(file), re.MULTILINE):
        raise ValueError(f"nothing in {_SOURCES.get(file, file)} matches '{line['pattern']}'.")


def _reading(name: str, outputs: Rules, text_of: Callable[[str], str]) -> float | str:
    output = outputs[name]
    file = output["file"] or STDOUT
    try:
        if output["pattern"]:
            _require(output, text_of)
            return _by_pattern(text_of(file), output["pattern"], output["match"])
        if output["key"]:
            return _by_key(text_of(file), output["key"], _SOURCES.get(file, file))
        return parse_number(dakota.results(text_of(dakota.RESULTS), dakota.responses(outputs))[name])
    except ValueError as error:
        return str(error)


def _by_pattern(text: str, pattern: str, match: str | None) -> float:
    found: list[str] = re.findall(pattern, text, re.MULTILINE)
    if match:
        return parse_number(found[0 if match == "first" else -1])
    values = [parse_number(word) for word in dict.fromkeys(found)]
    if len(set(values)) > 1 and not all(map(math.isnan, values)):
        raise ValueError(
            f"{len(found)} matches differ, from {found[0]} to {found[-1]}. "
            'Add match = "last" or "first", or narrow the pattern.'
        )
    return values[0]


def _by_key(text: str, key: str, source: str) -> float:
    try:
        node = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{source} is not JSON: {error}.") from None
    for step in [key] if isinstance(node, dict) and key in node else key.split("."):
        try:
            node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            hint = f" In place of {step!r} it has: {listing(node)}." if isinstance(node, dict) else ""
            raise ValueError(f"{source} has no key {key!r}.{hint}") from None
    return float(node) if isinstance(node, bool) else parse_number(str(node))
