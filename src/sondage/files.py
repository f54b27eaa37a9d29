"""Writing a file so that it is whole or as it was, even after a power cut."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from sondage.errors import InputError


def sync_folder(folder: Path) -> None:
    """Make the names of new files in a folder last."""
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():
        # A pipe or a device must be written to, not replaced.
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_for_user(path: str | os.PathLike[str], content: bytes) -> None:
    """`replace_file` at a path that the user chose, so that a failure is theirs to mend."""
    try:
        replace_file(Path(path).expanduser(), content)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and has room, "
            "and close the file in any other program."
        ) from None


def make_folder(folder: Path, remedy: str = "Choose another path.") -> None:
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. {remedy}") from None
