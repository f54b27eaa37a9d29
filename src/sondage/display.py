"""How objects show themselves in IPython and Jupyter."""

from importlib import import_module
from typing import Any


class InWords:
    """Shown as `print` would, and not as a list of fields."""

    def __init_subclass__(cls) -> None:
        # IPython would prefer a dataclass's own __repr__ to a method that it only inherits.
        cls._repr_pretty_ = InWords._repr_pretty_  # type: ignore[method-assign]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Tabled(InWords):
    """Shown in a notebook with tables."""

    def _repr_html_(self) -> str:
        # The tables are the report's, on a higher floor, and only a notebook ever loads them this way.
        return str(import_module("sondage.report.notebook").as_html(self))
