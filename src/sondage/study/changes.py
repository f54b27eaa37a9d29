"""Edits after which old runs may not be comparable with new ones, and the user's word on them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from sondage.errors import InputError
from sondage.names import listing
from sondage.study.events import Amended, Basis, Event, Marked
from sondage.study.fidelities import fidelity_named, strays, strays_in_words
from sondage.study.ledger import COUNTED, Ledger


class Changes:
    """What differs between `now` and the basis on which the runs so far were made."""

    def __init__(self, ledger: Ledger, now: Basis) -> None:
        self._ledger, old = ledger, ledger.basis
        self._today = list(ledger.setup.fidelities) if ledger.setup else []
        # What is left out for a while is remembered, so that it cannot come back changed without a question.
        self._basis = Basis(
            units=old.units | now.units,
            simulator=now.simulator or old.simulator,
            fidelities=old.fidelities | now.fidelities,
        )
        counted = ledger.having(*COUNTED)
        self.words = [
            f"the unit of {name} went from {old.units[name]} to {unit}"
            for name, unit in now.units.items()
            if old.units.get(name, unit) != unit and counted
        ]
        used = dict.fromkeys(run.fidelity for run in counted)
        affected = dict(used) if self.words else {}
        parts = defaultdict(list)
        # Where every run has failed, a change is the repair, and the driver makes them again.
        for fidelity in dict.fromkeys(run.fidelity for run in ledger.having("done", "pending")):
            for words in _differences(
                *(b.fidelities.get(fidelity, {}) if fidelity else b.simulator for b in (old, now))
            ):
                parts[words].append(fidelity)
                affected[fidelity] = None
        self.words += [f"{words} at {listing(at)}" if any(at) else words for words, at in parts.items()]
        unplaced = strays(ledger, self._today)
        self.words += [strays_in_words(unplaced)] if unplaced else []
        self._gone = list(dict.fromkeys(run.fidelity for run in unplaced))
        self._affected = list(affected | dict.fromkeys(self._gone))
        self._affects_all = used.keys() <= set(self._affected)

    def question(self, folder: str) -> str:
        keep = "keep    if their numbers still hold as they stand"
        if self._gone and self._today:
            keep = f"keep --fidelity NAME    to count them at one of {listing(self._today)}"
        drop = "them aside and start afresh" if self._affects_all else f"aside only those at {listing(self._affected)}"
        return (
            f"Since the earlier runs, {listing(self.words)}. Old and new runs may not be comparable. "
            f"Undo that, or say:\n  sondage old-runs {folder} {keep}\n"
            f"  sondage old-runs {folder} drop    to set {drop}"
        )

    def rebased(self) -> list[Event]:
        return [] if self._basis == replace(self._ledger.basis, drop=False) else [self._basis]

    def keeping(self, fidelity: str | None) -> list[Event]:
        """`fidelity` takes the runs whose own is gone."""
        if len(self._gone) > 1:
            raise InputError(
                f"The runs at {listing(self._gone)} would be mixed. Undo the edit, and rename or remove one at a time."
            )
        if fidelity is not None and not self._gone:
            raise InputError("Every run has one of the study's fidelities already. Leave the fidelity out.")
        if fidelity is None and self._gone and self._today:
            raise InputError(
                f"Say at which fidelity the earlier runs count, with --fidelity or fidelity=: {listing(self._today)}."
            )
        new = None if fidelity is None else fidelity_named(fidelity, self._today)
        runs = [run for run in self._ledger.runs.values() if run.fidelity in self._gone and run.status != "dropped"]
        return [*(Amended(id=run.id, inputs=run.inputs, fidelity=new) for run in runs), *self.rebased()]

    def dropping(self) -> list[Event]:
        if not self.words:
            raise InputError(
                "No command, file, unit or fidelity has changed, so no run was dropped. Withdraw runs by id."
            )
        if self._affects_all:
            return [replace(self._basis, drop=True)]
        runs = [run for run in self._ledger.runs.values() if run.fidelity in self._affected and run.status != "dropped"]
        # The basis goes last, so that a write that is cut short leaves the question open.
        return [*(Marked(id=run.id, status="dropped", reason=run.reason) for run in runs), *self.rebased()]


def _differences(old: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        f"the {part} {'was added' if part not in old else 'changed' if part in now else 'went'}"
        for part in {**old, **now}
        if old and now and old.get(part) != now.get(part)
    ]
