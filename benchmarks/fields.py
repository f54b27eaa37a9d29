"""Families of fields on a grid, as examples for latent maps."""

import numpy as np

SIDE = 16
X, Y = np.meshgrid(*[(np.arange(SIDE) + 0.5) / SIDE] * 2, indexing="ij")


def inclusion(u):
    """A soft-edged disc, by its place and radius."""
    x, y, radius = 0.2 + 0.6 * u[0], 0.2 + 0.6 * u[1], 0.12 + 0.13 * u[2]
    return 1 + 4 / (1 + np.exp((np.hypot(X - x, Y - y) - radius) / 0.03))


def channel(u):
    """A winding band, by its place, slope, bend and width."""
    middle = 0.3 + 0.4 * u[0] + 0.6 * (u[1] - 0.5) * (X - 0.5) + 0.25 * (u[2] - 0.5) * np.sin(2 * np.pi * X)
    return 1 + 9 * np.exp(-0.5 * ((Y - middle) / (0.05 + 0.06 * u[3])) ** 2)


def front(u):
    """A step, by its place and angle."""
    angle = 2.5 * u[1]
    return np.tanh(((X - 0.5) * np.cos(angle) + (Y - 0.5) * np.sin(angle) - 0.6 * (u[0] - 0.5)) / 0.06)


# By name: the field for numbers from 0 to 1, and how many it takes.
CURVED = {"inclusion": (inclusion, 3), "channel": (channel, 4), "front": (front, 2)}


def curved(name, count, rng):
    field, size = CURVED[name]
    return np.array([field(u) for u in rng.random((count, size))])
