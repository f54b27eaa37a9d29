"""How long each feature takes and how much memory it needs, by size, and beside the quickest peer that has it.

`--only` is a regular expression on lines such as "step: minimise, 200x8, sondage". It picks from the full grid.
"""

import multiprocessing
import re
import resource
import signal
from importlib import import_module
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import sondage as sd
from benchmarks import waiting_own as own
from benchmarks import waiting_peers as peers
from benchmarks.trials import keep, kept_rows, show
from benchmarks.waiting_problem import Size, quickest, seconds

POOL, ONE = "sondage", "sondage with one GP"
CASES = own.IN_PYTHON | own.COMMANDS
GRID = [Size(*each) for each in product([20, 200, 2000], [2, 8, 30])]
SMALL, MIDDLE, LARGE, MANY_OUTPUTS = Size(20, 8), Size(200, 8), Size(2000, 8), Size(40, 4)
CROSS = [size for size in GRID if size.runs == MIDDLE.runs or size.inputs == MIDDLE.inputs]
# The first pattern that matches a feature gives its sizes.
SIZES = {
    "fit$|predict$|validate": GRID,
    ".*50 outputs": [MANY_OUTPUTS],
    "(batch|answer|sondage ask): (?!learn$)|sondage (suggest|ask -n|fit:)|predict ten|step: minimise at": [MIDDLE],
    "step: (level set of|learn at|constrained|two|calibrate)|sondage (fit|report)|fit two": [SMALL, MIDDLE],
    "": CROSS,
}
PEER_SECONDS = 10


def keys(pattern):
    for library, feature in product([POOL, ONE, None], CASES):
        usual = next(sizes for start, sizes in SIZES.items() if re.match(start, feature))
        if library != POOL:
            usual = [size for size in usual if size in (MIDDLE, MANY_OUTPUTS) and feature in peers.CASES]
        sizes = dict.fromkeys([*GRID, *usual]) if pattern else usual
        for size, name in product(sizes, [library] if library else peers.CASES.get(feature, [])):
            if re.search(pattern, f"{feature}, {size}, {name}") and not (name == ONE and feature in own.COMMANDS):
                yield feature, size, name


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measured(feature, size, library, folder):
    """Memory is what the case adds to its process's peak. The timer's signal ends a peer that passes its limit."""
    before = peak()
    if library in (POOL, ONE):
        (folder := folder / f"{size} {library}").mkdir(exist_ok=True)
        figures = CASES[feature](own.Bench(size, [sd.GP()] if library == ONE else None, folder))
        return {"MB": peak() - before} | figures
    task = peers.CASES[feature][library](size)
    signal.setitimer(signal.ITIMER_PROF, PEER_SECONDS)
    first = seconds(task)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {"seconds": first if first > 2 else quickest(task), "MB": peak() - before}


def in_own_process(*case):
    context = multiprocessing.get_context("fork")
    figures = context.SimpleQueue()
    worker = context.Process(target=lambda: figures.put(measured(*case)))
    worker.start()
    worker.join()
    if worker.exitcode == -signal.SIGPROF:
        return {"seconds": PEER_SECONDS, "stopped": True}
    if worker.exitcode:
        raise RuntimeError(f"The case {case} failed.")
    return figures.get()


def warm_up(folder):
    """So that no case pays for an import."""
    bench = own.Bench(Size(12, 2), None, folder)
    bench.fit().sensitivity(points=256)
    bench.running("minimise a risk")
    for module in ["sondage.report", "matplotlib.backends.backend_svg"]:
        import_module(module)


def rows(options, folder):
    kept = options.cache and options.cache / "waiting.jsonl"
    known = {(row["feature"], row["size"], row["library"]): row for row in kept_rows(kept)}
    warm_up(folder)
    for feature, size, library in keys(options.only):
        if not (row := known.get((feature, str(size), library))):
            for module in [] if library in (POOL, ONE) else peers.MODULES.split():
                import_module(module)
            row = {"feature": feature, "size": str(size), "library": library}
            row |= in_own_process(feature, size, library, folder)
            keep(row, kept)
        yield row


def tidy(title, table):
    if table.size:
        show(title, table.astype(object).where(table.notna(), None))


def by_size(frame, figure):
    table = frame.pivot_table(figure, "feature", "size", sort=False)
    table = table[sorted(table, key=lambda size: [*map(int, size.split("x"))])]
    for less, more in [(SMALL, MIDDLE), (MIDDLE, LARGE)]:
        if figure == "seconds" and {str(less), str(more)} <= {*table}:
            table[f"{more} ÷ {less}"] = table[str(more)] / table[str(less)]
    return table


def beside_peers(frame):
    for (feature, size), found in frame.groupby(["feature", "size"], sort=False):
        found = found.set_index("library")
        if len(others := found.drop([POOL, ONE], errors="ignore")):
            best, ours = others.loc[others.seconds.idxmin()], found.seconds.reindex([POOL, ONE])
            over = "over " * (best.stopped is True)
            row = {"feature": f"{feature}, {size}", "the pool": ours[POOL], "one GP": ours[ONE], "peer": best.name}
            ratios = {f"times faster: {k}": f"{over}{best.seconds / row[k]:.3g}" for k in ("the pool", "one GP")}
            yield row | {"peer's": f"{over}{best.seconds:.3g}"} | ratios


def main(options):
    with TemporaryDirectory() as folder:
        frame = pd.DataFrame(rows(options, Path(folder)))
    frame = frame.reindex(columns=["feature", "size", "library", "seconds", "slowest", "cold", "MB", "stopped"])
    ours = frame[frame.library == POOL]
    tidy("Waiting: CPU seconds, by runs x inputs", by_size(ours, "seconds"))
    tidy("The slowest step of a running study", by_size(ours, "slowest"))
    tidy("The first step, with no earlier fit", by_size(ours, "cold"))
    tidy("Peak MB: added to the process in Python, and in all for a command", by_size(ours, "MB").round())
    if compared := [*beside_peers(frame)]:
        tidy("Beside the quickest peer: CPU seconds", pd.DataFrame(compared).set_index("feature"))
