"""Every kind of member: how one is fitted from its description, and how it is rebuilt from its saved state."""

from importlib import import_module
from typing import Any, Protocol

import numpy as np

from sondage.gp.approximate.sizes import refuse_exact, refuse_oversize
from sondage.gp.calibrated import Calibrated
from sondage.gp.cliques import grouped_estimate
from sondage.gp.draws import Draws, sampled
from sondage.gp.exact import ExactGP
from sondage.gp.fitting import Estimate, cold_estimate, estimate
from sondage.gp.layered import LayeredEstimate, layered_estimate, sampled_layers
from sondage.gp.member import Data, Member
from sondage.gp.process import Hyperparameters
from sondage.gp.ridge_search import ridged_estimate
from sondage.gp.spec import GP


class Fitted(Protocol):
    """What fitting any kind of member gives."""

    @property
    def spec(self) -> GP: ...

    @property
    def log_evidence(self) -> float: ...

    def posterior(self, data: Data) -> Member: ...


def fitted(spec: GP, data: Data, known: Hyperparameters | None = None) -> Fitted:
    """`known` hyperparameters, from a fit to nearly the same runs, spare an exact member its search."""
    refuse_oversize(spec, data)
    if spec.approximation != "exact":
        return import_module("sondage.gp.approximate").estimate(spec, data)  # type: ignore[no-any-return]
    if spec.layers > 1 or spec.input_warp == "manifold":
        return layered_estimate(spec, data, known)
    if spec.structure == "groups":
        return grouped_estimate(spec, data)
    if known:
        return estimate(spec, data, known)
    return ridged_estimate(spec, data) if spec.ridges else cold_estimate(spec, data)


def draws_of(found: Fitted, data: Data, mcmc: bool, count: int, rng: np.random.Generator) -> Draws | None:
    """The members that take this one's place, if it is sampled. A deep GP always is."""
    if isinstance(found, LayeredEstimate) and (mcmc or found.spec.layers > 1):
        return sampled_layers(found, data, count, rng)
    return sampled(found, data, count, rng) if mcmc and isinstance(found, Estimate) else None


def member_from(state: dict[str, Any], data: Data) -> Member:
    if state["kind"] == "calibrated":
        figures = {key: float(value) for key, value in state.items() if key not in ("kind", "plain")}
        return Calibrated(member_from(state["plain"], data), **figures)
    if state["kind"] == "approximate":
        return import_module("sondage.gp.approximate").from_state(state, data)  # type: ignore[no-any-return]
    refuse_exact(data)
    return {"exact": ExactGP.from_state}[state["kind"]](state, data)
