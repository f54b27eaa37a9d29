"""Where `suggest` may put runs: what the options say, and for the rest what the table shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sondage.arrays import Array
from sondage.cli.levels import Levels
from sondage.cli.mixtures import Blend, blends
from sondage.cli.printing import aligned, counted
from sondage.cli.runs import Runs, naming
from sondage.errors import InputError
from sondage.names import listing, match
from sondage.space import Choice, Input, Integer, Real, Region, Space, Value
from sondage.space.columns import numbers, split
from sondage.space.inputs import Constant, crowded, label_key
from sondage.space.linear import parse
from sondage.space.region import Rule

# Keeping to whole numbers loses next to nothing over a range this wide.
WIDE_WHOLE_RANGE = 20
# A narrow range needs evidence: two or three whole levels are what a design of a continuous input looks like.
FEWEST_WHOLE_LEVELS, FEWEST_ROWS_OF_A_COUNT = 4, 8
LARGEST_WHOLE = 1e15


@dataclass(frozen=True)
class Given:
    """What the options say of the inputs, by the names as they were typed."""

    ranges: dict[str, Real]
    choices: dict[str, list[str]]

    @staticmethod
    def parse(ranges: Sequence[str], choices: Sequence[str]) -> "Given":
        return Given(dict(map(_range, ranges)), dict(map(_choices, choices)))

    @property
    def labelled(self) -> list[str]:
        """The inputs that have text among their choices."""
        return [name for name, typed in self.choices.items() if any(isinstance(label_key(t), str) for t in typed)]


def _range(text: str) -> tuple[str, Real]:
    name, _, rest = text.rpartition("=")
    parts = [part.strip().lower() for part in rest.split(":")]
    try:
        low, high, *step = (float(part) for part in parts if part != "log")
        if not name.strip() or len(step) > 1:
            raise ValueError
    except ValueError:
        raise InputError(
            f"--range {text!r} is not NAME=LOW:HIGH, with :STEP or :log after it if needed. Write it like "
            "thickness=0.5:4 or ribs=2:9:1. To hold an input at one value, give --rule 'thickness = 2'."
        ) from None
    try:
        return name, Real(low, high, "log" in parts, *step)
    except InputError as error:
        raise InputError(f"--range {text!r}: {error}") from None


def _choices(text: str) -> tuple[str, list[str]]:
    name, _, rest = text.partition("=")
    labels = [label.strip() for label in rest.split(",")]
    if not name.strip() or not all(labels):
        raise InputError(f"--choices {text!r} is not NAME=A,B,C. Write it like alloy=6061,7075.")
    return name, labels


def describe(kind: Input) -> str:
    if isinstance(kind, Choice):
        return f"one of {listing(kind.options)}"
    if isinstance(kind, Levels):
        return f"one of {listing(f'{value:.10g}' for value in kind.values)}"
    if isinstance(kind, Real):
        grid = ", whole numbers" if isinstance(kind, Integer) else f" in steps of {kind.step:g}" if kind.step else ""
        return f"{kind.low:.10g} to {kind.high:.10g}{grid}{', log scale' * kind.log}"
    return f"always {kind.value:g}" if isinstance(kind, Constant) else repr(kind)


def _all_whole(values: Array) -> bool:
    return bool(len(values) and abs(values).max() < LARGEST_WHOLE and (values % 1 == 0).all())


def _is_count(values: Array) -> bool:
    """Whether whole numbers over a narrow range are a count or a switch, and no mere habit of choosing round levels."""
    levels = np.unique(values)
    repeated = len(values) >= max(FEWEST_ROWS_OF_A_COUNT, 2 * len(levels))
    return repeated and (len(levels) >= FEWEST_WHOLE_LEVELS or levels.tolist() == [0, 1])


def _made_whole(kinds: dict[str, Input], columns: dict[str, Array], sites: int) -> dict[str, Input]:
    wide, counts = {}, {}
    for name, values in columns.items():
        kind = kinds[name]
        if (
            isinstance(kind, Real)
            and kind.settings == math.inf
            and _all_whole(np.append(values, [kind.low, kind.high]))
        ):
            whole = Integer(int(kind.low), int(kind.high), kind.log)
            if len(np.unique(values)) > 1 and whole.settings > WIDE_WHOLE_RANGE:
                wide[name] = whole
            elif _is_count(values):
                counts[name] = whole
    # Someone who has run every whole setting, and asks for more, wants those between.
    tries = (kinds | wide | counts, kinds | wide)
    return next((tried for tried in tries if math.prod(kind.settings for kind in tried.values()) > sites), kinds)


def _with_levels(seen: Array, typed: list[str]) -> Input:
    values = tuple(sorted(set(map(float, typed))))
    low, middle, high = np.quantile(np.unique(np.append(seen, values)), [0, 0.5, 1]).tolist()
    return Levels(low, high, crowded(low, middle, high), values=values) if low < high else Constant(low)


def _with_labels(seen: Input, typed: list[str]) -> tuple[Choice, list[Value]]:
    """The input, whose old labels still train the model, and the labels that may be suggested."""
    labels: dict[float | str, Value] = {label_key(label): label for label in typed}
    known = {label_key(option): option for option in seen.options} if isinstance(seen, Choice) else {}
    return Choice([*(labels | known).values()]), [known.get(key, label) for key, label in labels.items()]


@dataclass(frozen=True)
class Ranges:
    region: Region
    origins: dict[str, str]  # by input: what it may be, and who said so
    blends: list[Blend]
    doubtful: list[str]  # inputs that hold only whole numbers, but are not kept to them
    candidates: Path | None

    def notes(self) -> Iterator[str]:
        if self.candidates:
            usable = len(self.region.listed if self.region.listed is not None else ())
            yield f"Runs are chosen from {self.candidates}, which allows {counted(usable, 'distinct run')}."
            return
        yield "Ranges, which --range NAME=LOW:HIGH[:STEP] and --choices NAME=A,B change:"
        yield from aligned(self.origins)
        for name in self.doubtful:
            kind = self.region.space.inputs[name].state()
            whole = f"{name}={kind['low']:g}:{kind['high']:g}:1"
            yield f"{name} is whole in every row. If it has to be, give --range {whole!r}."
        for blend in self.blends:
            yield f"{blend} in every row, so also in the suggestions; --free-sum lifts this."

    def summary(self) -> dict[str, Any]:
        rules = [rule for rule in self.region.rules if isinstance(rule, str)]
        return {"inputs": self.region.space.state(), "rules": rules}


def _candidate_rows(runs: Runs, table: pd.DataFrame) -> pd.DataFrame:
    if not len(table):
        raise InputError("The table has a header but no rows. Add a row for each run that could be made.")
    return pd.DataFrame({name: table[match(name, table.columns, "column")] for name in runs.X.columns})


def _seen(points: pd.DataFrame, labelled: list[str]) -> Space:
    """The inputs as these rows show them. Every cell is checked on the way."""
    source = replace(split(points), labelled=labelled)
    space = Space.infer(source)
    space.encode(source)
    return space


def ranges_for(
    runs: Runs, given: Given, rules: Sequence[str], candidates: tuple[Path, pd.DataFrame] | None, free_sum: bool
) -> Ranges:
    names, declared, rows = list(runs.X.columns), list(split(runs.X).labelled), None
    with naming(runs.path):
        kinds = _seen(runs.X, declared).inputs
    if candidates:
        with naming(candidates[0]):
            rows = _candidate_rows(runs, candidates[1])
            labelled = [name for name in names if isinstance(kinds[name], Choice) or name in declared]
            for name in set(names) - set(labelled) if len(runs.X) else ():
                numbers(rows[name].to_numpy(), f"Input {name!r}", split(rows))
            _seen(rows, labelled)
            kinds = _seen(pd.concat([runs.X.astype(object), rows.astype(object)]), labelled).inputs
    ranges = {match(name, names, "input"): kind for name, kind in given.ranges.items()}
    choices = {match(name, names, "input"): labels for name, labels in given.choices.items()}
    for name in names:
        if name in ranges and isinstance(kinds[name], Choice):
            raise InputError(f"{name!r} holds labels, so it has no range. Give --choices {name}=A,B instead.")
        if not len(runs.X) and not candidates and name not in ranges | choices:
            raise InputError(f"The table has no rows to take a range for {name!r} from. Give --range or --choices.")
    columns = {name: runs.X[name].to_numpy(float) for name in names if not isinstance(kinds[name], Choice)}
    offered: dict[str, list[Value]] = {}
    for name, labels in choices.items():
        if isinstance(kinds[name], Choice) or name in declared:
            kinds[name], offered[name] = _with_labels(kinds[name], labels)
        else:
            kinds[name] = _with_levels(columns[name], labels)
    kinds |= ranges
    found: list[Blend] = []
    if not candidates:
        tied = {names[i] for rule in rules for row, side in parse(rule, names) if not side for i in _several(row)}
        found = [] if free_sum else [blend for blend in blends(columns) if tied.isdisjoint(blend.names)]
        kinds = _made_whole(kinds, columns, len(runs.X.drop_duplicates()))
    all_rules: list[Rule] = [*rules, *(blend.rule for blend in found)]
    if any(len(labels) < kinds[name].settings for name, labels in offered.items()):
        all_rules.append(lambda **point: all(point[name] in labels for name, labels in offered.items()))
    region = Region(Space(kinds), all_rules, rows)
    region.check()
    shown = kinds | {name: Choice(labels) for name, labels in offered.items()}
    origins = {n: f"{describe(shown[n])} ({'given' if n in ranges | choices else 'from the table'})" for n in names}
    doubtful = [n for n in columns if n not in ranges and kinds[n].settings == math.inf and _all_whole(columns[n])]
    return Ranges(region, origins, found, doubtful, candidates[0] if candidates else None)


def _several(row: Array) -> list[int]:
    """The inputs that a rule ties together. A rule that holds one input at a value ties none."""
    involved = np.flatnonzero(row[:-1]).tolist()
    return involved if len(involved) > 1 else []
