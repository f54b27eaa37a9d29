"""The journal as a file of JSON lines, shared between processes and machines."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import MISSING, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from sondage import limits
from sondage.errors import InputError, SondageError
from sondage.files import replace_file, sync_folder
from sondage.study.events import Event
from sondage.study.journal import Journal

NAME = "journal.jsonl"
PRIVATE = ".sondage"
FORMAT, VERSION = "sondage journal", 1
LOCK_POLL_SECONDS = 0.01
# `status` takes the driver's lock for a moment, to see whether it is free.
DRIVER_PATIENCE_SECONDS = 0.5

_EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="event")], config=ConfigDict(strict=True, allow_inf_nan=False)
)


class FileJournal(Journal):
    """Opening one creates it if it is not there."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.path = folder, folder / NAME
        self._lines = 0
        self._writable = os.access(folder, os.W_OK)
        self._locks: dict[int, FileLock] = {}
        with self._locked():
            if not self.path.exists():
                replace_file(self.path, json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")
                sync_folder(folder.parent)

    def _lock_named(self, name: str) -> FileLock:
        return FileLock(self.folder / PRIVATE / f"{name}.lock")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SondageError(
                f"Cannot use {self.path}: {error.strerror or error}. This step was not recorded; all before it was. "
                "Make room, or restore access to the folder, and repeat the command."
            ) from error

    @contextmanager
    def _holding(self, lock: FileLock, timeout: float = -1) -> Iterator[None]:
        with self._explaining():
            # Not with its parents: the study may have been moved away.
            (self.folder / PRIVATE).mkdir(exist_ok=True)
            try:
                lock.acquire(timeout, poll_interval=LOCK_POLL_SECONDS)
            except Timeout:
                raise DriverBusy(f"Another driver is running {self.folder}. Wait for it to end, or stop it.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if os.getpid() not in self._locks:  # A forked process cannot use its parent's lock.
            self._locks[os.getpid()] = self._lock_named("journal")
        with self._holding(self._locks[os.getpid()]) if self._writable else nullcontext(), self._explaining():
            yield

    def asking(self) -> AbstractContextManager[None]:
        return self._holding(self._lock_named("ask"))

    @contextmanager
    def driving(self) -> Iterator[None]:
        with self._holding(self._lock_named("driver"), DRIVER_PATIENCE_SECONDS):
            yield

    def has_driver(self) -> bool:
        try:
            with self._holding(self._lock_named("driver"), 0) if self._writable else nullcontext():
                return False
        except DriverBusy:
            return True

    def _is_behind(self) -> bool:
        # Only opening the file makes a network file system ask for its size again.
        with self._explaining(), open(self.path, "rb", buffering=0) as file:
            return not 0 < self._position == os.fstat(file.fileno()).st_size

    def _replay(self) -> None:
        with self.path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limits.MAX_JOURNAL_BYTES:
                raise InputError(f"{self.path} is over the limit of {limits.MAX_JOURNAL_BYTES >> 30} GiB.")
            if size < self._position:
                raise SondageError(f"{self.path} was cut short or replaced while the study was open. Open it again.")
            file.seek(self._position)
            if not self._position:
                self._check_header(file.readline(1000))
                self._position, self._lines = file.tell(), 1
            for line in file:
                if not line.endswith(b"\n"):
                    self._repair(line)
                    break
                self._apply(line)

    def _check_header(self, line: bytes) -> None:
        try:
            header = json.loads(line)
            version = {FORMAT: int(header["version"])}[header["format"]]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self.path}, line 1, does not begin a sondage journal. Restore the file.") from None
        if version > VERSION:
            raise InputError(
                f"{self.path}, line 1: the journal has format {version}, and this sondage reads up to {VERSION}. "
                "Upgrade sondage."
            )

    def _apply(self, line: bytes) -> None:
        try:
            if not line.isspace():
                self._ledger.apply(_EVENT.validate_json(line))
        except ValueError as error:
            cause = "It is no event that sondage writes." if isinstance(error, ValidationError) else error
            raise InputError(
                f"{self.path}, line {self._lines + 1}, is damaged. {cause} The file was left as it is. "
                "Restore it from a backup, or mend or delete that line."
            ) from None
        self._position, self._lines = self._position + len(line), self._lines + 1

    def _repair(self, tail: bytes) -> None:
        """A writer died before it acknowledged this line; or an editor took the line end off a whole one."""
        try:
            json.loads(tail)
        except ValueError:
            if self._writable:
                os.truncate(self.path, self._position)
            return
        self._apply(tail)
        if self._writable:
            self._write(b"\n")
            self._position += 1

    def _append(self, events: Sequence[Event]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        lines = [_line(event, now) for event in events]
        for line in lines:
            _EVENT.validate_json(line)  # A line that cannot be read back would close the study.
        self._write(b"".join(lines))

    def _write(self, content: bytes) -> None:
        # O_APPEND is not atomic on a network file system; the lock and the position take its place.
        try:
            with self.path.open("r+b") as file:
                file.seek(self._position)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                os.truncate(self.path, self._position)
            raise


class DriverBusy(SondageError):
    """Another process holds the driver's lock."""


def _line(event: Event, time: str) -> bytes:
    values = {
        item.name: getattr(event, item.name)
        for item in fields(event)
        if item.name == "event" or item.default is MISSING or getattr(event, item.name) != item.default
    }
    return json.dumps(values | {"time": time}, ensure_ascii=False, allow_nan=False).encode(errors="replace") + b"\n"
