"""Campaigns under stress: kills, busy workers, regions that crash, and the speed of commands on large studies.

python -m benchmarks.campaigns [kills | busy | crashes | speed]
"""

import multiprocessing
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sondage as sd
from sondage.study import events

SIX = {f"x{i}": (0.0, 1.0) for i in range(6)}


def response(x):
    x = np.asarray(x)
    return float(np.sin(4 * x[0]) * x[-1] + np.exp(-4 * np.sum((x - 0.4) ** 2)) + np.sum(np.cos(3 * x)) / len(x))


def processes():
    """Children start with sondage loaded, so that a kill lands in the work and not in the imports."""
    context = multiprocessing.get_context("forkserver")
    modules = ["study", "home", "advice", "imports", "running", "status"]
    context.set_forkserver_preload([f"sondage.study.{name}" for name in modules])
    return context


def teller(folder, receipts, seed):
    """Asks, tells and adds for ever, and writes down each answer that it gets."""
    study, rng = sd.Study.open(folder), random.Random(seed)
    with open(receipts, "a", buffering=1) as file:
        while True:
            # The goal's own output is never told, so there is no fit, and the time goes into the journal.
            for run in study.ask(4) if rng.random() < 0.2 else []:
                file.write(f"\nasked {run.id} 0 .")
                study.tell(run.id, {"z": (value := rng.random())})
                file.write(f"\ntold {run.id} {value} .")
            [run_id] = study.add([{"x": rng.random(), "z": (value := rng.random())}]).added
            file.write(f"\nadded {run_id} {value} .")


def kill_tellers(folder, kills, tellers, seed):
    study = sd.Study({"x": (0, 1)}, sd.Learn("y"), outputs=["z"], path=folder / "study")
    context, rng, receipts = processes(), random.Random(seed), folder / "receipts"
    receipts.touch()

    def start():
        child = context.Process(target=teller, args=[folder / "study", receipts, rng.getrandbits(64)], daemon=True)
        child.start()
        return child

    children, crashed = [start() for _ in range(tellers)], 0
    for kill in range(kills + tellers):
        size = receipts.stat().st_size
        while receipts.stat().st_size == size and any(child.is_alive() for child in children):
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.05))
        victim = children.pop(rng.randrange(len(children)))
        crashed += not victim.is_alive()
        victim.kill()
        victim.join()
        children += [start()] if kill < kills else []
    answers = [line.split() for line in receipts.read_text().splitlines() if line.endswith(" .")]
    ids = [int(run_id) for what, run_id, *_ in answers if what != "told"]
    results = {int(run_id): float(value) for what, run_id, value, _ in answers if what != "asked"}
    kept = sd.Study.open(folder / "study").runs.set_index("id").z
    assert study.runs.id.tolist() == kept.index.tolist()
    lost = sum(kept.get(run_id) != value for run_id, value in results.items())
    return {"acknowledged": len(results), "lost": lost, "ids used twice": len(ids) - len(set(ids)), "errors": crashed}


def small_study(path=None):
    return sd.Study({"a": (0, 1), "b": (0, 1)}, sd.Learn("y"), pool=[sd.GP()], path=path)


def small_response(a, b):
    return response([a, b])


def small_driver(folder, budget):
    sd.Study.open(folder).run(small_response, budget, progress=False)


def kill_drivers(folder, kills, budget, seed):
    """How many kills landed, and whether the runs are those of a study that was never stopped."""
    study, context, rng, landed = small_study(folder), processes(), random.Random(seed), 0
    journal = folder / "journal.jsonl"
    for _ in range(kills):
        size, child = journal.stat().st_size, context.Process(target=small_driver, args=[folder, budget])
        child.start()
        while journal.stat().st_size == size and child.is_alive():
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.03))
        landed += child.is_alive()
        child.kill()
        child.join()
    study.run(small_response, budget, progress=False)
    undisturbed = small_study()
    undisturbed.run(small_response, budget, progress=False)
    return landed, study.runs.equals(undisturbed.runs)


def kills(folder):
    found = kill_tellers(folder, kills=200, tellers=8, seed=0)
    yield "200 SIGKILLs among 8 processes that ask, tell and add", ", ".join(f"{k}: {n}" for k, n in found.items())
    landed, is_same = kill_drivers(folder / "driven", kills=50, budget=80, seed=0)
    yield f"A driver killed {landed} times makes the runs of one that was not", "yes" if is_same else "NO"


def busy(folder, workers=16, runs=400, seconds=10):
    def sleeping(**x):
        began = time.time()
        time.sleep(seconds)
        return {"y": response(list(x.values())), "began": began, "ended": time.time()}

    study = sd.Study(SIX, sd.Learn("y"), path=folder)
    study.run(sleeping, runs, workers=workers, progress=False)
    table = study.runs
    start, end = table.ended.nsmallest(workers).max(), table.began.max()
    working = (table.ended.clip(start, end) - table.began.clip(start, end)).sum()
    yield f"{workers} workers busy, {runs} runs of {seconds} s, 6 inputs", f"{working / workers / (end - start):.1%}"


# A run crashes where its shape's value is in the top quarter.
SHAPES = {
    "slab": lambda X: X[..., 0],
    "corner": lambda X: np.minimum(X[..., 0], X[..., 1]),
    "diagonal": lambda X: X.sum(axis=-1),
    "ball": lambda X: -np.sum((X - 0.45) ** 2, axis=-1),
    "two slabs": lambda X: abs(X[..., 0] - 0.5),
}


def crash_share(shape, dimension, runs, seed):
    """The share of the runs after the first 20 that crash."""
    measure = SHAPES[shape]
    edge = np.quantile(measure(np.random.default_rng(0).random((200_000, dimension))), 0.75)

    def simulate(**inputs):
        x = np.array(list(inputs.values()))
        return np.nan if measure(x) > edge else response(x)

    study = sd.Study({f"x{i}": (0.0, 1.0) for i in range(dimension)}, sd.Learn("y"), seed=seed)
    study.run(simulate, runs, progress=False)
    return (study.runs.status[20:] == "failed").mean()


def crashes(folder, dimensions=(2, 4, 6), runs=60, seeds=3):
    for shape in SHAPES:
        shares = [np.mean([crash_share(shape, d, runs, seed) for seed in range(seeds)]) for d in dimensions]
        yield (
            f"Runs 21 to {runs} in a crashing quarter ({shape}); {', '.join(map(str, dimensions))} inputs",
            ", ".join(f"{share:.0%}" for share in shares),
        )


def large_study(folder, runs):
    """A journal as a serial driver leaves it: a fit's memory, an ask, a start and a result for each run."""
    folder.mkdir()
    inputs = "".join(f"{name} = {{ low = 0, high = 1 }}\n" for name in SIX)
    (folder / "study.toml").write_text(f'[inputs]\n{inputs}[goal]\nkind = "learn"\noutput = "y"\n')
    study, X = sd.Study.open(folder), np.random.default_rng(0).random((runs + 1, len(SIX)))
    study.add(pd.DataFrame(X[:60], columns=list(SIX)).assign(y=list(map(response, X[:60]))))
    study.ask()
    with study.core.journal.reading() as ledger:
        memory, entries = ledger.next_memory, []
    for run_id, x in enumerate(X[61:runs].tolist(), 62):
        asked = events.Asked(id=run_id, inputs=dict(zip(SIX, x, strict=True)), driven=True)
        ended = events.Ended(id=run_id, status="done", outputs={"y": response(x)}, seconds=1.5, driven=True)
        entries += [memory, asked, events.Started(id=run_id, handle="node:12345"), ended]
    study.core.journal.record(*entries)
    return study


def seconds(call, repeats=5):
    def once(i):
        began = time.perf_counter()
        call(i)
        return time.perf_counter() - began

    return f"{statistics.median(map(once, range(repeats))):.2f} s"


def command(*words):
    subprocess.run([sys.executable, "-m", "sondage", *map(str, words)], check=True, capture_output=True)


def speed(folder):
    yield "`sondage --help`", seconds(lambda _: command("--help"))
    large_study(folder / "1000", 1000).status(refresh=True)
    yield "`tell`, 1,000 runs", seconds(lambda i: command("tell", folder / "1000", 61, f"y=0.{i + 1}", "--correct"))
    yield "`status`, 1,000 runs", seconds(lambda _: command("status", folder / "1000"))
    large_study(folder / "10000", 10_000)
    megabytes = (folder / "10000" / "journal.jsonl").stat().st_size / 1e6
    yield f"Opening a journal of 10,000 runs ({megabytes:.0f} MB)", seconds(lambda _: sd.Study.open(folder / "10000"))


PARTS = {part.__name__: part for part in (kills, busy, crashes, speed)}


def main(options=None, parts=PARTS):
    print("\n## Campaigns\n\n| measure | result |\n| --- | --- |")
    for name in parts:
        with tempfile.TemporaryDirectory() as folder:
            for measure, result in PARTS[name](Path(folder)):
                print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(f"Choose from: {', '.join(PARTS)}.")
    main(parts=sys.argv[1:] or PARTS)
