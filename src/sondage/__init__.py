"""Which run next, and is it worth it?

Names are imported when first used, so that `import sondage` and `sondage --help` are quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sondage.errors import InputError, SondageError
    from sondage.goals.calibrate import Calibrate
    from sondage.goals.failure import FailureProbability
    from sondage.goals.learn import Learn
    from sondage.goals.level_set import LevelSet
    from sondage.goals.optimise import Maximize, Minimize, Pareto
    from sondage.goals.quantities import Above, Below
    from sondage.goals.risk import Mean, MeanStd, Quantile, Superquantile
    from sondage.gp.own_kernels import define_kernel
    from sondage.gp.spec import GP
    from sondage.report import write_report
    from sondage.space.inputs import Choice, Integer, Real
    from sondage.space.laws import Gumbel, LogNormal, Normal, Weibull
    from sondage.study.study import Study
    from sondage.surrogate.fields import FieldSurrogate
    from sondage.surrogate.fitting import fit
    from sondage.surrogate.latent import latent_map
    from sondage.surrogate.model import Surrogate, load

_HOMES = {
    "errors": ["InputError", "SondageError"],
    "goals.calibrate": ["Calibrate"],
    "goals.learn": ["Learn"],
    "goals.failure": ["FailureProbability"],
    "goals.level_set": ["LevelSet"],
    "goals.optimise": ["Maximize", "Minimize", "Pareto"],
    "goals.quantities": ["Above", "Below"],
    "goals.risk": ["Mean", "MeanStd", "Quantile", "Superquantile"],
    "gp.own_kernels": ["define_kernel"],
    "gp.spec": ["GP"],
    "report": ["write_report"],
    "space.inputs": ["Choice", "Integer", "Real"],
    "space.laws": ["Gumbel", "LogNormal", "Normal", "Weibull"],
    "study.study": ["Study"],
    "surrogate.fields": ["FieldSurrogate"],
    "surrogate.fitting": ["fit"],
    "surrogate.latent": ["latent_map"],
    "surrogate.model": ["Surrogate", "load"],
}

__all__ = [
    "GP",
    "Above",
    "Below",
    "Calibrate",
    "Choice",
    "FailureProbability",
    "FieldSurrogate",
    "Gumbel",
    "InputError",
    "Integer",
    "Learn",
    "LevelSet",
    "LogNormal",
    "Maximize",
    "Mean",
    "MeanStd",
    "Minimize",
    "Normal",
    "Pareto",
    "Quantile",
    "Real",
    "SondageError",
    "Study",
    "Superquantile",
    "Surrogate",
    "Weibull",
    "define_kernel",
    "fit",
    "latent_map",
    "load",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"sondage.{module}"), name)
    raise AttributeError(f"module 'sondage' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
