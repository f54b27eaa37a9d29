"""Members for data too large to factorise whole."""

from importlib import import_module
from typing import Any

from sondage.gp.approximate.base import Approximate, Updated
from sondage.gp.approximate.sizes import refuse_oversize
from sondage.gp.member import Data
from sondage.gp.process import Process
from sondage.gp.spec import GP

# The module that fits each approximation. Some need parts of SciPy that are slow to import.
FITS = {
    "variational": "bounds",
    "fitc": "bounds",
    "stochastic": "stochastic",
    "vecchia": "patches",
    "spectral": "spectral",
    "gmrf": "markov",
}
# Each form of posterior, by the module that holds it.
FORMS = {"inducing": "Inducing", "vecchia": "Vecchia", "markov": "Markov"}


def estimate(spec: GP, data: Data) -> Approximate:
    """Hyperparameters are searched on part of the rows, so `data` should be in random order."""
    refuse_oversize(spec, data)
    member: Approximate = import_module(f"{__name__}.{FITS[spec.approximation]}").fitted(spec, data)
    return member


def from_state(state: dict[str, Any], data: Data) -> Approximate | Updated:
    name = FORMS[state["form"]]
    kind: type[Approximate] = getattr(import_module(f"{__name__}.{state['form']}"), name)
    process = Process.from_state(state["process"], data.categorical)
    rows = int(state.get("rows", len(data)))
    known = data if rows == len(data) else data.take(slice(rows))
    scores = float(state["log_evidence"]), float(state["flexibility"])
    member = kind.restored(process, known, *scores, state["layout"]).posterior(known)
    return member if known is data else Updated(member, data.take(slice(rows, None)))
