"""The `[simulator]` table of study.toml, with its mistakes put in plain words."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from sondage.errors import InputError
from sondage.names import unknown
from sondage.simulators.settings import ConvergedSettings, OutputSettings, QueueSettings, SimulatorSettings

_INNER: dict[str, type[BaseModel]] = {"outputs": OutputSettings, "converged": ConvergedSettings, "queue": QueueSettings}


def settings_from(table: Mapping[str, Any]) -> SimulatorSettings:
    try:
        return SimulatorSettings.model_validate(table)
    except ValidationError as errors:
        # A misspelt key is also a missing one, and the misspelling is the more useful to hear of.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    path = [part for part in error["loc"] if isinstance(part, str)]
    where = ".".join(["simulator", *path])
    if error["type"] == "extra_forbidden":
        owner = _INNER[path[0]] if len(path) > 1 else SimulatorSettings
        raise InputError(f"In [{where.rpartition('.')[0]}]: {unknown(path[-1], owner.model_fields, 'key')}")
    if error["type"] == "missing":
        raise InputError(f"{where} is missing. Add it, or leave [simulator] out for runs done by hand.")
    if error["type"] == "value_error":
        raise InputError(f"{where}: {error['ctx']['error']}.")
    expected = "It should be a table" if error["type"] == "model_type" else error["msg"].replace("Input", "It", 1)
    raise InputError(f"{where} has {error['input']!r}. {expected}.")
