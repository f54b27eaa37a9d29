"""A report on a study."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from sondage import plots
from sondage.errors import InputError
from sondage.names import listing, printable
from sondage.plots import Step
from sondage.plots.validation import can_be_checked
from sondage.report import tables
from sondage.report.goals import goal_sections, progress_section
from sondage.report.models import MOST_OUTPUTS, Examined, add_trust
from sondage.report.parts import WIDE, Report, Section, Table, picture, without_folders
from sondage.study.journal import Journal
from sondage.study.ledger import STATUSES, Ledger, Run
from sondage.study.plan import REASON, Plan
from sondage.study.status import Status, counts_in_words
from sondage.study.study import Study

MOST_STEPS, FEWEST_STEPS = 10, 6
# Up to so many results × outputs, a fit is quick. Past it, earlier steps are fewer and stop at a third of the results,
QUICK_RESULTS = 60
# or at this many, so that together they take no longer than the last.
MOST_REPLAYED_RESULTS = 600
MOST_REASONS, LONGEST_REASON, LONGEST_REASON_IN_A_ROW = 30, 1_500, 120


def _snapshot(study: Study) -> tuple[Study, Ledger]:
    """A copy with no folder: nothing can be written to it, and a driver's next result does not shift the figures."""
    folders = [Path.cwd(), Path.home(), *([study.core.home.folder] if study.core.home else [])]
    with study.core.journal.reading() as live:
        study.core.plan(live)
        still, core, ledger = Study.__new__(Study), copy(study.core), copy(live)
        ledger.outputs, ledger.memories = dict(live.outputs), dict(live.memories)
        ledger.runs = {
            i: replace(run, reason=without_folders(printable(run.reason), folders)) for i, run in live.runs.items()
        }
    core.home, core.journal, still.core = None, Journal(ledger), core
    return still, ledger


def _obstacle(study: Study) -> str | None:
    """Why the runs must not be modelled together."""
    home = study.core.home
    try:
        question = home and home.question()
    except InputError:
        return None  # A simulator's files may be absent where a report is written, and its runs stand all the same.
    return without_folders(question, [home.folder]) if home and question else None


def report_on_study(live: Study, title: str | None) -> Report:
    (study, ledger), obstacle, home = _snapshot(live), _obstacle(live), live.core.home
    plan, units = study.core.plan(ledger), home.file.units if home and home.file else {}
    counts = {status: len(ledger.having(status)) for status in STATUSES}
    name = home.folder.resolve().name if home else f"Study of {listing(plan.goal.outputs, 4)}"
    report, predicted = Report(title or name, f"Runs: {counts_in_words(counts)}."), {}
    state = None if obstacle else study.status(refresh=True)
    if state and state.findings:
        predicted = _add_findings(report, study, state, plan)
    else:
        _add_no_answer(report, [obstacle] if obstacle else state.notes if state else [], counts, bool(obstacle))
    report.advice.add(ledger.stopped and f"The study has stopped: {ledger.stopped}.")
    if state and state.fidelities:
        report.sections.append(_costs(study, state))
    report.sections += [_failures(ledger.having("failed", "lost")), _set_up(plan, units)]
    if ledger.runs:
        report.sections.append(Section("Runs").add(_runs(study, plan, predicted, units)))
    return report


def _add_no_answer(report: Report, notes: Sequence[str], counts: dict[str, int], is_blocked: bool) -> None:
    failed = counts["failed"] + counts["lost"]
    report.answer.add("There is no answer yet.", *notes, "No run has a result." * (not counts["done"]))
    report.trust.add("There is no model to check.")
    if is_blocked:
        report.advice.add("Say whether the earlier runs are kept, and write the report again.")
    elif failed and not counts["done"]:
        report.warnings.append("Every run that has ended has failed. The reasons are listed below.")
        report.advice.add("Mend the cause of the failures before making more runs.")
    else:
        report.advice.add("Tell or collect the pending runs." if counts["pending"] else "More runs are needed.")


def _add_findings(report: Report, study: Study, state: Status, plan: Plan) -> dict[str, dict[int, float]]:
    """Returns, for the outputs that have sections, each run's prediction from the others."""
    assert state.findings
    outputs = plan.goal.outputs
    steps = _steps(study, plan, state.findings.runs)
    now, among = steps[-1], min(len(outputs), MOST_OUTPUTS)
    every = {name: Examined(now.model(name), among) for name in outputs}
    # Of many outputs, those that are predicted worst are the ones to look at.
    worst = sorted(outputs, key=lambda name: np.nan_to_num(every[name].check.q2, nan=np.inf))
    shown = list(outputs) if len(outputs) <= MOST_OUTPUTS else worst[: MOST_OUTPUTS // 2]

    report.answer.add(*tables.answer_parts(now.answer))
    report.answer.add(f"All of this refers to the fidelity {[*state.fidelities][-1]}." if state.fidelities else None)
    report.sections += [*goal_sections(steps), progress_section(steps, shown)]
    add_trust(report, {name: each.check for name, each in every.items()}, list(every.values()))
    failed = state.counts["failed"]
    report.trust.add(*state.notes, f"Failed runs: {failed:,}. Little is known of the outputs near them." * bool(failed))
    report.advice.add(state.outlook(state.findings))

    best, is_bound = getattr(now.answer, "inputs", None), plan.region.rules or getattr(plan.goal, "correlation", None)
    caveat = "The study's rules and correlations are not allowed for." if is_bound else ""
    for name in shown:
        report.sections += every[name].sections(best, "the best design" if best else "", caveat)
    return {} if plan.grid else {name: _by_run(now, every[name]) for name in shown if can_be_checked(every[name].model)}


def _steps(study: Study, plan: Plan, results: int) -> list[Step]:
    # A risk over uncertain inputs is dear to work out, however few the runs.
    has_risks = plan.region.space.uncertain.any() and hasattr(plan.goal, "limit") | hasattr(plan.goal, "objectives")
    is_quick = results * len(plan.goal.outputs) <= QUICK_RESULTS and not has_risks
    up_to = min(max(results // 3, QUICK_RESULTS), MOST_REPLAYED_RESULTS)
    return plots.replay(study, MOST_STEPS if is_quick else FEWEST_STEPS, up_to=up_to)


def _by_run(now: Step, each: Examined) -> dict[int, float]:
    """A model holds its rows in an order of its own, so they are found again by their inputs."""
    runs = [run for run in now.top_runs if each.model.output in run.outputs]
    checked = each.model.pool.data.X[: len(each.check.predicted)]
    gaps, rows = KDTree(checked).query(now.space.encode([run.inputs for run in runs]), distance_upper_bound=1e-7)
    return {run.id: float(each.check.predicted[i]) for run, i, gap in zip(runs, rows, gaps, strict=True) if gap < 1}


def _costs(study: Study, state: Status) -> Section:
    levels = state.fidelities.values()
    table = {
        "fidelity": list(state.fidelities),
        **{status: [level["counts"][status] for level in levels] for status in ("done", "failed", "pending")},
        "cost of a run": [level["cost"] for level in levels],
        "which is": [level["source"] for level in levels],
        "spent": [level["spent"] for level in levels],
    }
    chart = picture("What was spent at each fidelity.", (WIDE[0], 0.9 + 0.4 * len(levels)), plots.cost, study)
    return Section("Cost by fidelity").add([chart], Table.of(table))


def _cut(text: str, most: int) -> str:
    """A program says what went wrong first or last."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _failures(runs: Sequence[Run]) -> Section:
    by_reason = defaultdict(list)
    for run in runs:
        by_reason[run.status, _cut(run.reason, LONGEST_REASON) or "No reason was given."].append(run.id)
    common = sorted(by_reason.items(), key=lambda pair: -len(pair[1]))[:MOST_REASONS]
    columns = {
        "runs": [listing(ids, 20) for _, ids in common],
        "status": [status for (status, _), _ in common],
        "reason": [reason for (_, reason), _ in common],
    }
    caption = f"The {MOST_REASONS} commonest reasons. The table of runs has the rest." * (len(by_reason) > MOST_REASONS)
    return Section("Failed runs").add(Table.of(columns, caption) if runs else None)


def _set_up(plan: Plan, units: dict[str, str]) -> Section:
    rules = [
        rule if isinstance(rule, str) else f"the function {getattr(rule, '__name__', '')}" for rule in plan.region.rules
    ]
    model = {key: [each.label for each in value] if key == "pool" else value for key, value in plan.model.items()}
    settings: dict[str, Any] = {
        "goal": _cut(repr(plan.goal), LONGEST_REASON),
        "rules": listing([*rules, *plan.absent_rules], 100),
        "candidates": f"a table of {len(plan.region.candidates):,}" if plan.region.candidates else "",
        "samples": listing(plan.grid.sizes) if plan.grid else "",
        "units of outputs": listing((f"{name}: {units[name]}" for name in plan.outputs if units.get(name)), 30),
        "model": listing(f"{key} = {value}" for key, value in model.items()) or "the defaults",
        "seed": str(plan.seed),
        "written by": tables.versions(),
    }
    given = {key: value for key, value in settings.items() if value}
    return Section("Set-up").add(
        tables.inputs(plan.space, units), Table.of({"setting": [*given], "value": [*given.values()]})
    )


def _runs(study: Study, plan: Plan, predicted: dict[str, dict[int, float]], units: dict[str, str]) -> Table:
    frame, columns = study.runs, tables.Columns()
    for name in frame.columns.drop([REASON, *plan.space.fields]):
        columns.append((tables.with_unit(name, units), frame[name].tolist()))
        if name in predicted:
            columns.append((f"{name}, from the other runs", [predicted[name].get(i) for i in columns[0][1]]))
    reasons = [_cut(" ".join(reason.split()), LONGEST_REASON_IN_A_ROW) for reason in frame[REASON]]
    return tables.runs([*columns, *[(REASON, reasons)] * any(reasons)], len(frame))
