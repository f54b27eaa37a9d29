"""A table's fidelity column, and the order and costs of the fidelities in it."""

from dataclasses import dataclass

import pandas as pd

from sondage.errors import InputError
from sondage.limits import MAX_FIDELITIES
from sondage.names import fold, listing, match, naming
from sondage.space.columns import as_number
from sondage.study.events import Fidelities
from sondage.study.fidelities import checked_fidelities, fidelity_named
from sondage.tables import labels
from sondage.tables.inputs import is_fidelity

# Names whose order goes without saying.
_LADDERS = (["low", "mid", "medium", "high"], ["coarse", "medium", "fine"], ["lf", "mf", "hf"], ["lo", "hi"])


@dataclass(frozen=True)
class FidelityColumn:
    name: str
    rows: "pd.Series[str]"
    levels: Fidelities

    def __str__(self) -> str:
        counts = listing(f"{level} ({(self.rows == level).sum():,})" for level in self.levels)
        return f"Rows by {self.name}, cheapest first: {counts}. Answers refer to {[*self.levels][-1]}."


def column_of(table: pd.DataFrame, named: str | None, taken: list[str]) -> str | None:
    """The column that was named, or else one that is plainly the fidelity and has no other role."""
    if named is None:
        return next((name for name in table.columns if is_fidelity(name) and name not in taken), None)
    if (column := match(named, table.columns, "--fidelity column")) in taken:
        raise InputError(f"Column {column!r} is the fidelity, but another option names it too. Choose one.")
    return column


def fidelity_column(rows: pd.DataFrame, column: str | None, listed: str | None) -> FidelityColumn | None:
    """None where the rows have only one fidelity, and no other is listed."""
    if column is None:
        if listed:
            raise InputError("--fidelities is given, but there is no column 'fidelity'. Name it with --fidelity.")
        return None
    cells = pd.Series(labels(rows, column), rows.index, dtype=object)
    if not listed and cells.nunique() < 2:
        return None
    for line in cells.index[cells == ""][:1]:
        raise InputError(f"Line {line}, column {column!r}: the fidelity is blank. Fill it in, or delete the row.")
    levels = _listed(listed) if listed else dict.fromkeys(_evident_order(cells, column))
    names = {}
    for line, text in cells.drop_duplicates().items():
        with naming(f"Line {line}, column {column!r}"):
            names[text] = fidelity_named(text, levels)
    return FidelityColumn(column, cells.map(names), levels) if len(levels) > 1 else None


def _listed(text: str) -> Fidelities:
    pairs = [(name.strip(), cost.strip()) for name, _, cost in (part.partition("=") for part in text.split(","))]
    checked_fidelities([name for name, _ in pairs])
    return checked_fidelities({name: _cost(cost) for name, cost in pairs})


def _cost(text: str) -> float | str | None:
    number = as_number(text)
    return None if not text else text if number is None else number


def _evident_order(cells: "pd.Series[str]", column: str) -> list[str]:
    spelt = {fold(text): text for text in cells.unique()[::-1]}
    counting = [[str(first + i) for i in range(len(spelt))] for first in (0, 1)]
    ladder = next((ladder for ladder in (*_LADDERS, *counting) if spelt.keys() <= set(ladder)), [])
    order = [spelt[name] for name in ladder if name in spelt]
    # Some count from the best down, which shows in where most runs were made.
    if order and (ladder not in counting or (cells == order[0]).sum() > (cells == order[-1]).sum()):
        return order
    otherwise = "If it is no fidelity, name it in --inputs or --ignore."
    if len(spelt) > MAX_FIDELITIES:
        raise InputError(f"Column {column!r} has {len(spelt):,} fidelities; the limit is {MAX_FIDELITIES}. {otherwise}")
    raise InputError(
        f"The order of the fidelities in column {column!r} is not evident. List them cheapest first, "
        f"as in --fidelities {','.join(cells.value_counts().index)}. {otherwise}"
    )
