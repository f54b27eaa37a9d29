"""`study.toml`. Reading it is quick; the inputs and the goal are built and checked only when it has changed."""

from __future__ import annotations

import hashlib
import json
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sondage import limits
from sondage.errors import InputError
from sondage.goals import goal_from
from sondage.names import listing, naming, printable, unknown
from sondage.study.plan import Plan, checked_plan, members
from sondage.study.study_inputs import examples_file, input_from, refuse_strangers

if TYPE_CHECKING:
    from sondage.simulators.fidelities import Programs

NAME = "study.toml"
TABLES = ("inputs", "outputs", "goal", "model", "simulator", "fidelities")
KEYS = ("seed", "rules", "candidates", "samples")


@dataclass(frozen=True)
class StudyFile:
    folder: Path
    content: dict[str, Any]
    digest: str  # of all that the plan is made from

    @property
    def units(self) -> dict[str, str]:
        described = self.content.get("inputs", {}) | self.content.get("outputs", {})
        return {name: str(d["unit"]) for name, d in described.items() if isinstance(d, dict) and "unit" in d}

    @property
    def fidelities(self) -> dict[str, dict[str, Any]]:
        """A fidelity that has only a cost may be written as that number."""
        given = self.content.get("fidelities", {})
        return {name: table if isinstance(table, dict) else {"cost": table} for name, table in given.items()}

    def simulators(self) -> Programs:
        if "simulator" not in self.content and all(table.keys() <= {"cost"} for table in self.fidelities.values()):
            return {}
        from sondage.study.study_fidelities import simulators_from

        with naming(self.folder / NAME):
            return simulators_from(self.content.get("simulator", {}), self.fidelities, self.folder)

    def plan(self) -> Plan:
        content, simulators = self.content, self.simulators()
        with naming(self.folder / NAME):
            for table in ("goal", *(() if "candidates" in content else ("inputs",))):
                if not content.get(table):
                    raise InputError(f"There is no [{table}], or it is empty. `sondage init` writes an example.")
            inputs = {name: input_from(name, given, self.folder) for name, given in content.get("inputs", {}).items()}
            goal, outputs = goal_from(content["goal"]), _declared(content.get("outputs", {}))
            if simulators:
                given = list(dict.fromkeys(name for s in simulators.values() for name in s.settings.outputs))
                _refuse_unread(outputs, given, "")
                for fidelity, simulator in simulators.items():
                    # A cheaper fidelity need only give one of them.
                    if fidelity == list(simulators)[-1] or simulator.settings.outputs.keys().isdisjoint(goal.outputs):
                        where = f"At {fidelity!r}: " if fidelity else ""
                        _refuse_unread(goal.outputs, simulator.settings.outputs, where)
                outputs = given
            return checked_plan(
                inputs or None,
                goal,
                outputs=outputs,
                seed=content.get("seed", 0),
                rules=content.get("rules"),
                candidates=self.folder / content["candidates"] if "candidates" in content else None,
                fidelities={name: table.get("cost") for name, table in self.fidelities.items()} or None,
                samples=content.get("samples"),
                **_model(content.get("model", {})),
            )


def _refuse_unread(outputs: Collection[str], given: Collection[str], where: str) -> None:
    if strangers := [name for name in outputs if name not in given]:
        raise InputError(f"{where}{unknown(strangers[0], given, 'output')} Or add it to [simulator.outputs].")


def read(folder: Path) -> StudyFile:
    with naming(folder / NAME):
        content = _parsed(_contents(folder / NAME, limits.MAX_STUDY_FILE_BYTES))
        refuse_strangers(content, [*TABLES, *KEYS], "key")
        for table in TABLES:
            if not isinstance(content.get(table, {}), dict):
                raise InputError(f"{table} is {content[table]!r}. Write it as a table, under the line [{table}].")
            if misplaced := [key for key in KEYS if not isinstance(content.get(table, {}).get(key, {}), dict)]:
                raise InputError(f"{listing(misplaced)} is inside [{table}]. Move it to the top, above every table.")
        for name, table in content.get("fidelities", {}).items():
            if misplaced := [key for key in KEYS if isinstance(table, dict) and key in table]:
                raise InputError(
                    f"{misplaced[0]} is inside [fidelities.{name}]. Move it to the top, above every table."
                )
        planned = content | {"simulator": content.get("simulator", {}).get("outputs")}
        digest = hashlib.sha256(json.dumps(planned, default=str).encode())
        if "candidates" in content:
            if not isinstance(content["candidates"], str):
                raise InputError(f"candidates is {content['candidates']!r}. Give the name of a table file.")
            digest.update(_contents(folder / content["candidates"], limits.MAX_FILE_BYTES))
        for file in filter(None, map(examples_file, content.get("inputs", {}).values())):
            digest.update(_contents(folder / file, limits.MAX_FILE_BYTES))
    return StudyFile(folder, content, digest.hexdigest())


def _contents(path: Path, most: int) -> bytes:
    try:
        if path.stat().st_size > most:
            raise InputError(f"{path.name} is over the limit of {most >> 20} MiB. Keep only what is needed.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"line (\d+)", str(error))
        line = printable(text.split("\n")[int(number[1]) - 1].strip()[:200]) if number else ""
        hint = " Put a pattern or a Windows path in single quotes." if "\\" in line else ""
        raise InputError(f"This is not valid TOML. {error}.{hint}\n  {line}".rstrip()) from None


def _declared(outputs: Mapping[str, Any]) -> list[str]:
    for name, given in outputs.items():
        if not isinstance(given, dict):
            raise InputError(f'Output {name!r} is {given!r}. Write {name} = {{}} or {name} = {{ unit = "MPa" }}.')
        refuse_strangers(given, ["unit"], f"key of [outputs] {name}")
    return list(outputs)


def _model(table: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {"pool": None, "weights": "auto", "noise": None, "hyperparameters": "optimize"}
    refuse_strangers(table, defaults, "key of [model]")
    pool = table.get("pool", [])
    if not isinstance(pool, list) or not all(isinstance(member, dict) for member in pool):
        raise InputError(f'pool is {pool!r}. Give a list of members, such as [{{ kernel = "matern52" }}].')
    return defaults | dict(table) | {"pool": members(pool) or None}
