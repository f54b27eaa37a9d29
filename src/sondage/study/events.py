"""What can happen to a study. Each event is one line of its journal; docs/journal.md gives the format."""

from dataclasses import dataclass, field
from typing import Any, Literal

Inputs = dict[str, bool | int | float | str]
Outputs = dict[str, float]
Fidelities = dict[str, float | None]  # cheapest first, with their costs, or with None where those are learnt
Ending = Literal["done", "failed", "lost", "blank"]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The study's definition from here on, as plain values."""

    event: Literal["setup"] = "setup"
    inputs: dict[str, dict[str, Any]]
    outputs: list[str]
    goal: dict[str, Any]
    seed: int = 0
    rules: list[str] = field(default_factory=list)
    predicates: list[str] = field(default_factory=list)  # only their names: code is never stored
    candidates: list[Inputs] | None = None
    model: dict[str, Any] = field(default_factory=dict)
    fidelities: Fidelities = field(default_factory=dict)
    samples: list[int] = field(default_factory=list)
    source: str = ""  # a digest of the study.toml that this was read from


@dataclass(frozen=True, kw_only=True)
class Basis:
    """What results depend on besides the inputs: units, and digests of the command and its files."""

    event: Literal["basis"] = "basis"
    units: dict[str, str] = field(default_factory=dict)
    simulator: dict[str, str] = field(default_factory=dict)
    fidelities: dict[str, dict[str, str]] = field(default_factory=dict)  # in the place of `simulator`, for each
    drop: bool = False  # whether the runs before this are set aside


@dataclass(frozen=True, kw_only=True)
class Asked:
    event: Literal["ask"] = "ask"
    id: int
    inputs: Inputs
    fidelity: str | None = None
    driven: bool = False


@dataclass(frozen=True, kw_only=True)
class Remembered:
    """What the last fit hands to the next. It means something only to the release that wrote it."""

    event: Literal["memory"] = "memory"
    release: str
    packed: str
    levels: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Started:
    event: Literal["start"] = "start"
    id: int
    handle: str | None = None  # a job id, or "host:pid"


@dataclass(frozen=True, kw_only=True)
class Faulted:
    event: Literal["fault"] = "fault"
    id: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Ended:
    """A run's whole result, which replaces any earlier one."""

    event: Literal["result"] = "result"
    id: int
    status: Ending
    outputs: Outputs = field(default_factory=dict)
    reason: str = ""
    seconds: float | None = None
    driven: bool = False


@dataclass(frozen=True, kw_only=True)
class Amended:
    """The settings that were really used."""

    event: Literal["amend"] = "amend"
    id: int
    inputs: Inputs
    fidelity: str | None = None


@dataclass(frozen=True, kw_only=True)
class Added:
    event: Literal["add"] = "add"
    id: int
    inputs: Inputs
    status: Ending
    outputs: Outputs = field(default_factory=dict)
    reason: str = ""
    key: str | None = None
    fidelity: str | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Marked:
    """A run is cancelled or dropped, its result is withdrawn, or it is to be made again."""

    event: Literal["mark"] = "mark"
    id: int
    status: Literal["cancelled", "withdrawn", "dropped", "pending"]
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Stopped:
    event: Literal["stop"] = "stop"
    reason: str


Event = Setup | Basis | Asked | Remembered | Started | Faulted | Ended | Amended | Added | Marked | Stopped
