"""Finding the header and the runs among titles, comments, units and empty rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sondage import limits
from sondage.errors import InputError
from sondage.tables.cells import SPREADSHEET_ERRORS, is_blank, is_number, tidy, to_text

HEAD_ROWS = 300

_RULE = re.compile(r"\s*(?:[-=:+]{3,}\s*)?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|\S*[/°%^²³·]\S*|-"
    r"|[pnuµμmcdhkMG]?(?:m|g|s|N|Pa|J|W|Wh|V|A|Hz|K|C|F|H|T|L|l|Nm|Ω|[Oo]hm|mol|bar|eV|rad)[23]?"
    r"|(?i:units?|deg\w*|sec\w*|min|h|hrs?|hours?|days?|rpm|psi|ksi|in|ft|lbf?|db|ppm|t|pcs|eur|usd|text|date)"
)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    header: Row
    """Line 0, with names x1 to xn, where the table has none."""
    first_line: int
    """No run stands above this line."""
    numeric: frozenset[int]
    """The columns that hold mostly numbers in the first rows."""

    def holds_run(self, line: int, cells: list[str]) -> bool:
        """False for rows above the runs, empty rows, comments, and the header repeated in joined files."""
        if line < self.first_line or not cells or cells == self.header.cells:
            return False
        if cells[0][:1].isalnum():
            return True
        if not "".join(cells).strip():
            return False
        if not is_comment(cells):
            return True
        # In a full row, "#4" is a label, unless the column is one of numbers.
        label = re.match(r"\s*#\S", cells[0]) and 0 not in self.numeric
        return bool(label) and len(cells) == len(self.header.cells)


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row is a comment, a code fence or a ruled line."""
    first = cells[0].strip()
    if first == "%" or first.startswith(("#", "% ", "```")):
        return first.casefold() not in SPREADSHEET_ERRORS
    return first[:1] in "-=" and all(map(_RULE.fullmatch, cells))


def check_size(rows: int, columns: int) -> None:
    for count, most, what in (
        (rows, limits.MAX_TABLE_ROWS, "rows"),
        (columns, limits.MAX_TABLE_COLUMNS, "columns"),
    ):
        if count > most:
            raise InputError(f"The table has {count:,} {what}; the limit is {most:,}. Keep only those needed.")


def find_layout(head: Sequence[Row]) -> Layout:
    """The layout of a table, from its first rows that are not empty."""
    if not head:
        raise InputError("The file is empty. It needs a header row and a row for each run.")
    check_size(0, max(len(row.cells) for row in head))
    plain = [row for row in head if not is_comment(row.cells)] or head
    kinds = {row.line: _kinds(row) for row in head}
    with_numbers = [kinds[row.line] for row in plain if any(kinds[row.line].values())]
    if not with_numbers:
        header = max(plain, key=lambda row: sum(bool(cell.strip()) for cell in row.cells))
        return Layout(header, header.line + 1, frozenset())

    filled = Counter(column for kind in with_numbers for column in kind)
    counted = Counter(column for kind in with_numbers for column in kind if kind[column])
    used = {column for column in filled if 2 * filled[column] > len(with_numbers)} or set(filled)
    numeric = frozenset(column for column in counted if 2 * counted[column] >= filled[column])

    def spans(row: Row) -> bool:
        named = used & {column for column, cell in enumerate(row.cells) if cell.strip()}
        return 2 * len(named) > len(used) or (not row.cells[0].strip() and named == used - {0})

    def are_numbers(row: Row) -> list[bool]:
        return [number for column, number in kinds[row.line].items() if column in numeric]

    def is_run(row: Row) -> bool:
        return spans(row) and 2 * sum(are_numbers(row)) > len(are_numbers(row))

    def is_words(row: Row) -> bool:
        return set(are_numbers(row)) == {False}

    first = next(filter(is_run, plain), plain[-1])
    above = [row for row in plain if row.line < first.line]
    header = (
        _last_header([row for row in above if spans(row) and is_words(row)], above)
        or _commented_header(head, first)
        # Names may be numbers, as in "angle,400,500", if the first is not.
        or next((row for row in [*above, first] if spans(row) and are_numbers(row)[:1] == [False]), None)
        or _made_up_header(first, above)
    )
    below = next((row for row in plain if row.line > header.line), first)
    # Labels such as "H, L" beside a blank result are a run, however like units they look.
    unlike_a_run = is_words(below) or all(column in numeric for column, cell in enumerate(below.cells) if cell.strip())
    units = below.line < first.line and unlike_a_run and _is_units(below)
    return Layout(header, (below if units else header).line + 1, numeric)


def column_names(header: Row) -> list[str]:
    """The header's names, empty for a column that has none."""
    names = [to_text(cell) if cell.startswith("'") else re.sub(r"\s*\n\s*", " ", tidy(cell)) for cell in header.cells]
    check_distinct([name for name in names if name], f"Line {header.line}")
    return names


def check_distinct(names: Sequence[str], where: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{where} has {count} columns called {name!r}. Give each its own name.")


def _kinds(row: Row) -> dict[int, bool]:
    """For each cell that is not blank, whether it is a number."""
    return {column: is_number(cell) for column, cell in enumerate(row.cells) if not is_blank(cell)}


def _is_units(row: Row) -> bool:
    cells = [cell for cell in map(tidy, row.cells) if cell]
    units = sum(bool(_UNIT.fullmatch(cell)) and (cell == "-" or not is_blank(cell)) for cell in cells)
    return 2 * units > len(cells) and not any(map(is_number, cells))


def _last_header(wordy: list[Row], above: list[Row]) -> Row | None:
    """The lowest row of words, units apart. Those above it are titles or names of groups."""
    if len(wordy) > 1 and _is_units(wordy[-1]) and wordy[-2].line == wordy[-1].line - 1:
        wordy = wordy[:-1]
    if len(wordy) < 2:
        return wordy[0] if wordy else None
    rival, header = wordy[-2:]
    unbroken = set(range(rival.line, header.line)) <= {row.line for row in above}
    if unbroken and len(rival.cells) == len(header.cells):
        rival_names, names = ({cell.strip() for cell in row.cells} - {""} for row in (rival, header))
        if len(rival_names) >= len(names):
            raise InputError(
                f"Line {rival.line} ({rival.cells[0]!r}, ...) and line {header.line} "
                f"({header.cells[0]!r}, ...) could each be the header. Keep one header row; "
                "in a run, leave a missing value blank."
            )
    return header


def _commented_header(head: Sequence[Row], first: Row) -> Row | None:
    """A header written as a comment, as NumPy and gnuplot do, or one whose first name is "#"."""
    comments = [row for row in head if row.line < first.line and re.match(r"\s*(#|%( |$))", row.cells[0])]
    for line, cells in reversed(comments):
        if len(cells) == len(first.cells) + 1 and cells[0].strip() in ("#", "%"):
            cells = cells[1:]
        elif cells[0].strip() != "#":
            cells = [re.sub(r"^\s*#+\s*+(?!of )", "", cells[0]), *cells[1:]]
        if len(cells) == len(first.cells) and not any(map(is_number, cells)):
            return Row(line, cells)
    return None


def _made_up_header(first: Row, above: list[Row]) -> Row:
    """Names for a table of numbers alone. Any other needs a header, or its first run could be one."""
    filled = [cell for cell in first.cells if cell]
    if len(filled) > 2 and filled == [*map(str, range(len(filled)))]:
        raise InputError(
            f"Line {first.line} (0, 1, 2, ...) could be a run or the numbers of the columns. "
            "Give the table a header of names."
        )
    start = above[0] if above else first
    if not all(all(_kinds(row).values()) for row in [*above, first]):
        raise InputError(
            f"Line {start.line} ({start.cells[0]!r}, ...) does not name the {len(first.cells)} columns. "
            "Put a header above the runs, with a name that is not a number for each column."
        )
    return Row(0, [f"x{column + 1}" for column in range(len(first.cells))])
