"""From the ledger to an adviser, so that the same journal always leads to the same runs."""

import base64
import json
import time
import zlib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from typing import Any

from sondage.errors import InputError
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.names import listing
from sondage.study.events import Inputs, Remembered
from sondage.study.fidelities import Prices, strays, strays_in_words
from sondage.study.grid import goal_on_means
from sondage.study.ledger import TRIED, Ledger
from sondage.study.levels import Level, Levels
from sondage.study.plan import Plan
from sondage.surrogate.model import Surrogate

# With several workers, refits wait until they take no more than this share of the time,
REFIT_SHARE = 0.1
# or until the results that the models have not seen come to this share of those that they have.
UNSEEN_SHARE = 0.2
# The adviser adds costs as floats, where 0.1 + 0.2 > 0.3. What it proposes is checked again, exactly.
ROUNDING_ALLOWANCE = 1e-12


class Advice:
    """The adviser for one revision of the ledger. Making one is quick; its fits come when first needed."""

    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        if plan.absent_rules:
            raise InputError(
                f"The study has a rule that is a Python function ({listing(plan.absent_rules)}), and a journal holds "
                "no code. Give it again, as in Study.open(path, rules=[...])."
            )
        if unplaced := strays(ledger, plan.fidelities):
            raise InputError(f"Since the earlier runs, {strays_in_words(unplaced)}. Settle that with old-runs.")
        self.levels = levels = Levels(plan, Prices(plan.fidelities, ledger))
        self._known = {key: run for key, run in levels.observed(ledger).items() if run.status != "pending"}
        tried = [(run, levels.point(run.inputs, level)) for (_, level), run in self._known.items()]
        history = History(
            [Observation(run.id, point, run.outputs, bool(run.reason)) for run, point in tried if run.status == "done"],
            [point for run, point in tried if run.status == "failed"],
            [point for run, point in tried if run.status in ("lost", "blank")],
        )
        self.plan, self.revision = plan, ledger.revision
        self.seen = {run.id for run in ledger.having(*TRIED)}
        goal = goal_on_means(plan.goal) if plan.grid else plan.goal
        costs = {name: float(levels.costs[level]) for name, level in levels.named.items()}
        memory = recalled(ledger.memory, list(costs))
        self.adviser = Adviser(plan.region, goal, history, plan.seed, ModelOptions(**plan.model), memory, costs)
        self.was_viewed = self.is_restored = False
        self._made_at = time.monotonic()
        self._fit_seconds: float | None = None

    @property
    def footing(self) -> list[str]:
        """What a fit depends on besides the journal."""
        return [_release(), *self.levels.named]

    def restore(self, models: Mapping[str, Surrogate]) -> None:
        """Take models that were fitted earlier. They bring no memory for the next fit, so they only serve a look."""
        self.adviser._models.update(models)
        self.is_restored = bool(models)

    def serves_asking(self, plan: Plan, ledger: Ledger, may_lag: bool) -> bool:
        if plan is not self.plan or self.is_restored:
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
        observed = self.levels.observed(ledger)
        return [self.levels.point(run.inputs, key[1]) for key, run in observed.items() if key not in self._known]

    def propose(self, count: int, pending: Sequence[Inputs], unspent: Decimal) -> list[tuple[Inputs, Level]]:
        if self.levels.named:
            chosen = self.adviser.propose(count, pending, float(unspent) * (1 + ROUNDING_ALLOWANCE))
        else:
            count = int(min(Decimal(count), unspent / self.levels.costs[self.levels.top]))
            chosen = self.adviser.propose(count, pending) if count > 0 else []
        if self._fit_seconds is None:
            self._fit_seconds = time.monotonic() - self._made_at
        return list(map(self.levels.split, chosen))

    def trials(self, fidelities: Sequence[str | None], ledger: Ledger) -> list[tuple[Inputs, Level]]:
        """A new point at each of these fidelities, chosen with no model: to try the simulator, or to time it."""
        plan, found = self.plan, []
        for fidelity in fidelities:
            level = next(level for level in self.levels.costs if level.fidelity == fidelity)
            runs = [run for run in ledger.having("pending", *TRIED) if run.fidelity == fidelity]
            blind = Adviser(plan.region, self.adviser.goal, History(lost=[run.inputs for run in runs]), plan.seed)
            found += [(point, level) for point in blind.propose(1)]
        return found

    def memory(self) -> Remembered | None:
        if not self.adviser.memory:
            return None
        packed = base64.b64encode(zlib.compress(json.dumps(self.adviser.memory).encode()))
        return Remembered(release=_release(), packed=packed.decode(), levels=list(self.levels.named))


@cache
def _release() -> str:
    return version("sondage")


def recalled(memory: Remembered | None, levels: list[str]) -> dict[str, Any]:
    if memory is None or memory.release != _release() or memory.levels != levels:
        return {}
    try:
        return dict(json.loads(zlib.decompress(base64.b64decode(memory.packed))))
    except (ValueError, zlib.error):
        return {}  # It only saves time.
