"""From the ledger to an adviser, so that the same journal always leads to the same runs."""

import base64
import json
import time
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from sondage.errors import InputError
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.names import listing
from sondage.study.events import Inputs, Remembered
from sondage.study.ledger import TRIED, Ledger
from sondage.study.plan import Plan

# With several workers, refits wait until they take no more than this share of the time,
REFIT_SHARE = 0.1
# or until the results that the models have not seen come to this share of those that they have.
UNSEEN_SHARE = 0.2


class Advice:
    """The adviser for one revision of the ledger. Making one is quick; its fits come when first needed."""

    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        if plan.absent_rules:
            raise InputError(
                f"The study has a rule that is a Python function ({listing(plan.absent_rules)}), and a journal holds "
                "no code. Give it again, as in Study.open(path, rules=[...])."
            )
        history = History(
            [Observation(run.id, run.inputs, run.outputs, bool(run.reason)) for run in ledger.having("done")],
            [run.inputs for run in ledger.having("failed")],
            [run.inputs for run in ledger.having("lost", "blank")],
        )
        self.plan, self.revision = plan, ledger.revision
        self.seen = {run.id for run in ledger.having(*TRIED)}
        memory = _unpacked(ledger.memory)
        self.adviser = Adviser(plan.region, plan.goal, history, plan.seed, ModelOptions(**plan.model), memory)
        self.was_viewed = False
        self._made_at = time.monotonic()
        self._fit_seconds: float | None = None

    def serves_asking(self, plan: Plan, ledger: Ledger, may_lag: bool) -> bool:
        if plan is not self.plan:
            return False
        if ledger.revision == self.revision:
            # A look at the models fits what choosing might not have, and that must not reach the journal.
            return not self.was_viewed or ledger.asked_at == ledger.revision
        if not may_lag or self._fit_seconds is None:
            return False
        tried = {run.id for run in ledger.having(*TRIED)}
        is_recent = REFIT_SHARE * (time.monotonic() - self._made_at) < self._fit_seconds
        return is_recent and self.seen <= tried and len(tried - self.seen) <= UNSEEN_SHARE * len(self.seen)

    def unseen(self, ledger: Ledger) -> list[Inputs]:
        """The runs that are under way, or ended after this advice was made."""
        return [run.inputs for run in ledger.having("pending", *TRIED) if run.id not in self.seen]

    def propose(self, count: int, pending: Sequence[Inputs]) -> list[Inputs]:
        chosen = self.adviser.propose(count, pending)
        if self._fit_seconds is None:
            self._fit_seconds = time.monotonic() - self._made_at
        return chosen

    def memory(self) -> Remembered | None:
        if not self.adviser.memory:
            return None
        packed = base64.b64encode(zlib.compress(json.dumps(self.adviser.memory).encode()))
        return Remembered(release=_release(), packed=packed.decode())


@cache
def _release() -> str:
    return version("sondage")


def _unpacked(memory: Remembered | None) -> dict[str, Any]:
    if memory is None or memory.release != _release():
        return {}
    try:
        return dict(json.loads(zlib.decompress(base64.b64decode(memory.packed))))
    except (ValueError, zlib.error):
        return {}  # It only saves time.
