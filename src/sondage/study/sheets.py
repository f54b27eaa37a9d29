"""Run sheets: the runs to make by hand, as a table that is filled in and given back."""

from collections.abc import Sequence

import pandas as pd

from sondage.errors import InputError
from sondage.names import find
from sondage.study.core import Core
from sondage.study.events import Event
from sondage.study.ledger import Ledger, Run
from sondage.study.plan import ID, fidelity_columns
from sondage.study.rows import Table, Tally, refuse_repeats, updates
from sondage.tables import as_frame
from sondage.tables.reading import Source


def blank_sheet(core: Core, runs: Sequence[Run]) -> pd.DataFrame:
    with core.journal.reading() as ledger:
        inputs, outputs = core.input_names(ledger), core.output_names(ledger)
        further = fidelity_columns(core.fidelities(ledger))
        rows = [{ID: run.id, **ledger.run(run.id).settings} for run in runs]
    columns = [ID, *further[:1], *inputs, *outputs, *further[1:]]
    return pd.DataFrame(rows, columns=columns)


def tell(core: Core, source: Source, correct: bool) -> Tally:
    table = _table(core, source)
    core.refuse_mixing()
    core.journal.update(lambda ledger: _events(table, ledger, correct))
    return table.tally


def holds_nothing_new(core: Core, source: Source) -> bool:
    """Whether a file is a run sheet that can be replaced with no result lost."""
    try:
        table = _table(core, source)
        with core.journal.reading() as ledger:
            return not _events(table, ledger, correct=False) and not table.tally.ignored_columns
    except InputError:
        return False


def _table(core: Core, source: Source) -> Table:
    frame = as_frame(source)
    if not find(ID, frame.columns):
        raise InputError(
            f"The table has no column {ID!r}, so it is no run sheet. For runs that sondage did not ask for, use add."
        )
    table = Table(frame, core, ID, whole=False)
    refuse_repeats(table.rows, ID)
    return table


def _events(table: Table, ledger: Ledger, correct: bool) -> list[Event]:
    ids = [int(row.key) if row.key and row.key.isdecimal() else row.key for row in table.rows]
    return [
        e for row, run_id in zip(table.rows, ids, strict=True) for e in updates(table, row, ledger, run_id, correct)
    ]
