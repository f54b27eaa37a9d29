"""What `status` says of a study with `samples`."""

from collections import Counter
from collections.abc import Sequence

from sondage.names import listing
from sondage.study.grid import Grid
from sondage.study.ledger import Ledger
from sondage.study.levels import Level, Levels


def grid_status(grid: Grid, levels: Levels, outputs: Sequence[str], ledger: Ledger) -> tuple[dict[str, int], list[str]]:
    """How many estimates are complete at each level, and notes."""
    estimates = [(Level(whole.fidelity, size), whole.status, runs) for size, whole, runs in grid.estimates(ledger)]
    complete = Counter(level for level, status, _ in estimates if status == "done")
    notes = [f"Each output is modelled as its mean over {listing(grid.uncertain)}."]
    doubts = [grid.doubt(runs) for level, status, runs in estimates if status == "done" and level == levels.top]
    moves = {name: [doubt[name] for doubt in doubts if name in doubt] for name in outputs}
    if words := [f"{name} moves by {max(found):.2g} at most" for name, found in moves.items() if found]:
        notes.append(
            f"Error bars leave out the error of {levels.top.size} points: with half as many, {listing(words)}."
        )
    used = {run.id for _, status, runs in estimates if status in ("done", "pending") for run in runs}
    for status, remark in [
        ("done", "Not fitted, since they are part of no complete estimate"),
        ("pending", "Best cancelled, since they can complete no estimate"),
    ]:
        if unused := [run.id for run in ledger.having(status) if run.id not in used]:
            notes.append(f"{remark}: runs {listing(unused)}.")
    return {str(level): complete[level] for level in levels.costs}, notes
