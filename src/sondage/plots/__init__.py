"""Figures of models and studies. Each function draws on `ax`, or on a new figure, and returns the axes.

None uses pyplot or any global state, and names are drawn as they were typed.
"""

from sondage.plots.answers import front, posterior, residuals
from sondage.plots.canvas import save, title
from sondage.plots.curves import field, fit, information, posterior_samples, prior_samples, slice_along, variance
from sondage.plots.maps import surface
from sondage.plots.progress import (
    best_value,
    cost,
    failure_probability,
    gain,
    improvement,
    misfit,
    quality,
    volume,
    volume_change,
    weights,
)
from sondage.plots.searches import failure_region, optimum, safe_region
from sondage.plots.steps import Step, replay
from sondage.plots.validation import coverage, leave_one_out, sobol

__all__ = [
    "Step",
    "best_value",
    "cost",
    "coverage",
    "failure_probability",
    "failure_region",
    "field",
    "fit",
    "front",
    "gain",
    "improvement",
    "information",
    "leave_one_out",
    "misfit",
    "optimum",
    "posterior",
    "posterior_samples",
    "prior_samples",
    "quality",
    "replay",
    "residuals",
    "safe_region",
    "save",
    "slice_along",
    "sobol",
    "surface",
    "title",
    "variance",
    "volume",
    "volume_change",
    "weights",
]
