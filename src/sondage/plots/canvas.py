"""What all figures share: size, colours, words that stay as they were typed, and saving."""

import io
import os
import textwrap
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from sondage.errors import InputError
from sondage.files import write_for_user
from sondage.names import printable

# Names come from users, and "cost in $ per $" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
MEMBER_COLOURS = ("#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442")
POOL_COLOUR, GOOD, BAD, GREY = "#0072B2", "#009E73", "#D55E00", "#999999"
POOL = "weighted pool"
LONGEST_LABEL, LONGEST_TICK = 60, 24
# More marks than this are drawn small, and as pixels even in a vector file.
MANY = 300
# More than this would hide what lies under them, so they are thinned.
MOST_DOTS = 5_000

Key = list[tuple[Any, str]]


class _Standalone(Axes):
    """Without pyplot, nothing else would show these axes in a notebook."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def prepared(ax: Axes | None, size: tuple[float, float] = (7, 4.6)) -> Axes:
    if ax is None:
        ax = Figure(figsize=size, dpi=110, layout="constrained").add_subplot(axes_class=_Standalone)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax is {ax!r}. Give one Matplotlib Axes, or leave it out for a new figure.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    return ax


def short(text: object, most: int = LONGEST_LABEL) -> str:
    """On one line, cut in the middle: long names often differ only at their ends."""
    words = printable(str(text)).replace("\n", " ")
    return words if len(words) <= most else f"{words[: most // 2]}…{words[1 - most // 2 :]}"


def label(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(textwrap.fill(short(x), 40), **LITERAL)
    ax.set_ylabel(textwrap.fill(short(y), 30), **LITERAL)
    return ax


def title(ax: Axes, words: str) -> Axes:
    ax.set_title(short(words, 100), **LITERAL)
    return ax


def legend(ax: Axes, entries: Key) -> Axes:
    """A key below the axes, from pairs of an artist and its words."""
    handles, words = [handle for handle, _ in entries], [short(text) for _, text in entries]
    figure: Any = ax.figure
    # In characters, of which a handle takes about seven.
    room = 18.5 * figure.bbox.width / figure.dpi * ax.get_position().width
    under = offset_copy(ax.transAxes, figure.figure, y=-34 - 12 * ax.get_xlabel().count("\n"), units="points")
    # The words go in afterwards, because Matplotlib drops labels that start with an underscore.
    key = ax.legend(
        handles,
        [" "] * len(handles),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under,
        ncols=min(max(int(room / (max(map(len, words)) + 7)), 1), 4),
        frameon=False,
        fontsize="small",
    )
    for text, content in zip(key.get_texts(), words, strict=True):
        text.set(text=content, **LITERAL)
    return ax


def dots(ax: Axes, x: Any, y: Any, colour: Any = "white", **style: Any) -> Any:
    """Marks for runs."""
    few = {"s": 24 if len(x) < 80 else 12, "edgecolors": "black", "linewidths": 0.7}
    many = {"s": 3, "linewidths": 0, "alpha": 0.4, "rasterized": True}
    if len(x) > MANY and colour == "white":
        colour = "black"
    if len(x) > MOST_DOTS:
        x, y = (np.asarray(values)[:: len(x) // MOST_DOTS + 1] for values in (x, y))
    return ax.scatter(x, y, **({"color": colour, "zorder": 3} | (many if len(x) > MANY else few) | style))


def colours(names: Iterable[str]) -> dict[str, str]:
    """By sorted name, so that a member keeps its colour when the order of weights changes."""
    return dict(zip(sorted(set(names)), cycle(MEMBER_COLOURS)))


def _figure_of(drawn: Axes | Figure) -> Figure:
    return drawn.figure.figure


def rendered(drawn: Axes | Figure, ending: str, **options: Any) -> bytes:
    content = io.BytesIO()
    _figure_of(drawn).savefig(content, format=ending, **options)
    return content.getvalue()


def save(drawn: Axes | Figure, path: str | os.PathLike[str]) -> None:
    """The whole figure, in the format that the name ends with, such as .png, .svg or .pdf."""
    ending = Path(path).suffix.removeprefix(".").lower()
    if ending not in _figure_of(drawn).canvas.get_supported_filetypes():
        raise InputError(f"{path} does not name a format for a figure. End it with .png, .svg or .pdf.")
    write_for_user(path, rendered(drawn, ending))
