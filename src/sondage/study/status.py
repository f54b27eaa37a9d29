"""A study's state in plain words: what is known, how far to trust it, and whether to go on."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sondage.errors import InputError
from sondage.names import listing
from sondage.study.core import Core
from sondage.study.fidelities import amount
from sondage.study.findings import Findings, definition_of, findings, history_of, kept_findings
from sondage.study.grid_status import grid_status
from sondage.study.home import shown
from sondage.study.ledger import COUNTED, EXHAUSTED, STATUSES, Ledger, Run
from sondage.study.levels import Levels
from sondage.study.progress import in_words

# Up to this many results, a fit takes about as long as loading the code for it.
MOST_REFITTED_RUNS = 150
FAILURES_SHOWN, MOST_CHECKS_SHOWN = 3, 6
TRUSTED_Q2 = 0.9
RUNS_PER_INPUT = 5


@dataclass
class Status:
    counts: dict[str, int]
    results: dict[str, int]  # how many finished runs have each output
    inputs: list[str]
    pending: list[dict[str, Any]]
    failures: list[str]
    stopped: str | None
    spent: float  # as the budget counts: runs, cost or seconds
    fidelities: dict[str, dict[str, Any]]  # for each: counts, the cost of a run, its source, and what was spent
    estimates: dict[str, int] = field(default_factory=dict)  # with samples: how many are complete, by level
    has_driver: bool = False
    findings: Findings | None = None
    is_current: bool = False  # whether the findings take in every result
    notes: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """Plain values, for scripts."""
        found = self.findings
        figures = {"answer": found.answer, "validation": found.checks, "enough": found.enough} if found else {}
        own = {name: value for name, value in vars(self).items() if name != "findings"}
        return own | {"answer": None, "fitted_runs": found.runs if found else 0} | figures

    def __repr__(self) -> str:
        parts = [self._runs(), self.notes]
        if found := self.findings:
            trust = [f"{output}: {check['words']}" for output, check in found.checks.items()]
            if len(trust) > MOST_CHECKS_SHOWN:
                ranked = sorted(zip((check["q2"] for check in found.checks.values()), trust, strict=True))
                worst = [line for _, line in ranked[:FAILURES_SHOWN]]
                trust = [f"Of the {len(trust)} outputs, these are predicted least well:", *worst]
            parts += [[found.words], trust, [self.outlook(found)]]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _runs(self) -> list[str]:
        done = self.counts["done"]
        lines = [f"Runs: {counts_in_words(self.counts)}.", *self._costs()]
        if self.estimates:
            lines.append(f"Complete estimates: {listing((f'{n} of {at}' for at, n in self.estimates.items()), 99)}.")
        lines += [f"{name} has a result in {n} of the {done} done." for name, n in self.results.items() if n < done]
        by_hand = [run["id"] for run in self.pending if not run["driven"]]
        driven = [f"{r['id']} ({r['handle']})" if r["handle"] else r["id"] for r in self.pending if r["driven"]]
        if by_hand:
            lines.append(f"Waiting to be told: {listing(by_hand)}.")
        if self.has_driver:
            lines.append(f"A driver is at work{f' on {listing(driven)}' if driven else ''}.")
        elif driven:
            lines.append(f"No driver is at work. The next `run` collects or makes {listing(driven)}.")
        if self.stopped:
            lines.append(f"Stopped: {self.stopped}.")
        return lines + self.failures[-FAILURES_SHOWN:]

    def _costs(self) -> Iterator[str]:
        for name, level in self.fidelities.items():
            is_given = level["source"] == "given"
            unit, each = ("", amount(level["cost"])) if is_given else (" s", f"about {level['cost']:.4g}")
            guess = ", a guess until one is timed" * (level["source"] == "assumed")
            spent = f"{amount(level['spent'])}{unit} spent, at {each}{unit} a run{guess}"
            yield f"  {name}: {counts_in_words(level['counts'])}; {spent}."
        if self.fidelities:
            yield f"Spent in all: {amount(self.spent)}{unit}. Answers refer to {name}."

    def outlook(self, found: Findings) -> str:
        if self.stopped == EXHAUSTED:
            return "More runs need wider bounds, finer steps or more candidates."
        if found.enough:
            return f"More runs are not worthwhile: {found.enough}."
        by_level = [*self.estimates.values()] or [level["counts"]["done"] for level in self.fidelities.values()]
        if found.runs < RUNS_PER_INPUT * len(self.inputs) or (by_level and by_level[-1] < len(self.inputs) + 3):
            return "More runs are worthwhile: with so few, the figures above are rough, and may be optimistic."
        if found.has_rule:
            return "More runs are worthwhile: the goal's stopping rule is not met yet."
        # Such an answer needs a good model only near itself.
        if (is_settled := found.answer.get("settled")) is not None:
            return "More runs would change this answer little." if is_settled else "More runs are worthwhile."
        if poor := [name for name, check in found.checks.items() if not check["q2"] >= TRUSTED_Q2]:
            return f"More runs are worthwhile, unless it is noise that keeps {listing(poor)} from being predicted well."
        return (
            "More runs are worthwhile only if you need a better answer than that. "
            "Give the goal a stopping rule, and sondage will judge."
        )


def counts_in_words(counts: dict[str, int]) -> str:
    return listing(f"{n:,} {status}" for status, n in counts.items() if n) or "none yet"


def status(core: Core, refresh: bool) -> Status:
    with core.journal.reading() as ledger:
        state, history, definition = _from_ledger(core, ledger), history_of(ledger), definition_of(ledger)
    home, done = core.home, sum(state.estimates.values()) if state.estimates else state.counts["done"]
    state.has_driver = bool(home and home.journal.has_driver())
    try:
        if home and (question := home.question()):
            state.notes.append(question)
            return state
    except InputError as error:
        state.notes.append(str(error))
    kept = kept_findings(core)
    state.findings = kept if kept and kept.definition == definition and done else None
    state.is_current = bool(state.findings and state.findings.history == history) or not done
    if done and (refresh or (not state.is_current and (home is None or done <= MOST_REFITTED_RUNS))):
        try:
            state.findings, state.is_current = findings(core), True
        except InputError as error:
            state.findings = None
            state.notes.append(f"There is no model. {error}")
    elif home and not state.is_current:
        lag = f"What follows is from an earlier fit, of {kept.runs} runs." if kept and state.findings else ""
        update = f"To fit all {done}: sondage status {shown(home.folder)} --refresh"
        state.notes.append(f"{lag or 'No model has been fitted to these runs yet.'} {update}")
    return state


def _from_ledger(core: Core, ledger: Ledger) -> Status:
    done, prices, fidelities = ledger.having("done"), core.prices(ledger), {}
    for name in core.fidelities(ledger):
        runs = [run for run in ledger.runs.values() if run.fidelity == name]
        fidelities[name] = {
            "counts": _counts(runs),
            "cost": float(prices.each[name]),
            "source": "assumed" if name in prices.assumed else "timed" if prices.are_timed else "given",
            "spent": float(prices.total(run for run in runs if run.status in COUNTED)),
        }
    state = Status(
        counts=_counts(ledger.runs.values()),
        results={name: sum(name in run.outputs for run in done) for name in core.output_names(ledger)},
        inputs=core.input_names(ledger),
        pending=[{"id": run.id, "driven": run.driven, "handle": run.handle} for run in ledger.having("pending")],
        failures=[in_words(run) for run in ledger.having("failed", "lost")],
        stopped=ledger.stopped,
        spent=float(prices.spent),
        fidelities=fidelities,
    )
    if (ledger.setup is None or ledger.setup.samples) and (plan := core.plan(ledger)).grid:
        state.estimates, state.notes = grid_status(plan.grid, Levels(plan, prices), plan.goal.outputs, ledger)
    return state


def _counts(runs: Iterable[Run]) -> dict[str, int]:
    counts = Counter(run.status for run in runs)
    return {status: counts[status] for status in STATUSES}
