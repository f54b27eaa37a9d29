"""What all figures share: size, colours, words that stay as they were typed, and saving."""

import io
import os
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sondage.errors import InputError
from sondage.files import write_for_user

# Names come from users, and "cost in $ per $" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
MEMBER_COLOURS = ("#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
POOL_COLOUR = "#0072B2"
POOL = "weighted pool"


def blank(title: str, panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Panels are stacked on one horizontal axis."""
    figure = Figure(figsize=(8, 3.6 + 1.2 * panels), dpi=120, layout="constrained")
    figure.suptitle(title, **LITERAL)
    axes = list(figure.subplots(panels, sharex=True, squeeze=False)[:, 0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="0.92")
        panel.set_axisbelow(True)
    return figure, axes


def label(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, **LITERAL)
    axes.set_ylabel(y, **LITERAL)


def legend(figure: Figure, entries: Iterable[tuple[Any, str]]) -> None:
    """A key below the panels, from pairs of an artist and its words."""
    handles, words = zip(*entries, strict=True)
    # The words go in afterwards, because Matplotlib drops labels that start with an underscore.
    key = figure.legend(handles, [" "] * len(handles), loc="outside lower center", ncols=2, frameon=False)
    for text, content in zip(key.get_texts(), words, strict=True):
        text.set(text=content, **LITERAL)


def colours(names: Iterable[str]) -> dict[str, str]:
    """By sorted name, so that a member keeps its colour when the order of weights changes."""
    return dict(zip(sorted(set(names)), cycle(MEMBER_COLOURS)))


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """In the format that the name ends with, such as .png, .svg or .pdf."""
    ending = Path(path).suffix.removeprefix(".").lower()
    if ending not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{path} does not name a format for a figure. End it with .png, .svg or .pdf.")
    content = io.BytesIO()
    figure.savefig(content, format=ending)
    write_for_user(path, content.getvalue())
