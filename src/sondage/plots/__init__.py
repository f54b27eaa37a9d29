"""Figures of models and of a study's progress. Each function returns a Matplotlib figure, with no global state."""

from sondage.plots.canvas import save
from sondage.plots.curves import fit_figure, information_figure
from sondage.plots.progress import gain_figure, quality_figure, weights_figure
from sondage.plots.validation import validation_figure

__all__ = [
    "fit_figure",
    "gain_figure",
    "information_figure",
    "quality_figure",
    "save",
    "validation_figure",
    "weights_figure",
]
