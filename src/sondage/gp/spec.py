"""`sd.GP`: the description of one exact member, before it has seen data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import partial
from math import inf, nan
from numbers import Integral, Real
from typing import Any

from sondage.arrays import Mask
from sondage.errors import InputError
from sondage.gp.approximations import APPROXIMATIONS
from sondage.gp.formulas import Formula, Term, built, parsed, terms
from sondage.gp.hidden_layers import Chain, GaussianLayer
from sondage.gp.input_warps import INPUT_WARPS, Frame, InputWarp, Power
from sondage.gp.kernels import Kernel
from sondage.gp.output_warps import OUTPUT_WARPS
from sondage.gp.regimes import Front, Regimes
from sondage.gp.ridges import with_ridges
from sondage.gp.structures import STRUCTURES
from sondage.gp.trends import DEGREES
from sondage.limits import MAX_LAYERS, MAX_RIDGES
from sondage.names import match

# Groups are found first, and written out as a sum of joint kernels.
EVERY_STRUCTURE: dict[str, Callable[..., Kernel]] = STRUCTURES | {
    "regimes": Regimes,
    "front": Front,
    "groups": STRUCTURES["joint"],
}
OPTIONS = {
    "trend": list(DEGREES),
    "structure": list(EVERY_STRUCTURE),
    "output_warp": list(OUTPUT_WARPS),
    "input_warp": [*INPUT_WARPS, "power"],
    "likelihood": ["restricted", "plain"],
    "noise_prior": ["exact", "noisy", "slight"],
    "noise_model": ["constant", "varying"],
    "approximation": APPROXIMATIONS,
    "coupling": ["linear", "varying", "nonlinear", "none"],
    "scheme": ["coupled", "recursive"],
}
Origins = tuple[float | None, ...] | None


def pair(given: Any) -> tuple[float, float]:
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        return nan, nan
    return low, high


def whole(given: Any, least: int, most: float, name: str, remedy: str) -> int:
    if isinstance(given, bool) or not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{name} is {given!r}. {remedy}")
    return int(given)


def checked_origins(given: Any) -> Origins:
    origins = list(given) if isinstance(given, Iterable) else [nan]
    if not all(each is None or (isinstance(each, Real) and 0.5 <= abs(float(each) + 0.5) < inf) for each in origins):
        raise InputError(
            f"origins is {given!r}. Give None or a number for each input: 0 or more, or −1 or less if its zero lies "
            "above its range. Or leave it out."
        )
    return tuple(None if each is None else float(each) for each in origins)


@dataclass(frozen=True)
class GP:
    """One Gaussian process for `fit(pool=[...])`; docs/members.md lists every choice.

    `kernel` is a name, or a formula such as "matern(nu=1.2) * periodic[time] + linear[x1, x2]". With 2 or 3 `layers`
    it is a deep GP. `output_bounds` are those of a sigmoid `output_warp`, which otherwise learns them.
    `length_bounds` limits every length scale, as a share of its input's range. A trend that has too
    few runs to stand on falls back to the next lower one. `noise_prior` says where the search for a learnt
    noise leans when the runs cannot tell. `points` is the size of an `approximation`. With several fidelities,
    `coupling` says how a level leans on the one below, and `scheme` whether its runs inform that one too.
    `ridges` is a number of learnt directions. `origins` are for `input_warp="power"`: how far below each input's
    range its zero lies, in ranges. Left out, they follow from the ranges.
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
    layers: int = 1
    noise_model: str = "constant"
    output_bounds: tuple[float, float] | None = None
    ridges: int = 0
    origins: Origins = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._tidy_each()
        self._refuse_clashes()

    def _tidy_each(self) -> None:
        keep = partial(object.__setattr__, self)
        for option, known in OPTIONS.items():
            keep(option, match(str(getattr(self, option)), known, option.replace("_", " ")))
        keep("kernel", str(parsed(str(self.kernel))))
        low, high = pair(self.length_bounds)
        if not 1e-6 <= low <= high <= 1e6:
            raise InputError(
                f"length_bounds is {self.length_bounds!r}. Give (low, high) as shares of an input's range, "
                "with 1e-6 ≤ low ≤ high ≤ 1e6."
            )
        keep("length_bounds", (low, high))
        if self.points is not None:
            keep("points", whole(self.points, 1, inf, "points", "Give a whole number of 1 or more, or leave it out."))
        keep("layers", whole(self.layers, 1, MAX_LAYERS, "layers", "Give 1, or 2 or 3 for a deep GP."))
        keep("ridges", whole(self.ridges, 0, MAX_RIDGES, "ridges", f"Give a whole number from 0 to {MAX_RIDGES}."))
        if self.origins is not None:
            keep("origins", checked_origins(self.origins))
        if self.output_bounds is not None:
            low, high = pair(self.output_bounds)
            if not -inf < low < high < inf:
                raise InputError(f"output_bounds is {self.output_bounds!r}. Give (low, high), with low below high.")
            if self.output_warp not in ("none", "sigmoid"):
                raise InputError(
                    f"output_bounds need a sigmoid, but output_warp is {self.output_warp!r}. Leave it out."
                )
            keep("output_bounds", (low, high))
            keep("output_warp", "sigmoid")

    def _refuse_clashes(self) -> None:
        has_hidden_layers = self.layers > 1 or self.input_warp == "manifold"
        if self.ridges and (not self.is_plain or self.structure != "joint" or has_hidden_layers):
            raise InputError(
                "ridges go with one radial kernel, such as 'matern52', and no other structure or hidden layer."
            )
        if (self.structure == "groups" or self.has_regimes) and not self.is_plain:
            raise InputError(
                f"structure={self.structure!r} is built of one radial kernel, and {self.kernel!r} is none. "
                "Give one such as 'matern52'."
            )
        if self.structure == "groups" and (has_hidden_layers or self.input_warp == "rotate"):
            raise InputError(
                "structure='groups' keeps inputs apart, and layers, manifold and rotate mix them. Give one."
            )
        if self.approximation != "exact" and self.exact_only:
            raise InputError(f"{self.exact_only[0]} needs an exact member. Leave it out, or leave out approximation.")

    @property
    def formula(self) -> Formula:
        return parsed(self.kernel)

    @property
    def exact_only(self) -> list[str]:
        """The choices made here that only an exact member of one fidelity can honour."""
        made = {
            f"layers={self.layers}": self.layers > 1,
            f"ridges={self.ridges}": self.ridges > 0,
            "input_warp='manifold'": self.input_warp == "manifold",
            "noise_model='varying'": self.noise_model == "varying",
            f"structure={self.structure!r}": self.structure not in STRUCTURES,
        }
        return [choice for choice, is_made in made.items() if is_made]

    @property
    def is_plain(self) -> bool:
        """Whether the kernel is one radial profile on all the inputs."""
        return isinstance(self.formula, Term) and self.formula.is_radial and not self.formula.inputs

    @property
    def has_regimes(self) -> bool:
        return self.structure in ("regimes", "front")

    @property
    def has_directions(self) -> bool:
        return self.ridges > 0 or self.input_warp == "rotate"

    @property
    def has_given_period(self) -> bool:
        return any(term.name == "periodic" and term.value for term in terms(self.formula))

    def kernel_and_warp(self, categorical: Mask, frame: Frame | None = None) -> tuple[Kernel, InputWarp]:
        structure = partial(with_ridges, count=self.ridges) if self.ridges else EVERY_STRUCTURE[self.structure]
        origins = self.origins or (None,) * len(categorical)
        origins = frame.origins(origins) if frame else origins
        warp = Power(categorical, origins) if self.input_warp == "power" else INPUT_WARPS[self.input_warp](categorical)
        kernel = built(
            self.formula, categorical, lambda profile, inputs: structure(profile, inputs, self.length_bounds)
        )
        return kernel, Chain([warp, *[GaussianLayer(categorical)] * (self.layers - 1)]) if self.layers > 1 else warp

    @property
    def label(self) -> str:
        """The given name, or the kernel followed by whatever differs from the defaults."""
        changed = [
            (f.name, getattr(self, f.name)) for f in fields(self)[1:] if f.repr and getattr(self, f.name) != f.default
        ]
        words = {
            "trend": "{} trend",
            "likelihood": "{} likelihood",
            "points": "{} points",
            "layers": "{} layers",
            "ridges": "{} ridges" if self.ridges > 1 else "1 ridge",
            "noise_prior": "{} noise" if self.noise_prior == "slight" else "{}",
            "noise_model": "{} noise",
            "output_bounds": "{0[0]:g} to {0[1]:g}",
            "input_warp": "{} inputs" if self.input_warp in (*OUTPUT_WARPS, "power") else "{}",
            "coupling": "coupling {}",
            "length_bounds": "lengths {0[0]:g} to {0[1]:g}",
        }
        return self.name or " ".join([self.kernel, *(words.get(key, "{}").format(value) for key, value in changed)])
