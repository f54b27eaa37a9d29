"""Members for data too large to factorise whole."""

from collections.abc import Callable
from typing import Any

from sondage.gp.approximate import bounds, markov, patches, spectral, stochastic
from sondage.gp.approximate.base import Approximate, Updated
from sondage.gp.approximate.inducing import Inducing
from sondage.gp.approximate.sizes import refuse_oversize
from sondage.gp.approximate.vecchia import Vecchia
from sondage.gp.member import Data
from sondage.gp.process import Process
from sondage.gp.spec import GP

FITS: dict[str, Callable[[GP, Data], Approximate]] = {
    "variational": bounds.fitted,
    "fitc": bounds.fitted,
    "stochastic": stochastic.fitted,
    "vecchia": patches.fitted,
    "spectral": spectral.fitted,
    "gmrf": markov.fitted,
}
FORMS: dict[str, type[Approximate]] = {kind.__name__.lower(): kind for kind in (Inducing, Vecchia, markov.Markov)}


def estimate(spec: GP, data: Data) -> Approximate:
    """Hyperparameters are searched on part of the rows, so `data` should be in random order."""
    refuse_oversize(spec, data)
    return FITS[spec.approximation](spec, data)


def from_state(state: dict[str, Any], data: Data) -> Approximate | Updated:
    kind, process = FORMS[state["form"]], Process.from_state(state["process"], data.categorical)
    rows = int(state.get("rows", len(data)))
    known = data if rows == len(data) else data.take(slice(rows))
    scores = float(state["log_evidence"]), float(state["flexibility"])
    member = kind.restored(process, known, *scores, state["layout"]).posterior(known)
    return member if known is data else Updated(member, data.take(slice(rows, None)))
