"""Every kind of member: how one is fitted from its description, and how it is rebuilt from its saved state."""

from importlib import import_module
from typing import Any

from sondage.gp.calibrated import Calibrated
from sondage.gp.exact import ExactGP
from sondage.gp.fitting import Estimate, estimate
from sondage.gp.member import Data, Member
from sondage.gp.spec import GP


def fitted(spec: GP, data: Data) -> Estimate:
    if spec.approximation != "exact":
        return import_module("sondage.gp.approximate").estimate(spec, data)  # type: ignore[no-any-return]
    return estimate(spec, data)


def member_from(state: dict[str, Any], data: Data) -> Member:
    if state["kind"] == "calibrated":
        figures = {key: float(value) for key, value in state.items() if key not in ("kind", "plain")}
        return Calibrated(member_from(state["plain"], data), **figures)
    if state["kind"] == "approximate":
        return import_module("sondage.gp.approximate").from_state(state, data)  # type: ignore[no-any-return]
    return {"exact": ExactGP.from_state}[state["kind"]](state, data)
