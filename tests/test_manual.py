"""The manual's code runs, its links lead somewhere, and its references are complete."""

import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.main import get_command

import sondage as sd
from sondage import plots
from sondage.cli import app
from sondage.gp.formulas import OWN_PROFILES
from tests.cli.table_commands import sondage
from tests.study.helpers import add_one_member, with_one_member

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
# Larger budgets, in runs or in cost, are cut to these.
MOST_RUNS, MOST_COST = 12, 70


def text(page):
    return page.read_text("utf-8")


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(text(page)) if kind == language]


def readers_own():
    """What fragments leave to the reader."""
    rng = np.random.default_rng(0)
    X = rng.random((14, 2))
    examples = np.tensordot(rng.normal(size=(40, 10)), rng.normal(size=(10, 16, 16)), 1)
    y = 2 + np.sin(3 * X[:, 0]) + X[:, 1]
    pd.DataFrame({"thickness": X[:, 0], "stress": y}).to_csv("runs.csv", index=False)

    def simulate(**inputs):
        return sum(np.mean(value) for value in inputs.values() if not isinstance(value, str))

    given = {"X": X, "y": y, "X_new": X[:3] / 2, "level": np.arange(14) // 9, "simulate": simulate}
    fields = {"examples": examples, "fields": examples[:14], "loads": X[:, 0]}
    return {"sd": sd, "np": np, "solve": lambda x, cells: (x - 2) ** 2 + x / cells, **given, **fields}


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    OWN_PROFILES.clear()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") and p != TUTORIAL], ids=lambda p: p.name)
def test_python_blocks_run(page, elsewhere, monkeypatch):
    run = sd.Study.run

    def briefly(study, simulate, budget, workers=None):
        run(study, simulate, min(budget, MOST_COST if study.status().fidelities else MOST_RUNS), progress=False)
        assert set(study.runs.status) == {"done"}

    monkeypatch.setattr(sd.Study, "run", briefly)
    if page.name != "README.md":
        with_one_member(monkeypatch)
    names = readers_own()
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)


def test_the_tutorial(elsewhere, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (program, use), (definition,) = blocks(TUTORIAL, "python"), blocks(TUTORIAL, "toml")
    assert len(definition.splitlines()) <= 15
    Path("shelf").mkdir()
    Path("shelf/sag.py").write_text(program)
    Path("shelf/study.toml").write_text(definition)
    add_one_member(Path("shelf"), 'output_warp = "log"')
    for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
        sondage(*shlex.split(line)[1:])
    exec(use, names := {})
    low, high = names["study"].model().predict(names["design"]).interval(0.95)
    assert 0.5 < low[0] < 0.652 < high[0] < 0.8
    assert "The safe region" in text(Path("shelf/report.html"))


def test_the_talks_figures(elsewhere, monkeypatch):
    with_one_member(monkeypatch)
    runpy.run_path(str(ROOT / "examples" / "talk" / "figures.py"), run_name="__main__")
    assert [imread(file)[..., :3].std() > 0.05 for file in Path().glob("*.png")] == [True] * 4


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_the_converters_three_questions(capsys, monkeypatch):
    with_one_member(monkeypatch)
    names = runpy.run_path(str(ROOT / "examples" / "tolerances" / "converter.py"))["safe"].__globals__
    answer, built = names["answer"], names["built_converters"]
    names["answer"] = lambda inputs, goal, function, budget: answer(inputs, goal, function, len(inputs) + 3)
    names["built_converters"], names["grid"] = lambda design, count: built(design, 2), lambda count: [(30, 15)]
    for question in ("safe", "overshoot", "design"):
        names[question]()
        assert "Brute force" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_toml(page):
    for code in blocks(page, "toml"):
        tomllib.loads(code)
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", text(page)))
    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall("^#+ (.*)", BLOCK.sub("", text(target)), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], name


def test_references_are_complete():
    api, figures, readme = text(ROOT / "docs/api.md"), text(ROOT / "docs/plots.md"), text(ROOT / "README.md")
    assert set(re.findall(r"`sd\.(\w+)`", api)) == {name for name in sd.__all__ if getattr(sd, name)}
    assert [name for name in get_command(app).commands if f"`{name}`" not in api] == []
    assert [name for name in plots.__all__ if not re.search(rf"[`.]{name}[`(]", figures)] == []
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
