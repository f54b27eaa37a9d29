"""A Python function as the simulator."""

import errno
import reprlib
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sondage.errors import InputError
from sondage.names import listing
from sondage.simulators.folder import RunFolder, timed
from sondage.simulators.outcome import Outcome, failure, fault, from_readings


class FunctionSimulator:
    """`simulate(**inputs)`, which returns a number or a dict of numbers.

    `outputs` names those that the study needs; other numbers in the dict are kept too. With a study
    `folder`, each result is also written in its run's folder, where a later driver finds it.
    """

    def __init__(
        self, simulate: Callable[..., object], outputs: Sequence[str], folder: str | Path | None = None
    ) -> None:
        if not callable(simulate):
            raise InputError(f"The simulator must be a function, not {reprlib.repr(simulate)}.")
        self.simulate = simulate
        self.outputs = list(outputs)
        self.folder = None if folder is None else Path(folder).absolute()

    def task(self, run_id: int, inputs: Mapping[str, object]) -> Callable[[], Outcome]:
        """Begin an attempt, and return the call that carries it out in any process."""
        work = partial(_call, self.simulate, dict(inputs), self.outputs)
        if self.folder is None:
            return partial(timed, work)
        folder = RunFolder.of(self.folder, run_id)
        return partial(_perform, folder, folder.begin(inputs), work)


def _perform(folder: RunFolder, attempt: str, work: Callable[[], Outcome]) -> Outcome:
    # A worker on another machine may not see the study's folder.
    return folder.perform(attempt, work) if folder.attempt else timed(work)


def _call(simulate: Callable[..., object], inputs: dict[str, object], outputs: list[str]) -> Outcome:
    try:
        returned = simulate(**inputs)
    except (Exception, SystemExit) as error:
        reason = "".join(traceback.format_exception_only(error)).strip()
        for frame in traceback.extract_tb(error.__traceback__)[1:][-1:]:
            reason += f" ({Path(frame.filename).name}, line {frame.lineno})"
        is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        return fault(reason) if is_disk_full else failure(reason)
    return _interpret(returned, outputs)


def _interpret(returned: Any, outputs: list[str]) -> Outcome:
    if hasattr(returned, "items"):
        readings = {str(name): _number(value) for name, value in returned.items()}
        absent = f"not among the keys that the function returned ({listing(readings)})."
        return from_readings(dict.fromkeys(outputs, absent) | readings, outputs)
    if len(outputs) == 1:
        return from_readings({outputs[0]: _number(returned)}, outputs)
    return failure(
        f"The function returned {reprlib.repr(returned)}, but the study needs several outputs. "
        f"Return a dict with the keys {listing(outputs)}."
    )


def _number(value: Any) -> float | str:
    """The value as a float, or else why it is not one. An array or tensor of one element will do."""
    try:
        scalar = value.item() if hasattr(value, "item") else value
        if not isinstance(scalar, str | bytes):
            return float(scalar)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    return f"the function returned {reprlib.repr(value)}, which is not a number."
