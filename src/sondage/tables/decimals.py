"""Telling whether 1,234 and 1.234 are a little over one or over a thousand."""

import re
from collections.abc import Sequence

from sondage.errors import InputError

# Cells are searched as one string, so that a million rows cost no loop in Python.
CELL_END = "\x1f"
ROW_END = "\x1e"

_START = rf"(?<![^{CELL_END}{ROW_END}]) *[-+−]?"
_END = rf" *(?![^{CELL_END}{ROW_END}])"
_TWO_WAY = r"[1-9]\d{{0,2}}[{mark}]\d{{3}}"
_AMBIGUOUS = {mark: re.compile(_START + _TWO_WAY.format(mark=mark) + _END) for mark in ".,"}
_PROOF = {
    mark: re.compile(
        rf"{_START}(?!{_TWO_WAY.format(mark=mark)}{_END})"
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{thousands} \xa0\u202f'’]\d{{3}})+)[{mark}]\d+(?:[eEdD][-+]?\d+)?{_END}"
    )
    for mark, thousands in (".,", ",.")
}


def decimal_mark(body: str, places: Sequence[object], separator: str = "", unit: str = "Line") -> str:
    """The decimal mark that the cells in `body` prove. `places` names its rows in an error."""
    if "," not in body and separator != ";":
        return "."
    present = [mark for mark in ".," if mark in body]
    proven = [mark for mark in present if _PROOF[mark].search(body)]
    # Commas between cells speak for decimal points, against the odd quoted "1,5".
    contested = separator == "," and proven == [","]
    if len(proven) == 1 and not contested:
        return proven[0]
    for mark in present:
        by_convention = mark == "." and not proven and separator != ";"
        if not by_convention and not (contested and mark == ",") and (found := _AMBIGUOUS[mark].search(body)):
            cell, place = found[0].strip(), places[body.count(ROW_END, 0, found.start())]
            raise InputError(
                f"{unit} {place}: {cell!r} could be {cell.replace(mark, '')} or "
                f"{cell.replace(mark, '.')}, and the other cells do not tell. Write it as "
                f"{cell.replace(mark, '')} or {cell}0, or give the decimal mark (--decimal, or decimal=)."
            )
    return "," if contested else "."


def check_mark(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
