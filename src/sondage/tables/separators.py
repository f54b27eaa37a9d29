"""Splitting lines of text into cells, and finding the separator that does so."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from sondage.errors import InputError
from sondage.tables.cells import is_number
from sondage.tables.decimals import CELL_END
from sondage.tables.layout import HEAD_ROWS, Row, is_comment

SPACES = " "
_ONE_COLUMN = CELL_END
_CANDIDATES = ("\t", ";", ",", "|", SPACES)
_CELLS_JUDGED = 40


def split(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. A quoted cell may run over several lines."""
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:
                # A quote left open would swallow the rows below it.
                list(csv.reader(lines[done : reader.line_num], reader.dialect, strict=True))
            yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {done + 1} ({lines[done].strip()[:60]!r}) has a quote that is not closed, "
            f"or a cell that is too long ({error}). Close the quote or shorten the cell."
        ) from None


def filled_rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    return (Row(line, cells) for line, cells in split(lines, separator) if "".join(cells).strip())


def find_separator(lines: Sequence[str]) -> str:
    """The separator under which the first lines have a header and the most digits in well-formed numbers."""
    head = list(islice(filter(str.strip, lines), HEAD_ROWS))
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):
        return declared[1]
    scores = {separator: score for separator in _CANDIDATES if (score := _score(head, separator))}
    if not scores:
        return _ONE_COLUMN
    # Spaces split at tabs too, and would take "Rate: 100" above a tabbed table for a run.
    if "\t" in scores and scores["\t"][0]:
        scores.pop(SPACES, None)
    best = max(scores, key=lambda separator: scores[separator])
    has_header, digits = scores[best]
    # Under a lone name, "1,5" is a number and "mild steel" a label.
    lone_name = not has_header and best not in head[0] and not is_number(head[0]) and not is_comment(head)
    return _ONE_COLUMN if lone_name and (not digits or all(map(is_number, head[1:]))) else best


def _score(head: Sequence[str], separator: str) -> tuple[bool, int] | None:
    """None if the separator leaves most of the numbers in rows of one cell."""
    rows: list[list[str]] = []
    # A broken quote, or one that the sample cuts through, is for the full reading to report.
    with contextlib.suppress(InputError):
        rows.extend(row.cells for row in filled_rows(head, separator))
    weights: Counter[int] = Counter()
    word_widths = set()
    digits = 0
    for cells in rows:
        found = [cell.strip() for cell in cells[:_CELLS_JUDGED] if is_number(cell)]
        if not found:
            word_widths.add(len(cells))
        if not cells[0].startswith(("# ", "% ")) and cells[0] not in ("#", "%"):
            weights[len(cells)] += 100 * len(found) + min(len(cells), 2)
            digits += sum(map(len, found))
    width = max(weights, key=lambda width: (weights[width], width), default=0)
    if width < 2:
        return None
    # A header may differ from its rows by a trailing separator.
    near = {width - 1, width + 1} - {1} if separator in ",;|" else set()
    return bool(word_widths & {width, *near}), digits
