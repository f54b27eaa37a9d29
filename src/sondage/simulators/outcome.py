"""How a run ended."""

import math
import signal
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

# A program does not send these to itself: an operator, a queue or the out-of-memory killer does.
_SIGNALS_FROM_OUTSIDE = {"SIGHUP", "SIGINT", "SIGKILL", "SIGTERM"}


@dataclass(frozen=True)
class Outcome:
    """The end of one attempt at a run.

    - "done": `outputs` holds finite numbers. If some are missing, `reason` says which and why.
    - "failed": a crash, time-out, NaN or lack of convergence. It says something about the inputs.
    - "fault": the infrastructure gave way. It says nothing about the inputs, so try the run again.

    `seconds` leaves out any time spent waiting in a queue.
    """

    status: Literal["done", "failed", "fault"]
    outputs: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    seconds: float = 0.0


def failure(reason: str) -> Outcome:
    return Outcome("failed", reason=reason)


def fault(reason: str) -> Outcome:
    return Outcome("fault", reason=reason)


def from_readings(readings: Mapping[str, float | str], needed: Collection[str]) -> Outcome:
    """The outcome for a number, or the reason for having none, per output. One needed output is enough."""
    outputs = {name: x for name, x in readings.items() if not isinstance(x, str) and math.isfinite(x)}
    gaps = {name: readings[name] for name in needed if name not in outputs}
    reason = "\n".join(f"{name}: {x}" if isinstance(x, str) else f"{name} is {x}." for name, x in gaps.items())
    return failure(reason) if len(gaps) == len(needed) else Outcome("done", outputs, reason)


def from_exit_code(who: str, code: int) -> Outcome:
    """The failure or fault that a process's bad exit code stands for."""
    names = {int(known): known.name for known in signal.Signals}
    # A wrapper script reports its child's signal as 128 + n, and a program it cannot start as 126 or 127.
    name = names.get(-code if code < 0 else code - 128)
    reason = f"{who} was ended by {name}." if name and code < 0 else f"{who} exited with code {code}."
    return fault(reason) if name in _SIGNALS_FROM_OUTSIDE or code in (126, 127) else failure(reason)
