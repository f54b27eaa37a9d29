import math
import sys
import textwrap

import sondage as sd

SQUARE = {"a": (0.0, 2.0), "b": (0.0, 1.0)}
TOML = """
[inputs]
a = { low = 0, high = 2, unit = "mm" }
b = { low = 0, high = 1 }

[goal]
kind = "learn"
output = "y"

[model]
pool = [{ kernel = "matern52" }]
"""
SIMULATOR = f"""
[simulator]
command = [{sys.executable!r}, "-S", "solver.py"]
templates = ["solver.py"]

[simulator.outputs]
y = {{ pattern = 'y = (\\S+)' }}
"""
# Notes each start in the study's folder, and waits while a file named "hold" is there.
SOLVER = """
import os, time
a, b = {{a}}, {{b}}
with open("../../starts", "a") as starts:
    print(os.getpid(), file=starts)
for _ in range(3000):
    if not os.path.exists("../../hold"):
        break
    time.sleep(0.02)
"""


def wave(a, b):
    return math.sin(3 * a) + b * b


def quick(inputs=SQUARE, goal=None, **options):
    """A study with one member, for tests that are not about the pool."""
    return sd.Study(inputs, goal or sd.Learn("y"), pool=[sd.GP()], **options)


def with_one_member(monkeypatch, member=None):
    """For examples that leave the pool to its default."""
    monkeypatch.setitem(sd.Study.__init__.__kwdefaults__, "pool", member or sd.GP())


def add_one_member(folder, member='kernel = "matern52"'):
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n[model]\npool = [{{ {member} }}]\n")


def on_disk(folder, text=TOML):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder


def with_solver(folder, ending='print("y =", a + b)'):
    on_disk(folder, TOML + SIMULATOR)
    (folder / "solver.py").write_text(SOLVER + textwrap.dedent(ending))
    return folder


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def statuses(study):
    return study.runs.status.tolist()
