"""Where `suggest` may put runs: what the options say, and for the rest what the table shows."""

import math
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sondage.arrays import Array
from sondage.cli.given import Given
from sondage.cli.mixtures import blends, tied
from sondage.cli.printing import aligned
from sondage.cli.runs import Runs
from sondage.errors import InputError
from sondage.names import counted, listing, match, naming
from sondage.space import Choice, Input, Integer, Real, Region, Space, Value
from sondage.space.columns import split
from sondage.space.inference import Constant
from sondage.space.inputs import crowded, label_key
from sondage.space.linear import parse
from sondage.space.listed import Listed
from sondage.space.region import Rule
from sondage.space.wording import describe
from sondage.tables import numbers

# Keeping to whole numbers loses next to nothing over a range this wide.
WIDE_WHOLE_RANGE = 20
# A narrow range needs evidence: two or three whole levels are what a design of a continuous input looks like.
FEWEST_WHOLE_LEVELS, FEWEST_ROWS_OF_A_COUNT = 4, 8
LARGEST_WHOLE = 1e15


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
    return Listed(low, high, crowded(low, middle, high), values=values) if low < high else Constant(low)


def _with_labels(seen: Input, typed: list[str]) -> tuple[Choice, list[Value]]:
    """The input, whose old labels still train the model, and the labels that may be suggested."""
    labels: dict[float | str, Value] = {label_key(label): label for label in typed}
    known = {label_key(option): option for option in seen.options} if isinstance(seen, Choice) else {}
    return Choice([*(labels | known).values()]), [known.get(key, label) for key, label in labels.items()]


@dataclass(frozen=True)
class Ranges:
    region: Region
    notes: list[str]  # what was assumed, and how to change it

    def summary(self) -> dict[str, Any]:
        rules = [rule for rule in self.region.rules if isinstance(rule, str)]
        return {"inputs": self.region.space.state(), "rules": rules}


def _seen(points: pd.DataFrame, labelled: Collection[str]) -> dict[str, Input]:
    """The inputs as these rows show them. Every cell is checked on the way."""
    source = replace(split(points), labelled=labelled)
    space = Space.infer(source)
    space.encode(source)
    return space.inputs


def _candidate_rows(table: pd.DataFrame, names: list[str], numeric: Collection[str]) -> pd.DataFrame:
    if not len(table):
        raise InputError("The table has a header but no rows. Add a row for each run that could be made.")
    cells = {n: numbers(table, n) if n in numeric else table[match(n, table.columns, "column")] for n in names}
    return pd.DataFrame(cells, table.index)


def _overridden(seen: dict[str, Input], runs: Runs, given: Given) -> tuple[dict[str, Input], dict[str, list[Value]]]:
    """The inputs that the options describe, and for those that are labels, the ones that may be suggested."""
    kinds: dict[str, Input] = {}
    offered = {}
    for typed, labels in given.choices.items():
        name = match(typed, seen, "input")
        if isinstance(seen[name], Choice) or runs.X[name].dtype == "category":
            kinds[name], offered[name] = _with_labels(seen[name], labels)
        else:
            kinds[name] = _with_levels(runs.X[name].to_numpy(float), labels)
    for typed, kind in given.ranges.items():
        name = match(typed, seen, "input")
        if name in kinds:
            raise InputError(f"{name!r} is described twice. Give it one --range or one --choices.")
        if isinstance(seen[name], Choice):
            raise InputError(f"{name!r} holds labels, so it has no range. Give --choices {name}=A,B instead.")
        kinds[name] = kind
    return kinds, offered


def _only(offered: dict[str, list[Value]], kinds: dict[str, Input]) -> list[Rule]:
    narrowed = {name: labels for name, labels in offered.items() if len(labels) < kinds[name].settings}
    return [lambda **point: all(point[name] in labels for name, labels in narrowed.items())] if narrowed else []


def _equated(rules: Sequence[str], names: list[str]) -> set[str]:
    """The inputs that the user's own equalities tie together. One that holds an input at a value ties none."""
    rows = (row[:-1] for rule in rules for row, side in parse(rule, names) if not side)
    return {names[i] for row in rows if np.count_nonzero(row) > 1 for i in np.flatnonzero(row)}


def from_candidates(runs: Runs, given: Given, rules: Sequence[str], path: Path, table: pd.DataFrame) -> Ranges:
    """Someone wrote the candidates down as runs that can be made, so nothing needs to be guessed."""
    names, declared = list(runs.X.columns), split(runs.X).labelled
    with naming(runs.path):
        labelled = [n for n, kind in _seen(runs.X, declared).items() if isinstance(kind, Choice) or n in declared]
    with naming(path):
        rows = _candidate_rows(table, names, set(names) - set(labelled) if len(runs.X) else ())
        _seen(rows, labelled)
        seen = _seen(pd.concat([runs.X.astype(object), rows.astype(object)]), labelled)
    own, offered = _overridden(seen, runs, given)
    region = Region(Space(seen | own), [*rules, *_only(offered, own)], rows)
    usable = counted(len(region.listed if region.listed is not None else ()), "distinct run")
    return Ranges(region, [f"Runs are chosen from {path}, which allows {usable}."])


def from_table(runs: Runs, given: Given, rules: Sequence[str], free_sum: bool) -> Ranges:
    with naming(runs.path):
        seen = _seen(runs.X, split(runs.X).labelled)
    own, offered = _overridden(seen, runs, given)
    if not len(runs.X) and (missing := [name for name in seen if name not in own]):
        raise InputError(
            f"{runs.path} has no rows to take a range from. Give --range, --choices or --ignore for {listing(missing)}."
        )
    columns = {name: runs.X[name].to_numpy(float) for name, kind in seen.items() if not isinstance(kind, Choice)}
    kinds = _made_whole(seen | own, columns, len(runs.X.drop_duplicates()))
    equated = _equated(rules, list(seen))
    found = [blend for blend in blends(columns) if equated.isdisjoint(blend.names)]
    explained = equated.union(*(blend.names for blend in found))
    kept = [] if free_sum else found
    shown = kinds | {name: Choice(labels) for name, labels in offered.items()}
    notes = [
        "Ranges, which --range NAME=LOW:HIGH[:STEP] and --choices NAME=A,B change:",
        *aligned({n: f"{describe(kind)} ({'given' if n in own else 'from the table'})" for n, kind in shown.items()}),
        *(f"{blend} in every row, so also in the suggestions; --free-sum lifts this." for blend in kept),
        *_doubts({name: values for name, values in columns.items() if name not in explained}, kinds, own),
    ]
    return Ranges(Region(Space(kinds), [*rules, *(blend.rule for blend in kept), *_only(offered, kinds)]), notes)


def _doubts(columns: dict[str, Array], kinds: dict[str, Input], own: Collection[str]) -> Iterator[str]:
    """Patterns in the table that the suggestions do not keep to."""
    if whole := [n for n in columns if n not in own and kinds[n].settings == math.inf and _all_whole(columns[n])]:
        example = shlex.quote(f"{whole[0]}={columns[whole[0]].min():.0f}:{columns[whole[0]].max():.0f}:1")
        yield f"Whole in every row, but not in the suggestions: {listing(whole)}. For whole steps: --range {example}"
    if related := tied(columns):
        yield (
            f"{listing(related)} follow from one another in the table, but not in the suggestions. "
            "If they must, give a --rule or --candidates, or --ignore those that are derived."
        )
