"""A program as the simulator: checking its case, and laying it out in a run's folder."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from sondage import limits
from sondage.errors import InputError
from sondage.names import listing, unknown
from sondage.simulators import dakota, supervisor
from sondage.simulators.fields import as_text, fields_in, file_name, one_by_one, value_names
from sondage.simulators.folder import RUNS, RunFolder
from sondage.simulators.outcome import Outcome
from sondage.simulators.reading import STDERR, STDOUT, Rules, read_outputs
from sondage.simulators.settings import SimulatorSettings
from sondage.simulators.templates import FIDELITY, fill, placeholders

_SCRIPT_SUFFIXES = {".bat", ".jl", ".m", ".pl", ".ps1", ".py", ".r", ".sh", ".tcl"}
_SETTLED_SECONDS = 10
_SHELL_WORDS = {"<", ">", ">>", "2>", "2>&1", "|", "&&", "||"}


class CommandSimulator:
    """The program that `settings` describes. Its paths are relative to the study's `folder`.

    At a `fidelity`, its name and its `values` fill placeholders too, and the inputs in `ignores` need none.
    """

    def __init__(
        self,
        settings: SimulatorSettings,
        folder: str | Path,
        fidelity: str | None = None,
        values: Mapping[str, object] | None = None,
        ignores: Collection[str] = (),
    ) -> None:
        self.settings, self.values, self.ignores = settings, dict(values or {}), ignores
        self.fixed = self.values | ({FIDELITY: fidelity} if fidelity else {})
        self.folder = Path(folder).absolute()

    def check(self, inputs: Collection[str], fields: Mapping[str, int] | None = None, *, programs: bool = True) -> None:
        """Raise an InputError for whatever would spoil every run.

        `inputs` names all that `Runner.start` will be given, and `fields` counts the values of those that are arrays.
        Pass `programs=False` where the runs go to other machines, whose programs this one need not have.
        """
        self._check_files()
        self._check_placeholders(inputs, fields or {})
        if shell_words := _SHELL_WORDS.intersection(self._words()):
            raise InputError(
                f"The command has {min(shell_words)!r}, but no shell is used. Standard output is kept in "
                f"{STDOUT}; give several commands as a list of lists, or put them in a script."
            )
        if programs and not self.settings.queue:
            self._check_programs()

    def fingerprint(self) -> dict[str, str]:
        """A digest of each thing that determines results, under a name fit for a message.

        The names are "command", "template deck.inp", "file mesh/part.msh" and "value of cells". Time-outs,
        output patterns and the queue are left out, and so is the place of the study's folder.
        """
        self._check_files()
        command = json.dumps([self.settings.command, self.settings.protocol])
        parts = {"command": hashlib.sha256(command.encode()).hexdigest()}
        parts |= {f"template {name}": _digest(self.folder / name) for name in self.settings.templates}
        for place, source in self._copies().items():
            if source.is_file():
                parts[f"file {place.as_posix()}"] = _digest(source)
        for word in self._words():
            is_script = Path(word).suffix.lower() in _SCRIPT_SUFFIXES
            if is_script and _is_outside(word) and os.path.isfile(self.folder / word):
                parts[f"file {word}"] = _digest(self.folder / word)
        is_named = self.fixed and any(FIDELITY in placeholders(text, ()) for text in self._texts().values())
        return parts | {f"value of {name}": str(x) for name, x in (self.fixed if is_named else self.values).items()}

    def reread(self, run_id: int) -> Outcome | None:
        """A finished run's outcome, read from its kept files by today's `outputs` and `converged`.

        None where there is nothing to read again: the folder is gone, or the commands did not end well.
        """
        folder = RunFolder.of(self.folder, run_id)
        before = folder.result()
        if before is None or not folder.has("completed"):
            return None
        return replace(read_outputs(folder.path, self._rules()), seconds=before.seconds)

    def prepare(self, run_id: int, inputs: Mapping[str, object]) -> tuple[RunFolder, str]:
        """Lay out a fresh attempt, and return its folder and token."""
        folder = RunFolder.of(self.folder, run_id)
        filling, texts = one_by_one(inputs) | self.fixed, {name: as_text(x) for name, x in fields_in(inputs).items()}
        steps = self._steps(filling | {name: file_name(name) for name in texts})
        attempt = folder.begin(inputs, steps=steps, rules=self._rules())
        for place, source in self._copies().items():
            (folder.path / place).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                (folder.path / place).mkdir(exist_ok=True)
            else:
                shutil.copy2(source, folder.path / place)
        for name, text in texts.items():
            (folder.path / file_name(name)).write_text(text + "\n", encoding="ascii")
        for name in self.settings.templates:
            target = folder.path / _place(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(fill(self._template(name), filling | texts).encode(errors="surrogateescape"))
            shutil.copymode(self.folder / name, target)
        if self.settings.protocol:
            text = dakota.parameters(
                run_id, one_by_one(inputs) | self.values, dakota.responses(self._rules()["outputs"])
            )
            (folder.path / dakota.PARAMETERS).write_text(text, encoding="utf-8")
        return folder, attempt

    def task(self, run_id: int, inputs: Mapping[str, object]) -> Callable[[], Outcome]:
        """Begin an attempt, and return the call that carries it out on any machine that sees its folder."""
        return partial(supervisor.run_to_end, *self.prepare(run_id, inputs))

    def _rules(self) -> Rules:
        rules = self.settings.model_dump(include={"outputs", "converged", "timeout", "retry_on"})
        return rules | {"max_bytes": limits.MAX_SIMULATOR_OUTPUT_BYTES}

    def _words(self) -> list[str]:
        return [word for step in self.settings.command for word in step]

    def _template(self, name: str) -> str:
        # Surrogates carry every byte through unchanged, whatever the deck's encoding.
        return (self.folder / name).read_bytes().decode(errors="surrogateescape")

    def _steps(self, inputs: Mapping[str, object]) -> list[list[str]]:
        def resolve(word: str) -> str:
            is_beside_study = ".." in Path(word).parts and os.path.exists(self.folder / word)
            return str(self.folder / word) if is_beside_study else fill(word, inputs)

        steps = [[resolve(word) for word in step] for step in self.settings.command]
        if self.settings.protocol and dakota.PARAMETERS not in self._words():
            steps[-1] += [dakota.PARAMETERS, dakota.RESULTS]
        return steps

    def _written_by_run(self) -> set[Path]:
        """Files that are never copied in, since one left from a trial by hand would pass for a result."""
        sources = [*self.settings.outputs.values(), self.settings.converged]
        names = [STDOUT, STDERR, *(source.file for source in sources if source and source.file)]
        return set(map(Path, names + ([dakota.PARAMETERS, dakota.RESULTS] if self.settings.protocol else [])))

    def _copies(self) -> dict[Path, Path]:
        """The source of each file and folder that is copied as it is, by its place in a run's folder."""
        named = [w for w in self._words() if not _is_outside(w) and os.path.isfile(self.folder / w)]
        left_out = self._written_by_run() | set(map(_place, self.settings.templates))
        return {
            place: source
            for name in [*self.settings.files, *named]
            for place, source in _tree(self.folder / name, _place(name))
            if place not in left_out
        }

    def _check_files(self) -> None:
        for name in self.settings.templates:
            if not (self.folder / name).is_file():
                raise InputError(f"The template {name!r} is not a file in {self.folder}. Correct its path.")
            if _place(name) in self._written_by_run():
                raise InputError(f"{name!r} is a template, so results cannot be read from it. Rename one.")
        for name in self.settings.files:
            source = (self.folder / name).resolve()
            if not source.exists():
                raise InputError(f"{name!r}, listed in files, is not in {self.folder}. Correct its path.")
            if (self.folder / RUNS).resolve().is_relative_to(source):
                raise InputError(f"{name!r}, listed in files, holds the runs. List the case's own files.")

    def _texts(self) -> dict[str, str]:
        texts = {name: self._template(name) for name in self.settings.templates}
        return texts | {"the command": "\n".join(self._words())}

    def _check_placeholders(self, inputs: Collection[str], fields: Mapping[str, int]) -> None:
        if shared := [name for name in self.values if name in inputs or name == FIDELITY]:
            raise InputError(f"values has {shared[0]!r}, which sondage sets in each run. Give the value another name.")
        if misspelt := [name for name in self.ignores if name not in inputs]:
            raise InputError(f"In ignores: {unknown(misspelt[0], inputs, 'input')}")
        known, unused = [*inputs, *self.fixed], {*inputs, *self.values}.difference(self.ignores)
        owners = {part: name for name, count in fields.items() for part in value_names(name, count)}
        for where, text in self._texts().items():
            found = {owners.get(name, name) for name in placeholders(text, {*known, *owners})}
            found |= {name for name in fields if file_name(name) in text}
            if strangers := found.difference(known):
                what = "input or value" if self.fixed else "input"
                raise InputError(f"In {where}: {unknown(min(strangers), known, what)}")
            unused -= found
        if unused and not self.settings.protocol:
            wanted = listing("{{" + name + "}}" for name in known if name in unused)
            on_purpose = " If this fidelity has no use for an input, list it in ignores." if self.fixed else ""
            raise InputError(
                f"No template or command word has {wanted}, so the simulator would ignore it. "
                f"Write it where the value belongs, and list that file in templates.{on_purpose}"
            )

    def _check_programs(self) -> None:
        provided = self._copies() | {_place(name): self.folder / name for name in self.settings.templates}
        for number, (program, *_) in enumerate(self.settings.command):
            if Path(program) in provided:
                if not shutil.which(provided[Path(program)]):
                    raise InputError(f"{program!r} is not executable. Make it so, or put its interpreter first.")
            elif "{{" in program or (number and os.path.dirname(program) and not _is_outside(program)):
                continue  # Known only in the run: chosen by an input, or built by an earlier command.
            elif not shutil.which(self.folder / program if os.path.dirname(program) else program):
                raise InputError(f"The program {program!r} was not found. Install it, or give its full path.")


def _is_outside(name: str) -> bool:
    return bool(Path(name).anchor) or ".." in Path(name).parts


def _place(name: str) -> Path:
    """Where a case file goes in a run's folder: one from outside the study keeps only its last name."""
    return Path(Path(name).name if _is_outside(name) else name)


def _tree(source: Path, place: Path) -> Iterator[tuple[Path, Path]]:
    yield place, source
    for inner in sorted(source.iterdir()) if source.is_dir() else ():
        if inner.name not in ("__pycache__", ".git") and inner.exists():
            yield from _tree(inner, place / inner.name)


def _digest(path: Path) -> str:
    """A study asks at every step, and a mesh can take seconds to read."""
    state = path.stat()
    # The clock of a file system is coarse, so a file that has just changed may change again unseen.
    if time.time() - max(state.st_mtime, state.st_ctime) < _SETTLED_SECONDS:
        return _read_digest.__wrapped__(path)
    return _read_digest(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@cache
def _read_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
