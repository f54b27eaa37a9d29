"""What a fit has shown, and its models, kept in the study's folder so that looking again needs no fit."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sondage.errors import InputError
from sondage.files import replace_file
from sondage.study.ledger import TRIED, Ledger

if TYPE_CHECKING:
    from sondage.study.advice import Advice
    from sondage.study.core import Core
    from sondage.surrogate.model import Surrogate
    from sondage.surrogate.validation import Validation

FINDINGS, MODELS = "findings.json", "models.json"


@dataclass(frozen=True)
class Findings:
    """All that needs a fit, as plain values, so that it can be kept for the next `status`."""

    history: str  # a digest of all that the fit saw
    definition: str  # findings for other inputs or another goal are never shown
    runs: int
    answer: dict[str, Any]
    words: str
    checks: dict[str, dict[str, Any]]  # by output: q2, rmse, coverage, and those in words
    enough: str | None
    has_rule: bool


def figures(check: Validation) -> dict[str, Any]:
    return {"q2": check.q2, "rmse": check.rmse, "coverage": check.coverage}


def history_of(ledger: Ledger) -> str:
    # Not the revision, which a journal that was restored or begun again could reach with other runs.
    runs = [(run.status, run.settings, run.outputs) for run in ledger.having(*TRIED)]
    return hashlib.sha256(repr([ledger.setup, runs]).encode()).hexdigest()


def definition_of(ledger: Ledger) -> str:
    setup = ledger.setup
    last_dropped = max((run.id for run in ledger.having("dropped")), default=0)
    return json.dumps(
        setup and [setup.inputs, setup.goal, setup.rules, last_dropped, [*setup.fidelities], setup.samples]
    )


def kept_findings(core: Core) -> Findings | None:
    with suppress(OSError, ValueError, TypeError):
        if core.kept_in:
            return Findings(**json.loads((core.kept_in / FINDINGS).read_bytes()))
    return None


def kept_models(folder: Path, advice: Advice, ledger: Ledger) -> Mapping[str, Surrogate]:
    """By output, if they were fitted to these very runs."""
    from sondage.surrogate import storage
    from sondage.surrogate.model import Surrogate

    def build(document: dict[str, Any]) -> dict[str, Surrogate]:
        is_current = document["of"] == [history_of(ledger), *advice.footing]
        parts = document["models"] if is_current else []
        return {part["output"]: Surrogate(**storage.fields_of(part, advice.plan.region.space)) for part in parts}

    with suppress(InputError):  # They only save time.
        return storage.read(folder / MODELS, build)
    return {}


def findings(core: Core) -> Findings:
    """Fit the models, and keep them and what they show for later calls."""
    from sondage.surrogate import storage

    with core.journal.reading() as ledger:
        advice, history, definition = core.advice_to_view(ledger), history_of(ledger), definition_of(ledger)
    adviser = advice.adviser
    models = list(map(adviser.model, adviser.goal.outputs))
    checks = {model.output: figures(model.validate()) | {"words": str(model.validate())} for model in models}
    answer, runs = adviser.answer, len(adviser.history.done)
    summary = {name: value for name, value in answer.summary().items() if name != "stopped"}
    found = Findings(history, definition, runs, summary, str(answer), checks, adviser.enough(), adviser.goal.stops)
    if core.home and core.kept_in:
        with suppress(OSError, InputError):  # A full or read-only disk is no reason to withhold the answer.
            replace_file(core.kept_in / FINDINGS, json.dumps(asdict(found)).encode())
            if not advice.is_restored:
                parts = [storage.document_of(vars(model)) | {"inputs": None} for model in models]
                storage.write(core.kept_in / MODELS, {"of": [history, *advice.footing], "models": parts})
    return found
