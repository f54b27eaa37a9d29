"""`sd.GP`: the description of one exact member, before it has seen data."""

from dataclasses import dataclass, fields

from sondage.arrays import Mask
from sondage.errors import InputError
from sondage.gp.approximations import APPROXIMATIONS
from sondage.gp.input_warps import INPUT_WARPS, InputWarp
from sondage.gp.kernels import STRUCTURES, Kernel
from sondage.gp.output_warps import OUTPUT_WARPS
from sondage.gp.profiles import PROFILES
from sondage.gp.trends import DEGREES
from sondage.names import match

OPTIONS = {
    "kernel": list(PROFILES),
    "trend": list(DEGREES),
    "structure": list(STRUCTURES),
    "output_warp": list(OUTPUT_WARPS),
    "input_warp": list(INPUT_WARPS),
    "likelihood": ["restricted", "plain"],
    "noise_prior": ["exact", "noisy"],
    "approximation": APPROXIMATIONS,
    "coupling": ["linear", "varying", "nonlinear", "none"],
    "scheme": ["coupled", "recursive"],
}


@dataclass(frozen=True)
class GP:
    """One Gaussian process for `fit(pool=[...])`.

    `length_bounds` limits every length scale, as a share of its input's range. A trend that has too
    few runs to stand on falls back to the next lower one. `noise_prior` says where the search for a learnt
    noise leans when the runs cannot tell. `points` is the size of an `approximation`. With several fidelities,
    `coupling` says how a level leans on the one below, and `scheme` whether its runs inform that one too.
    """

    kernel: str = "matern52"
    trend: str = "constant"
    structure: str = "joint"
    output_warp: str = "none"
    input_warp: str = "none"
    likelihood: str = "restricted"
    length_bounds: tuple[float, float] = (0.002, 1000.0)
    noise_prior: str = "exact"
    name: str = ""
    approximation: str = "exact"
    points: int | None = None
    coupling: str = "linear"
    scheme: str = "coupled"

    def __post_init__(self) -> None:
        for option, known in OPTIONS.items():
            object.__setattr__(self, option, match(str(getattr(self, option)), known, option.replace("_", " ")))
        try:
            low, high = map(float, self.length_bounds)
        except (TypeError, ValueError):
            low = high = 0.0
        if not 1e-6 <= low <= high <= 1e6:
            raise InputError(
                f"length_bounds is {self.length_bounds!r}. Give (low, high) as shares of an input's range, "
                "with 1e-6 ≤ low ≤ high ≤ 1e6."
            )
        object.__setattr__(self, "length_bounds", (low, high))
        if self.points is not None and (type(self.points) is not int or self.points < 1):
            raise InputError(f"points is {self.points!r}. Give a whole number of 1 or more, or leave it out.")

    def kernel_and_warp(self, categorical: Mask) -> tuple[Kernel, InputWarp]:
        kernel = STRUCTURES[self.structure](PROFILES[self.kernel], len(categorical), self.length_bounds)
        return kernel, INPUT_WARPS[self.input_warp](categorical)

    @property
    def label(self) -> str:
        """The given name, or the kernel followed by whatever differs from the defaults."""
        changed = [(f.name, getattr(self, f.name)) for f in fields(self)[1:] if getattr(self, f.name) != f.default]
        words = {
            "trend": "{} trend",
            "likelihood": "{} likelihood",
            "points": "{} points",
            "coupling": "coupling {}",
            "length_bounds": "lengths {0[0]:g} to {0[1]:g}",
        }
        return self.name or " ".join([self.kernel, *(words.get(key, "{}").format(value) for key, value in changed)])
