"""The `[fidelities.NAME]` tables of study.toml: each has a cost, and what it changes in `[simulator]`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sondage.errors import InputError
from sondage.simulators.command import CommandSimulator
from sondage.simulators.fidelities import Programs, naming_fidelity
from sondage.simulators.settings import SimulatorSettings
from sondage.study.study_inputs import refuse_strangers
from sondage.study.study_simulator import settings_from

_OWN_KEYS = ("cost", "values", "ignores")
_MERGED = ("outputs", "queue")


def simulators_from(shared: Mapping[str, Any], fidelities: Mapping[str, Any], folder: Path) -> Programs:
    for name, table in fidelities.items():
        try:
            refuse_strangers(table, [*_OWN_KEYS, *SimulatorSettings.model_fields], f"key of [fidelities.{name}]")
        except InputError as error:
            raise InputError(f"{error} Put what the templates take in values = {{ name = 4 }}.") from None
    if not fidelities:
        return {None: CommandSimulator(settings_from(shared), folder)}
    simulators: dict[str | None, CommandSimulator] = {}
    for name, table in fidelities.items():
        with naming_fidelity(name):
            settings = settings_from(_overlaid(shared, table))
            simulators[name] = CommandSimulator(settings, folder, name, _values(table), _ignores(table))
    return simulators


def _overlaid(shared: Mapping[str, Any], table: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**shared, **{key: value for key, value in table.items() if key not in _OWN_KEYS}}
    for key in _MERGED:
        if isinstance(shared.get(key), dict) and isinstance(table.get(key), dict):
            merged[key] = shared[key] | table[key]
    # TOML has no null, so false takes a shared setting away.
    return {key: value for key, value in merged.items() if table.get(key) is not False}


def _values(table: Mapping[str, Any]) -> dict[str, Any]:
    values = table.get("values", {})
    if not isinstance(values, dict) or not all(isinstance(value, str | int | float) for value in values.values()):
        raise InputError(f'values is {values!r}. Give numbers or text by name, as in {{ cells = 40, mesh = "a.msh" }}.')
    return values


def _ignores(table: Mapping[str, Any]) -> list[str]:
    ignores = table.get("ignores", [])
    if not isinstance(ignores, list):
        raise InputError(f'ignores is {ignores!r}. Give a list of inputs, such as ["viscosity"].')
    return ignores
