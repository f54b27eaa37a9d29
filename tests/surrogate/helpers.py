import numpy as np
from scipy.stats import qmc

import sondage as sd

MIXED = [
    sd.GP("matern32", name="rough"),
    sd.GP("squared_exponential", trend="linear", output_warp="log", name="log"),
    sd.GP(structure="anova", output_warp="shifted_log", input_warp="stretch", name="shifted"),
]


def design(count, inputs=2, seed=0):
    return qmc.LatinHypercube(inputs, rng=seed).random(count)


def response(X):
    """Smooth and positive."""
    return np.exp(np.sin(4 * X[:, 0]) * X[:, -1]) + X[:, 0]


def error(model, X, y):
    """Root mean squared error, as a share of the results' spread."""
    return np.sqrt(np.mean((model.predict(X).mean - y) ** 2)) / np.std(y)


def mixed_model(sign=1, **options):
    """Few noisy runs and fixed weights, so that all three links matter."""
    X = design(12)
    y = response(X) + 0.1 * np.random.default_rng(0).standard_normal(12)
    return sd.fit(X, sign * y, pool=MIXED, weights=[0.3, 0.5, 0.2], **options)


def density(model, X, y):
    """Of a measurement, by differences of the distribution function."""
    p, step = model.predict(X, noise=True), 1e-5 * model.predict(X, noise=True).std
    return (p.cdf(y + step) - p.cdf(y - step)) / (2 * step)
