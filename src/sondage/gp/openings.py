"""Where to search from when a likelihood has many peaks: likely periods, and likely boundaries between regimes."""

from collections.abc import Iterator

import numpy as np

from sondage.arrays import Array, Mask
from sondage.gp.boundaries import boundaries
from sondage.gp.combinations import leaves
from sondage.gp.dot_kernels import Periodic
from sondage.gp.kernels import Kernel
from sondage.gp.likelihood import NUGGET, Form
from sondage.gp.member import Data
from sondage.gp.regimes import Regimes
from sondage.gp.replicates import Sites

PERIODS_TRIED = 4


def peaked_parts(form: Form) -> list[tuple[Kernel, tuple[int, ...], int]]:
    found = leaves(form.kernel, tuple(range(len(form.frame.low))))
    return [(k, c, at) for k, c, at in found if isinstance(k, Regimes) or (isinstance(k, Periodic) and not k.period)]


def has_many_peaks(form: Form) -> bool:
    return bool(peaked_parts(form))


def openings(form: Form, data: Data, theta: Array, lengths: list[float] | None = None) -> list[Array]:
    """Copies of θ. The first has each part's best guess, the second each part's second best, and so on.

    `lengths` are the log length scales of a stationary fit, if there is one.
    """
    sites, (_, warp_theta, output_theta, _) = Sites.of(data), form.split(theta)
    z = sites.means(form.output_warp.link(output_theta).latent(data.y), np.ones(len(data)))
    X, guesses, nugget = form.input_warp(warp_theta, form.frame(data.X[sites.first]))[0], [], -5.0
    for kernel, columns, at in peaked_parts(form):
        seen = X[:, columns], z, data.categorical.take(columns)
        if isinstance(kernel, Regimes):
            found = boundaries(kernel, *seen, None if lengths is None else np.take(lengths, columns))
            guesses.append((at, found.starts))
            nugget = found.nugget
        else:
            guesses.append((at, list(periods(*seen))))
    starts = np.tile(theta, (max(1, *(len(each) for _, each in guesses)), 1))
    for i, start in enumerate(starts):
        for at, each in guesses:
            if each:
                start[at : at + len(each[0])] = each[i % len(each)]
    if NUGGET in form.parts:
        starts[:, -1] = nugget
    return list(starts.clip(form.prior.low, form.prior.high))


def periods(X: Array, z: Array, categorical: Mask) -> Iterator[Array]:
    """The highest peaks of each input's periodogram, once a line is taken out, and twice the highest one's period."""
    best = []
    for x in X.T:
        rest = z - np.vander(x, 2) @ np.linalg.lstsq(np.vander(x, 2), z)[0]
        frequencies = np.arange(0.75, max(min(len(np.unique(x)) / 2, 1000), 2), 0.05)
        power = np.array([abs(np.exp(2j * np.pi * frequency * x) @ rest) for frequency in frequencies])
        peaks = (power >= np.append(power[1:], 0)) & (power >= np.append(0, power[:-1]))
        found = np.resize(frequencies[peaks][np.argsort(-power[peaks])], PERIODS_TRIED)
        best.append(np.append(found, found[0] / 2))
    for chosen in np.transpose(best):
        yield np.append(np.zeros(len(chosen)), -np.log(chosen))
