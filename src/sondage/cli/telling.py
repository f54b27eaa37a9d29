"""`sondage tell` for one run. It loads neither pandas nor SciPy, so that it is quick."""

from collections.abc import Sequence
from typing import Any

from sondage.cli.printing import note, print_json
from sondage.errors import InputError
from sondage.names import find, listing
from sondage.simulators.templates import FIDELITY
from sondage.study.ledger import Run
from sondage.study.plan import SECONDS, fidelity_columns
from sondage.study.progress import in_words
from sondage.study.study import Study
from sondage.tables.cells import to_number
from sondage.tables.decimals import check_mark


def as_json(run: Run) -> dict[str, Any]:
    fields = {name: getattr(run, name) for name in ("id", "status", "inputs", "outputs", "reason")}
    return fields | {FIDELITY: run.fidelity, SECONDS: run.seconds} if run.fidelity else fields


def _value(name: str, text: str, decimal: str | None) -> float | str:
    if not text.strip():
        raise InputError(f"{name} has no value. Write it as {name}=1.5, with no spaces; or leave it out.")
    if (number := to_number(text, decimal or ".")) is not None and "," in text and decimal is None:
        raise InputError(f"The comma in {name}={text} could be read two ways. Use a point, or give --decimal ,")
    return text if number is None else number


def tell_run(study: Study, run_id: int, words: Sequence[str], correct: bool, decimal: str | None, json: bool) -> None:
    check_mark(decimal)
    with study.core.journal.reading() as ledger:
        asked = dict(ledger.run(run_id).inputs)
        known, further = study.core.output_names(ledger), fidelity_columns(study.core.fidelities(ledger))
    details: dict[str, Any] = {}
    settings: dict[str, float | str] = {}
    results: dict[str, float | str] = {}
    for word in words:
        typed, equals, text = word.partition("=")
        if not equals or not typed:
            raise InputError(f"{word!r} is not NAME=VALUE. Write it as {known[0]}=1.5, with no spaces.")
        name = find(typed, dict.fromkeys([*known, *asked, *further, FIDELITY])) or typed
        if name in settings | results | details:
            raise InputError(f"{name} is given twice. Give it once.")
        is_detail = name in (*further, FIDELITY) and name not in (*known, *asked)
        is_label = isinstance(asked.get(name), str) or (is_detail and name == FIDELITY)
        (details if is_detail else settings if name in asked else results)[name] = (
            text if is_label else _value(name, text, decimal)
        )
    # A correction may be of a setting alone.
    told = results or (study[run_id].outputs if settings or details else {})
    run = study.tell(run_id, told, inputs=settings, correct=correct, **details)
    if new := [name for name in run.outputs if name not in known]:
        note(f"Kept as a further output: {listing(new)}.")
    if json:
        print_json(as_json(run))
    else:
        print(in_words(run) + "".join(f"; set {name} = {run.inputs.get(name, settings[name])}" for name in settings))
