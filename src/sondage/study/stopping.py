"""When a driver makes no more runs, and what it then says."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from sondage.errors import InputError
from sondage.names import listing, printable
from sondage.study.fidelities import Prices, amount
from sondage.study.ledger import EXHAUSTED, Ledger, Run
from sondage.study.levels import Levels
from sondage.study.plan import Plan

MOST_FIRST_FAILURES = 5
# A fidelity that is dear is given up sooner: once this many failures have taken this share of the budget.
FEWEST_FIRST_FAILURES, WASTED_SHARE = 2, Decimal("0.25")


def at(fidelity: str | None) -> str:
    return f" at the fidelity {fidelity!r}" if fidelity else ""


def refuse_too_small(budget: Decimal, plan: Plan, prices: Prices) -> None:
    levels = Levels(plan, prices)
    if not prices.are_timed and budget < levels.costs[levels.top]:
        raise InputError(
            f"The budget of {amount(budget)} is less than one result at the top level, {levels.top}, costs "
            f"({amount(levels.costs[levels.top])}), so there could be no answer. Give a larger budget."
        )


def affordable(waiting: Sequence[Run], prices: Prices, budget: Decimal) -> list[Run]:
    """Of the pending runs that have not begun, those that the budget covers. A retry or an edit can leave others."""
    unspent, covered = budget - prices.spent + prices.total(waiting), []
    if prices.are_timed:
        return list(waiting) if unspent > 0 else []
    for run in waiting:
        if prices.of(run) <= unspent:
            unspent -= prices.of(run)
            covered.append(run)
    return covered


def hopeless(ledger: Ledger, prices: Prices, budget: Decimal) -> list[str | None]:
    """The fidelities at which the simulator has never succeeded, and has been tried enough."""
    if None in prices.each:
        return [None] if ledger.first_failures.get(None, 0) >= MOST_FIRST_FAILURES else []
    # Earlier drivers' failures count too, or a driver that cron starts would spend a little more each time.
    failures = defaultdict(list)
    for run in ledger.driven("failed", "pending"):
        if run.status == "failed" or run.failed_before:
            failures[run.fidelity].append(run)
    return [
        fidelity
        for fidelity, runs in failures.items()
        if len(runs) >= (FEWEST_FIRST_FAILURES if prices.total(runs) >= WASTED_SHARE * budget else MOST_FIRST_FAILURES)
        and not ledger.at(fidelity, "done")
    ]


def never_given(plan: Plan, ledger: Ledger, fidelity: str | None) -> list[str]:
    """The goal's outputs that no run has; a cheaper fidelity need only give one of them.

    They are looked for every few runs, so that a user can press on.
    """
    if len(ledger.at(fidelity, "done")) % MOST_FIRST_FAILURES:
        return []
    runs = [run for run in ledger.runs.values() if run.fidelity == fidelity]
    absent = [name for name in plan.goal.outputs if not any(name in run.outputs for run in runs)]
    return [] if fidelity in list(plan.fidelities)[:-1] and len(absent) < len(plan.goal.outputs) else absent


def verdict(plan: Plan, ledger: Ledger, budget: Decimal, reason: str | None) -> tuple[str | None, str | None]:
    """With nothing under way: why the study has stopped, if it has, and the error to raise, if any.

    `reason` is why the last choice gave no run.
    """
    prices, waiting = Prices(plan.fidelities, ledger), ledger.driven("pending")
    levels, total = Levels(plan, prices), f"the budget of {amount(budget)}{prices.unit}"
    unspent = budget - prices.spent
    if waiting and (not (plan.fidelities or plan.grid) or affordable(waiting, prices, budget)):
        return None, None
    if waiting:
        reason = f"{total} does not cover the pending runs ({listing(run.id for run in waiting)})"
    elif unspent <= 0:
        reason = f"{total} is spent"
    elif reason == EXHAUSTED and unspent < levels.costs[levels.top]:
        reason = f"{total} is spent, but for {amount(unspent)}, which buys no useful run"
    given_up = hopeless(ledger, prices, budget)
    for fidelity in [*given_up, *ledger.first_failures]:
        failed = ledger.at(fidelity, "failed")
        leaves_no_answer = reason and (fidelity == levels.top.fidelity or not ledger.driven("done"))
        otherwise = " If their inputs are to blame, withdraw them." if fidelity else ""
        if failed and (fidelity in given_up or leaves_no_answer or len(failed) >= MOST_FIRST_FAILURES):
            return f"the first runs{at(fidelity)} all failed", (
                f"The simulator's first runs{at(fidelity)} all failed ({len(failed)}). Mend it and run again: they are "
                f"then made again within the same budget.{otherwise}\n"
                f"{printable(f'Run {failed[-1].id}: {failed[-1].reason}')}"
            )
    return reason, None
