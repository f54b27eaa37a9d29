"""What one cell means: a blank, a number or text."""

import re
import unicodedata

SPREADSHEET_ERRORS = frozenset({"#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"})
BLANKS = SPREADSHEET_ERRORS | {"", "n/a", "nan", "-nan", "<na>"}
# Among text these can be labels: no coating, North America, the low level of a factor.
BLANKS_AMONG_NUMBERS = BLANKS | {"na", "n.a.", "none", "null", "missing", "-", "--", "---", "–", "—", "?", "."}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\ufeff\u200b]")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_NUMBER = {
    decimal: re.compile(
        rf"(?P<sign>[+-]?)(?=[{decimal}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{thousands}\s'’]\d{{3}})+)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?:[eEdD](?P<exponent>[+-]?\d+))?"
    )
    for decimal, thousands in (".,", ",.")
}
_SIGNS = str.maketrans("−–－．", "---.")


def tidy(text: str) -> str:
    """Text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text).replace("\xa0", " ")).strip()


def is_blank(cell: object) -> bool:
    """Whether a cell among numbers stands for no value."""
    return isinstance(cell, str) and tidy(cell).casefold() in BLANKS_AMONG_NUMBERS


def to_number(text: str, decimal: str = ".") -> float | None:
    """The number that the text spells, if any. `decimal` settles only what could be read both ways."""
    if decimal == "." and _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    text = tidy(text).translate(_SIGNS)
    if parts := _NUMBER[decimal].fullmatch(text) or _NUMBER["," if decimal == "." else "."].fullmatch(text):
        whole = re.sub(r"\D", "", parts["whole"])
        return float(f"{parts['sign']}{whole}.{parts['fraction'] or 0}e{parts['exponent'] or 0}")
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def is_number(text: str) -> bool:
    return to_number(text) is not None


def guard(text: str) -> str:
    """Text behind an apostrophe, if a spreadsheet would run it or reading would change it."""
    return f"'{text}" if _needs_guard(text) else text


def to_text(cell: str) -> str:
    """The text that a cell holds. Undoes `guard`."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else tidy(cell)


def _needs_guard(text: str) -> bool:
    # Looking past apostrophes guards guarded-looking text too, so that the guard can always be undone.
    text = text.lstrip("'")
    if not text or (text[0] == "-" and _PLAIN_NUMBER.fullmatch(text) and not text[-1].isalpha()):
        return False
    return text.startswith(("=", "+", "-", "@", "#", "% ", "```")) or text.casefold() in BLANKS or tidy(text) != text
