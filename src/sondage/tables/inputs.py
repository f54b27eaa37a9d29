"""Which columns of a table are the inputs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage import limits
from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import listing, match
from sondage.tables.columns import numbers, parse
from sondage.tables.reading import as_frame

if TYPE_CHECKING:
    import pandas as pd

_ID = "an id or run number"
_DATE = "dates or times"
_STATUS = "a status"
_NOTES = "notes or free text"
_FIDELITY = "the fidelity"
_COUNTER = "counts the rows one by one; name it as an input if it was swept"

# Names are matched in lower case, with single spaces between their words.
_RUN = r"run|row|test|trial|case|sample|specimen|exp|experiment|sim|simulation|job|serial|record|design|point"
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid)|index|idx|#|no|nr|num|number|name|rep|replicate|versuch|(lfd|laufende) nr"
    rf"|({_RUN}|std) ?(id|#|no|nr|num|number|index|name|order)?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|time stamp|datum|fecha)( .*)?")
_MOMENT_NAME = re.compile(r"(.* )?(time|day|when|start|started|end|finished|created|modified|updated|at|on)")
_STATUS_NAME = re.compile(r"(.* )?status|(exit|return|error) ?code|(is )?(ok|converged|success|failed|valid|done)")
_NOTES_NAME = re.compile(r"(.* )?(notes?|comments?|remarks?|description|reason|message|bemerkung(en)?|kommentar)")
_FIDELITY_NAME = re.compile(r"(model |mesh |sim |simulation )?fidelit(y|ies)( level| name| index| id)?")
_UNNAMED = re.compile(r"(unnamed \d+)?")

_STATUS_WORD = re.compile(
    r"ok|done|success(ful)?|succeeded|complete[d]?|finished|(not )?converged|diverged|pass(ed)?|fail(ed|ure)?"
    r"|error|crash(ed)?|time[ d]*out|aborted|cancell?ed|pending|queued|running|planned",
    re.IGNORECASE,
)
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}([-/.]\d\d?){2}|(19|20)\d\d[-/]\d\d|(\d\d?[-/.]){2}(\d{4}|\d\d)|\d{8}[t_]\d{4,6}z?|\d{4}年.*"
    rf"|\d\d?(st|nd|rd|th|\.)?[- ]?{_MONTH}([-, ]*\d{{2,4}})?"
    rf"|{_MONTH}[- ]\d{{1,4}}(st|nd|rd|th)?(,? \d{{4}})?"
)
_MOMENT = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DAY})([t_, ]+\d\d?[-:.h]\d\d.*)?|{_CLOCK}", re.IGNORECASE
)
_QUANTITY = re.compile(r"[$€£<>~≈(]? ?[-+−]?[\d.,]*\d([eE][-+]?\d+)? ?[^\d\s]{0,6}[23]?")
# About 1980 to 2060 as spreadsheet days, yyyymmdd, and Unix seconds and milliseconds.
_DATE_RANGES = ((29_000, 59_000), (19_800_101, 20_601_231), (3e8, 3e9), (3e11, 3e12))

_SHORTEST_COUNTER = 4
_FEW_LABELS = 6
_LONGEST_LABEL = 40
_CELLS_JUDGED = 500


@dataclass(frozen=True)
class InputChoice:
    inputs: list[str]
    skipped: dict[str, str]
    """Each column that is neither input nor output, with the reason."""


def choose_inputs(
    frame: pd.DataFrame, outputs: Sequence[str], *, inputs: Sequence[str] = (), ignore: Sequence[str] = ()
) -> InputChoice:
    """The columns named in `inputs`, or else all that are not outputs, ignored, or bookkeeping."""
    frame = as_frame(frame)
    columns = list(frame.columns)
    outputs, inputs, ignore = (
        list(dict.fromkeys(match(name, columns, "column") for name in names)) for names in (outputs, inputs, ignore)
    )
    for name in inputs:
        if name in outputs or name in ignore:
            role = "an output" if name in outputs else "ignored"
            raise InputError(f"Column {name!r} is named both as an input and as {role}. Choose one.")
    others = [name for name in columns if name not in outputs and name not in inputs]
    skipped = {
        name: reason
        for name in others
        if (reason := "ignored" if name in ignore else "not named as an input" if inputs else _why_not(frame, name))
    }
    # With nothing else to explain the outputs, a column that counts 1, 2, 3 is the sweep.
    chosen = (
        inputs
        or [name for name in others if name not in skipped]
        or [name for name in others if skipped[name] == _COUNTER]
    )
    if not len(frame) and not inputs:
        raise InputError("The table has a header but no rows. Add a row for each run.")
    if not chosen:
        reasons = listing(f"{name!r} ({reason})" for name, reason in skipped.items())
        remedy = f"Left out: {reasons}. Name the inputs to use." if skipped else "Add a column for each input."
        raise InputError(f"No column of the table can serve as an input. {remedy}")
    if len(chosen) > limits.MAX_INPUTS:
        raise InputError(f"The table has {len(chosen)} inputs; the limit is {limits.MAX_INPUTS}. Name those to use.")
    return InputChoice(chosen, {name: reason for name, reason in skipped.items() if name not in chosen})


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_fidelity(column: str) -> bool:
    """Whether a column's name says that it holds each run's fidelity."""
    return bool(_FIDELITY_NAME.fullmatch(_words(column)))


def _why_not(frame: pd.DataFrame, name: str) -> str | None:
    """The reason that a column is no input, if there is one."""
    cells, words = frame[name], _words(name)
    if is_fidelity(name):
        return _FIDELITY
    if cells.dtype.kind == "M" or _DATE_NAME.fullmatch(words):
        return _DATE
    if _STATUS_NAME.fullmatch(words):
        return _STATUS
    if _NOTES_NAME.fullmatch(words):
        return _NOTES
    values, is_text = parse(cells, frame.attrs.get("decimal"))
    values = values[~np.isnan(values)]
    if not values.size and not is_text.any():
        return "empty"
    if _UNNAMED.fullmatch(words):
        return "has no name"
    # Fractions under "ID" are an inner diameter.
    if _ID_NAME.fullmatch(words) and np.all(values == np.round(values)):
        return _ID
    if len(frame) > 1 and (
        cells.dropna().astype(str).nunique() == 1 if is_text.any() else values.min() == values.max()
    ):
        return "the same in every row"
    if not is_text.any():
        return _why_not_numbers(values, words, len(frame))
    reason = _why_not_labels(cells)
    with_units = reason == _NOTES and _mostly(_QUANTITY, cells)
    if values.size > is_text.sum() or (reason == _NOTES and values.size == is_text.sum()) or with_units:
        try:
            numbers(frame, name)
        except InputError as error:
            raise InputError(
                f"{error} If the column holds labels, name it as an input (--category); or ignore it."
            ) from None
    return reason


def _why_not_numbers(values: Array, words: str, rows: int) -> str | None:
    low, high = values.min(), values.max()
    if _MOMENT_NAME.fullmatch(words) and any(start <= low and high <= end for start, end in _DATE_RANGES):
        return _DATE
    if rows >= _SHORTEST_COUNTER and low in (0, 1) and np.array_equal(values, low + np.arange(rows)):
        return _COUNTER
    return None


def _why_not_labels(cells: pd.Series[Any]) -> str | None:
    labels = cells.dropna().astype(str)
    if _mostly(_MOMENT, labels):
        return _DATE
    distinct = labels.unique()
    if all(_STATUS_WORD.fullmatch(label) for label in distinct):
        return _STATUS
    # A short table has had no room to repeat each label.
    most = min(max(len(labels) // 2, min(len(labels) - 1, _FEW_LABELS), 1), limits.MAX_CHOICES)
    if len(distinct) > most or 2 * len(labels) < len(cells) or labels.str.len().median() > _LONGEST_LABEL:
        return _NOTES
    return None


def _mostly(pattern: re.Pattern[str], cells: pd.Series[Any]) -> bool:
    sample = cells.dropna().head(_CELLS_JUDGED)
    return 2 * sum(bool(pattern.fullmatch(str(cell).strip())) for cell in sample) > len(sample)
