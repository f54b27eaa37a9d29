"""Suggested settings with no more digits than matter, so that a person can dial them in."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sondage.arrays import Array
from sondage.cli.printing import plain
from sondage.space import Integer, Real, Region, Value

# A setting moves by at most this share of its range, and of the way to the nearest other run.
SHARE_OF_RANGE, SHARE_OF_GAP = 0.00501, 0.1
FINER_ATTEMPTS = 3
SAME_SITE_DIGITS = 12
Point = dict[str, Value]


def _roundings(run: Point, region: Region, shift: float) -> Iterator[Point]:
    """The nearest round run, then its neighbours, one of which may obey a rule that it breaks."""
    space = region.space
    slopes = dict(zip(space.names, space.slopes(space.encode(run))[0], strict=True))
    places = {
        name: math.ceil(-math.log10(2 * shift / slopes[name]))
        for name, kind in space.inputs.items()
        if isinstance(kind, Integer) or (isinstance(kind, Real) and kind.settings == math.inf)
    }
    ruled = [space.names[i] for i in region.polytope.columns if space.names[i] in places] if region.polytope else []
    if ruled and region.polytope and len(region.polytope.targets):
        # Shares can only keep their sum if they are rounded alike.
        places |= dict.fromkeys(ruled, max(places[name] for name in ruled))
    places |= {name: min(places[name], 0) for name in places if isinstance(space.inputs[name], Integer)}

    def moved(name: str, units: int) -> float:
        kind = space.inputs[name]
        assert isinstance(kind, Real)
        value = float(run[name])
        if not units and value in (kind.low, kind.high):
            return value
        return min(max(round(value + units * 10.0 ** -places[name], places[name]), kind.low), kind.high)

    nearest = run | {name: moved(name, 0) for name in places}
    yield nearest
    yield from (nearest | {name: moved(name, units)} for units in (1, -1, 2, -2) for name in ruled)


def rounded(runs: Sequence[Point], region: Region, taken: Array, told: Sequence[Point] = ()) -> list[Point]:
    """Each run stays within the ranges and rules, and apart from the others. Candidates stay as they were written.

    A run may repeat another at a new fidelity, and then still does. `told` holds the `taken` runs as they were written.
    """
    space = region.space
    X = np.vstack([space.encode(list(runs)), taken])
    sites = [site.tobytes() for site in X.round(SAME_SITE_DIGITS)]
    settled = dict(zip(sites[len(runs) :], told, strict=False))
    for i, run in enumerate(runs):
        if region.candidates is None and sites[i] not in settled:
            gaps = abs(X - X[i]).max(axis=1)[[site != sites[i] for site in sites]]
            shift = min(SHARE_OF_RANGE, SHARE_OF_GAP * gaps.min(initial=1))
            trials = (trial for finer in range(FINER_ATTEMPTS) for trial in _roundings(run, region, shift / 10**finer))
            run = next((trial for trial in trials if region.allows(space.encode(trial))[0]), run)
        settled.setdefault(sites[i], run)
    return [{name: plain(value) for name, value in settled[site].items()} for site in sites[: len(runs)]]
