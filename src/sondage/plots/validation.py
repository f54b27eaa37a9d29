"""Each run against its prediction from the others."""

from typing import Any

from matplotlib.figure import Figure

from sondage.plots.canvas import POOL, POOL_COLOUR, blank, colours, label, legend
from sondage.surrogate.validation import Validation


def validation_figure(check: Validation, output: str, title: str = "") -> Figure:
    """From `model.validate()`. A good model's points lie along the diagonal."""
    figure, (axes,) = blank(title)
    key: list[tuple[Any, str]] = []
    for name, colour in colours(check.members).items():
        member = check.members[name]
        dots = axes.scatter(member.observed, member.predicted, 14, colour, zorder=2.5)
        key.append((dots, f"{name}: Q² {member.q2:.3f}"))
    rings = axes.scatter(check.observed, check.predicted, 70, "none", edgecolors=POOL_COLOUR)
    ends = [check.observed.min(), check.observed.max()]
    axes.plot(ends, ends, "k--", lw=1)
    label(axes, f"{output}, observed", f"{output}, predicted from the other runs")
    legend(figure, [*key, (rings, f"{POOL}: Q² {check.q2:.3f}")])
    return figure
