"""Learning hyperparameters in the frequency domain, with no matrix at all.

On a grid, the Fourier coefficients of a stationary process are all but independent, so its likelihood is about
Σ ½[log S + I/S] for the periodogram I and its expectation S (Whittle, 1953). S comes from the kernel's values at the
grid's lags, which allows for aliasing, the taper and empty cells (Guillaumin et al., 2022). Scattered rows are
averaged into cells first.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import fft
from scipy.ndimage import convolve1d

from sondage.arrays import Array, Indices
from sondage.errors import InputError
from sondage.gp.approximate.inducing import DEFAULT_POINTS, Inducing, default_points
from sondage.gp.approximate.patches import Patches, chosen_rows
from sondage.gp.approximate.search import INPUT_WARP, KERNEL, OUTPUT_WARP, Search
from sondage.gp.approximate.vecchia import DEFAULT_NEIGHBOURS, Vecchia
from sondage.gp.fitting import SMOOTHING, start
from sondage.gp.kernels import is_uneven
from sondage.gp.kriging import SMALLEST_RESIDUAL, fit_term
from sondage.gp.likelihood import NUGGET
from sondage.gp.member import Data
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP

MOST_SCATTERED_INPUTS, MOST_GRIDDED_INPUTS = 3, 6
MOST_LAGS = 2**19
SITES_PER_CELL = 4
MOST_STEPS, EFFORT, DIFFERENCE_STEP = 50, 30, 1e-5
FEWEST_CELLS_A_SIDE = 4
# A grid's values are typed to a few digits, so they are even only to this share of a step.
UNEVENNESS = 0.05
# Averaging over two cells spreads a lag with the variance of these weights.
CELL_AVERAGE = np.array([1, 10, 1]) / 12


@dataclass(frozen=True)
class Cells:
    places: Indices  # (n, d): each row's cell
    steps: Array
    are_points: bool

    @staticmethod
    def of_grid(U: Array, sites: int) -> "Cells | None":
        """If the rows lie on an even grid, and fill a quarter of it."""
        counts = np.array([len(np.unique(column.round(9))) for column in U.T])
        if (
            U.shape[1] > MOST_GRIDDED_INPUTS
            or counts.min() < FEWEST_CELLS_A_SIDE
            or counts.prod(dtype=float) > 4 * sites
        ):
            return None
        steps = np.ptp(U, axis=0) / (counts - 1)
        places = (U - U.min(axis=0)) / steps
        return (
            Cells(places.round().astype(np.intp), steps, True)
            if abs(places - places.round()).max() < UNEVENNESS
            else None
        )

    @staticmethod
    def of_scatter(U: Array, sites: int) -> "Cells":
        side = int(min(sites / SITES_PER_CELL, MOST_LAGS / 2 ** U.shape[1]) ** (1 / U.shape[1]))
        if U.shape[1] > MOST_SCATTERED_INPUTS or side < FEWEST_CELLS_A_SIDE:
            raise InputError(
                f"approximation='spectral' needs an even grid in up to {MOST_GRIDDED_INPUTS} inputs, or "
                f"{SITES_PER_CELL} × {FEWEST_CELLS_A_SIDE}ᵈ scattered runs in d ≤ {MOST_SCATTERED_INPUTS}. These are "
                f"{sites:,} scattered runs in {U.shape[1]}. Leave approximation out, or give approximation='vecchia'."
            )
        steps = np.maximum(np.ptp(U, axis=0), 1e-9) / side
        return Cells(np.minimum((U - U.min(axis=0)) / steps, side - 1).astype(np.intp), steps, False)


class Whittle:
    def __init__(self, search: Search, cells: Cells) -> None:
        full = cells.places.max(axis=0) + 1
        shape = full.copy()
        # Of a huge grid, a window in the middle serves.
        while (2 * shape).prod() > MOST_LAGS:
            shape[shape.argmax()] = int(0.9 * shape.max())
        places = cells.places - (full - shape) // 2
        inside = np.flatnonzero(((places >= 0) & (places < shape)).all(axis=1))
        self.search, self.cells, self.shape, self.data = search, cells, tuple(shape), search.data.take(inside)
        labels = np.ravel_multi_index(tuple(places[inside].T), self.shape)
        counts = np.bincount(labels, minlength=shape.prod())
        taper = reduce(np.multiply.outer, [np.hanning(side + 2)[1:-1] for side in shape]).ravel() * (counts > 0)
        taper /= np.linalg.norm(taper)
        self.shares = (taper / np.maximum(counts, 1))[labels]

        process = search.process(search.theta)
        z, terms, root = process.link.latent(self.data.y), process.trend(self.data.X), np.sqrt(self.shares)
        z = z - terms @ np.linalg.lstsq(terms * root[:, None], z * root)[0]
        # The zero frequency holds the trend's level.
        self.periodogram = (
            abs(fft.fftn(np.bincount(labels, self.shares * z, len(taper)).reshape(shape))).ravel()[1:] ** 2
        )
        padded = tuple(2 * shape)
        self.overlap = fft.irfftn(abs(fft.rfftn(taper.reshape(shape), padded)) ** 2, padded)
        self.lags = np.indices(shape + 1).reshape(len(shape), -1).T * cells.steps
        self.mirror = np.ix_(*(side - abs(side - np.arange(2 * side)) for side in shape))

    def spectrum(self, theta: Array) -> Array:
        """The expected periodogram, in units of σ²."""
        process = self.search.process(theta)
        k = process.correlation(self.lags, self.lags[:1]).reshape([side + 1 for side in self.shape])
        if not self.cells.are_points:
            for axis in range(k.ndim):
                k = convolve1d(k, CELL_AVERAGE, axis, mode="mirror")
        # A row differs from its cell's average by what that average has lost of the variance.
        white = self.shares**2 @ (process.nuggets(self.data) + max(1 - k.flat[0], 0))
        lagged = (k[self.mirror] * self.overlap).reshape([count for side in self.shape for count in (2, side)])
        spectrum = fft.fftn(lagged.sum(axis=tuple(range(0, 2 * k.ndim, 2)))).real.ravel()
        return np.asarray(np.maximum(spectrum[1:], 1e-15 * spectrum.max()) + white)

    def learn(self) -> None:
        """Searches from the prior too, since the few rows behind the search's start may have shown only noise."""
        search, ends = self.search, []
        for theta in (search.theta, start(search.form, {NUGGET: [SMOOTHING]})):
            search.theta = theta
            search.run(search.differenced(self, DIFFERENCE_STEP), len(self.periodogram), MOST_STEPS, EFFORT)
            ends.append(search.theta)
        search.theta = min(ends, key=lambda theta: self(theta)[0])

    def __call__(self, theta: Array) -> tuple[float, float]:
        spectrum = self.spectrum(theta)
        residual = float((self.periodogram / spectrum).sum())
        variance = self.search.given_variance(theta) or (residual + SMALLEST_RESIDUAL) / len(spectrum)
        return fit_term(residual, variance, len(spectrum)) + 0.5 * float(np.log(spectrum).sum()), variance


def fitted(spec: GP, data: Data) -> Inducing | Vecchia:
    unserved = {
        "an input of categories": bool(data.categorical.any()),
        f"input_warp={spec.input_warp!r}": spec.input_warp != "none",
        f"kernel={spec.kernel!r}, which is not stationary": is_uneven(spec.kernel_and_warp(data.categorical)[0]),
        f"points={spec.points}": spec.points is not None,
    }
    for what, is_asked in unserved.items():
        if is_asked:
            raise InputError(f"approximation='spectral' cannot take {what}. Give approximation='vecchia'.")
    search, sites = Search(spec, data), site_count(data)
    U = search.form.frame(data.X)
    whittle = Whittle(search, Cells.of_grid(U, sites) or Cells.of_scatter(U, sites))
    # The periodogram is taken once, of the results as the start warps them.
    search.hold(OUTPUT_WARP)
    whittle.learn()
    # Cells blur noise with fine detail, so patches of the rows themselves settle it. They also give the evidence.
    search.hold(KERNEL, INPUT_WARP)
    patches = Patches(search, chosen_rows(search.process(search.theta), data))
    process, evidence, flexibility = search.run(patches, patches.freedom)
    points = default_points(process, data)
    if len(points) < DEFAULT_POINTS:
        return Inducing(process, data, evidence, flexibility, points)
    return Vecchia(process, data, evidence, flexibility, DEFAULT_NEIGHBOURS)
