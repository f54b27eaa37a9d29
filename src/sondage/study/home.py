"""A study's folder: its journal, kept in step with `study.toml` or with the Python that defines it."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sondage.errors import InputError
from sondage.files import make_folder, write_for_user
from sondage.names import listing
from sondage.space.columns import split
from sondage.study import journal_file, study_file
from sondage.study.changes import Changes
from sondage.study.events import Basis, Event, Setup
from sondage.study.journal_file import FileJournal
from sondage.study.ledger import COUNTED, Ledger
from sondage.study.plan import Plan, keeping_maps, stored_maps
from sondage.study.study_file import StudyFile

if TYPE_CHECKING:
    from sondage.simulators.fidelities import Programs


class Home:
    def __init__(self, folder: Path, file: StudyFile | None) -> None:
        self.folder, self.file, self.private = folder, file, folder / journal_file.PRIVATE
        self.journal = FileJournal(folder)

    @classmethod
    def create(cls, path: str | os.PathLike[str], plan: Plan, keeps_predicates: bool) -> Home:
        """For a study that Python defines. With `keeps_predicates`, a plan that lacks earlier ones is refused."""
        folder, setup = _folder_at(path), plan.setup()
        if (folder / study_file.NAME).exists():
            raise InputError(f"{folder} is defined by its {study_file.NAME}. Use Study.open, or another path.")
        make_folder(folder)
        home = cls(folder, None)
        with home.journal.reading() as ledger:
            if keeps_predicates and ledger.setup and ledger.setup.predicates:
                raise InputError(
                    f"The study in {folder} has a rule that is a Python function ({listing(ledger.setup.predicates)})."
                    " Give it again in rules=[...], or give rules=[] to go on without it."
                )
        home._follow(plan, setup.source)
        return home

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Home:
        folder = _folder_at(path)
        file = study_file.read(folder) if (folder / study_file.NAME).exists() else None
        is_new = not (folder / journal_file.NAME).exists()
        if is_new and file is None:
            raise InputError(f"There is no study in {folder}. Check the path, or start one with: sondage init {path}")
        plan = file.plan() if file and is_new else None  # A file that is refused leaves nothing behind.
        home = cls(folder, file)
        with home.journal.reading() as ledger:
            setup = ledger.setup
        if file and (setup is None or setup.source != file.digest):
            home._follow(plan or file.plan(), file.digest)
        elif setup is None:
            raise InputError(f"The journal in {folder} defines no study. Make it again with Study(..., path=...).")
        return home

    def _follow(self, plan: Plan, source: str) -> None:
        planned = plan.setup(source)

        def events(ledger: Ledger) -> list[Event]:
            old = ledger.setup
            setup = keeping_maps(planned, old) if old else planned
            if old == setup and [*old.inputs, *old.fidelities] == [*setup.inputs, *setup.fidelities]:
                return []
            _refuse_another_map(setup, ledger)
            _refuse_losing_runs(plan, ledger)
            return [setup]

        self.journal.update(events)

    @cached_property
    def simulators(self) -> Programs:
        return self.file.simulators() if self.file else {}

    def _basis(self) -> Basis:
        digests = {fidelity: simulator.fingerprint() for fidelity, simulator in self.simulators.items()}
        return Basis(
            units=self.file.units if self.file else {},
            simulator=digests.get(None, {}),
            fidelities={fidelity: parts for fidelity, parts in digests.items() if fidelity},
        )

    def question(self) -> str | None:
        """What has changed since the runs so far were made, and awaits the user's word."""
        basis = self._basis()
        with self.journal.reading() as ledger:
            changes = Changes(ledger, basis)
        return changes.question(shown(self.folder)) if changes.words else None

    def refuse_mixing(self) -> None:
        basis = self._basis()

        def events(ledger: Ledger) -> list[Event]:
            if (changes := Changes(ledger, basis)).words:
                raise InputError(changes.question(shown(self.folder)))
            return changes.rebased()

        with self.journal.reading() as ledger:
            is_new = events(ledger)
        if is_new:
            self.journal.update(events)

    def settle(self, drop: bool, fidelity: str | None) -> None:
        basis = self._basis()

        def events(ledger: Ledger) -> list[Event]:
            changes = Changes(ledger, basis)
            return changes.dropping() if drop else changes.keeping(fidelity)

        self.journal.update(events)


def _folder_at(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path is {path!r}. Give the name of the study's folder.")
    folder = Path(path).expanduser().absolute()
    return folder.parent if folder.name in (study_file.NAME, journal_file.NAME) and folder.is_file() else folder


def initialise(path: str | os.PathLike[str]) -> Path:
    folder = _folder_at(path)
    if any((folder / name).exists() for name in (study_file.NAME, journal_file.NAME)):
        raise InputError(f"{path} holds a study already. Edit that one, or choose another folder.")
    make_folder(folder)
    write_for_user(folder / study_file.NAME, Path(__file__).with_name("starter.toml").read_bytes())
    return folder / study_file.NAME


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _refuse_another_map(setup: Setup, ledger: Ledger) -> None:
    """Runs are kept as coordinates, which mean nothing under another map."""
    if ledger.setup is None or len(ledger.having("dropped")) == len(ledger.runs):
        return
    maps = stored_maps(setup)
    if changed := [name for name, kept in stored_maps(ledger.setup).items() if maps.get(name, kept) != kept]:
        raise InputError(
            f"The map of {changed[0]!r} comes from other examples or settings than the one that the study's runs were "
            "made with. Undo the change; or export the runs, and add them to a study in a new folder."
        )


def _refuse_losing_runs(plan: Plan, ledger: Ledger) -> None:
    runs, space = ledger.having(*COUNTED, "lost"), plan.space
    if not runs or ledger.setup is None:
        return
    remedy = "Undo the edit; or export the runs, adapt that table, and add it to a study in a new folder."
    old = list(ledger.setup.inputs)
    problems = [f"they have no value for {name!r}" for name in space.names if name not in old]
    problems += [f"they depend on {name!r}, which is gone" for name in old if name not in space.names]
    if problems:
        raise InputError(f"The edit cannot keep the study's runs: {' and '.join(problems)}. {remedy}")
    try:
        space.encode(replace(split([run.inputs for run in runs]), index=[run.id for run in runs], noun="run"))
    except InputError as error:
        raise InputError(f"The edit cannot keep the study's runs. {error} {remedy}") from None
