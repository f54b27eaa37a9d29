"""What a report is made of. All text is plain; the templates escape it."""

import base64
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from sondage.goals.wording import figure

SMALL, HALF, WIDE = (3.1, 2.4), (4.7, 3.7), (7.5, 4.8)
FOLDERS = re.compile(r"""(?<![\w.:/\\…%)\]])(?:file://|[A-Za-z]:(?=[\\/])|~)?[\\/]+(?:[^\s\\/:"'<>|]+[\\/]+)+""")


@dataclass(frozen=True)
class Picture:
    source: str  # a data URI. As an image, a figure can run nothing, and its styles stay its own.
    caption: str
    width: str


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    caption: str = ""

    @staticmethod
    def of(columns: Mapping[str, Sequence[Any]] | Sequence[tuple[str, Sequence[Any]]], caption: str = "") -> "Table":
        pairs = list(columns.items() if isinstance(columns, Mapping) else columns)
        numeric = [all(isinstance(cell, int | float | None) for cell in values) for _, values in pairs]
        rows = list(zip(*(_cells(values) for _, values in pairs), strict=True))
        return Table([name for name, _ in pairs], rows, numeric, caption)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _cells(values: Sequence[Any]) -> list[str]:
    numbers = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    spread = max(numbers) - min(numbers) if numbers else 0
    return ["" if _is_blank(value) else figure(value, spread, 5) for value in values]


@dataclass
class Section:
    title: str
    items: list[str | Table | list[Picture]] = field(default_factory=list)

    def add(self, *items: str | Table | list[Picture] | None) -> "Section":
        self.items += filter(None, items)
        return self


@dataclass
class Report:
    title: str
    subtitle: str
    answer: Section = field(default_factory=lambda: Section("Answer"))
    trust: Section = field(default_factory=lambda: Section("Trust"))
    advice: Section = field(default_factory=lambda: Section("Advice"))
    warnings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def picture(caption: str, size: tuple[float, float], draw: Callable[..., Any], *given: Any, **named: Any) -> Picture:
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import TightLayoutEngine

    from sondage.plots.canvas import prepared, rendered

    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    ax = prepared(Figure(size, 110).add_subplot())
    draw(*given, ax=ax, **named)
    # A figure's own engine would measure it three times. Only a colour bar needs more than once.
    for _ in ax.figure.axes:
        TightLayoutEngine(pad=0.6).execute(ax.figure.figure)
    content = rendered(ax, "svg", metadata=blank, dpi=160)
    width = "small" if size[0] <= SMALL[0] else "half" if size[0] <= HALF[0] else "wide"
    return Picture(f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}", caption, width)


def without_folders(text: str, known: Iterable[Path] = ()) -> str:
    """A program's complaints name files by their whole paths, which tell a reader about the writer's machine."""
    # A pattern cannot tell where a path with spaces ends, so the likely ones are named.
    for folder in sorted({str(path) for path in known if len(path.parts) > 2}, key=len, reverse=True):
        text = re.sub(re.escape(folder) + r"(?![^\s\\/:\"'<>|,.;)])", "…", text)
    return FOLDERS.sub("…/", text)


@cache
def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader("sondage.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.tests["table"] = lambda item: isinstance(item, Table)
    return found
