"""`sd.define_kernel`: a user's own radial kernel. Files hold only its name, so opening one never runs code."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.formulas import NAME, OWN_PROFILES, built_in_kernels
from sondage.gp.profiles import Profiled, reciprocal
from sondage.names import fold

Curve = Callable[[Array], Array]


@dataclass(frozen=True)
class OwnProfile:
    profile: Curve
    derivative: Curve

    def __call__(self, s: Array) -> Profiled:
        r = np.sqrt(s)
        # A derivative may be infinite at zero distance, where it only ever multiplies a zero gap.
        return np.asarray(self.profile(r), float), lambda: 0.5 * self.derivative(np.where(r > 0, r, 1)) * reciprocal(r)


def define_kernel(name: str, profile: Curve, derivative: Curve) -> None:
    """Makes `name` a kernel for `sd.GP`, in this process.

    profile: the correlation k(r) at an array of distances r, measured in length scales, with k(0) = 1.
    derivative: dk/dr at such an array.
    """
    if not isinstance(name, str) or not NAME.fullmatch(name) or fold(name) in built_in_kernels():
        raise InputError(f"{name!r} cannot name your kernel. Give one word that no built-in kernel has.")
    r, step = np.geomspace(0.013, 7.3, 24).reshape(4, 6), 1e-6
    line: Array = abs(np.linspace(0, 12, 60)[:, None] - np.linspace(0, 12, 60))
    try:
        matrix, slope = np.asarray(profile(line), float).reshape(line.shape), np.broadcast_to(derivative(r), r.shape)
        expected = (profile(r + step) - profile(r - step)) / (2 * step)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The kernel {name!r} fails on an array of distances ({error}). Give two functions written with NumPy."
        ) from error
    if not abs(matrix[0, 0] - 1) < 1e-12:
        raise InputError(f"The profile of {name!r} is {matrix[0, 0]:g} at distance 0. Scale it to be 1 there.")
    if (wrong := ~np.isclose(slope, expected, rtol=1e-3, atol=1e-6)).any():
        raise InputError(
            f"The derivative of {name!r} is {slope[wrong][0]:.4g} at distance {r[wrong][0]:.3g}, where the profile's "
            f"slope is {expected[wrong][0]:.4g}. Give dk/dr."
        )
    if not np.isfinite(matrix).all() or np.linalg.eigvalsh(matrix)[0] < -1e-8:
        raise InputError(f"The profile of {name!r} would give negative variances. Give a positive definite one.")
    OWN_PROFILES[name] = OwnProfile(profile, derivative)
