"""Figures like those of P. Perdikaris, "Risk-assessment, learning and optimization using surrogate models" (SIAM CSE,
2017), with his rules for the next run. The functions and settings are ours. It writes to the current folder.
"""

import numpy as np
from matplotlib.figure import Figure

import sondage as sd
from sondage import plots

KERNELS = ["squared_exponential", "matern32", "exponential"]


def panels(rows, columns):
    return Figure((3.6 * columns, 3.2 * rows), 90, layout="constrained").subplots(rows, columns)


def forrester(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def branin(a, b):
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def searched(inputs, goal, function, budget):
    study = sd.Study(inputs, goal, pool=sd.GP("squared_exponential"), noise=0)
    study.run(function, budget, progress=False)
    return study


def samples_by_kernel():
    axes, x = panels(2, len(KERNELS)), np.array([0.05, 0.3, 0.5, 0.65, 0.95])
    for kernel, (above, below) in zip(KERNELS, axes.T, strict=True):
        plots.prior_samples(kernel, ax=above)
        member = sd.GP(kernel, length_bounds=(0.2, 0.2))
        plots.posterior_samples(sd.fit({"x": x}, np.sin(7 * x), pool=member, noise=0, inputs={"x": (0, 1)}), ax=below)
    plots.save(above, "samples.png")


def draw_steps(draw, steps, axes):
    for step, ax in zip(steps, axes, strict=True):
        plots.title(draw(step, ax=ax), f"{step.runs} runs")
    key = axes[0].get_legend()
    words = [text.get_text() for text in key.get_texts()]
    ax.figure.legend(key.legend_handles, words, loc="outside lower center", ncols=len(words), frameon=False, fontsize=9)
    for ax in axes:
        ax.get_legend().remove()


def level_set():
    steps = plots.replay(searched({"x": (0, 1)}, sd.LevelSet("y", below=2, rule="variance"), forrester, 10))
    *axes, last = panels(1, 4)
    draw_steps(plots.safe_region, steps[::3], axes)
    plots.save(plots.volume_change(steps, ax=last), "level-set.png")


def optimisation():
    steps = plots.replay(searched({"x": (0, 1)}, sd.Minimize("y", rule="superquantile"), forrester, 10))
    draw_steps(plots.optimum, steps[::3], axes := panels(1, 3))
    plots.save(axes[0], "optimisation.png")


def safe_region():
    """By sondage's own rule. This is the picture in the README."""
    study = searched({"a": (-5, 10), "b": (0, 15)}, sd.LevelSet("y", below=30), branin, 24)
    steps = [plots.replay(study, 3, up_to=runs)[-2] for runs in (8, 14)]
    draw_steps(plots.safe_region, [*steps, plots.Step.of(study)], axes := panels(1, 3))
    plots.save(axes[0], "safe-region.png")


if __name__ == "__main__":
    samples_by_kernel()
    level_set()
    optimisation()
    safe_region()
