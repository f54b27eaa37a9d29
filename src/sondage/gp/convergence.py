"""Whether chains agree, and what their draws are worth, on normal scores of ranks (Vehtari et al., 2021)."""

import numpy as np
from scipy.special import ndtri

from sondage.arrays import Array


def split_scores(draws: Array) -> Array:
    """From (chains, draws) of one quantity to normal scores, with each half of a chain as a chain."""
    half = draws.shape[1] // 2
    halves = np.vstack([draws[:, :half], draws[:, -half:]])
    order = np.sort(halves, axis=None)
    ranks = (np.searchsorted(order, halves, "left") + np.searchsorted(order, halves, "right") + 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (halves.size + 1 / 4)))


def diagnosis(draws: Array) -> tuple[float, float]:
    """R̂ and the effective sample size of one quantity's (chains, draws)."""
    scores = split_scores(draws)
    length, means = scores.shape[1], scores.mean(axis=1, keepdims=True)
    covariances = np.fft.irfft(abs(np.fft.rfft(scores - means, 2 * length)) ** 2)[:, :length].mean(axis=0) / length
    within, total = covariances[0] * length / (length - 1) + 1e-12, covariances[0] + means.var(ddof=1) + 1e-12
    correlations = np.append(1, 1 - (within - covariances[1:]) / total)
    # Geyer's rule: sums of two lags are positive and falling until noise takes over.
    sums = np.minimum.accumulate(correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)).clip(0)
    return float(np.sqrt(total / within)), float(scores.size / max(2 * sums.sum() - 1, 1 / np.log10(scores.size)))
