import base64
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.lib.pretty import pretty
from playwright.sync_api import sync_playwright

import sondage as sd
from sondage.report.models import Examined, add_trust
from sondage.report.parts import Report, Table, without_folders
from tests.cli.table_commands import refusal, sondage

CHROMIUM = shutil.which("chromium")
# Markup, a formula that Matplotlib cannot parse, a template and a control character.
NAME, OPTION = "<b>$a^^b$</b> {{ 7 }}", "</script><i>鋼\x07"
X = {"x": (0.0, 4.0)}


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def opened(browser, subject, path):
    """Fails if the page asks for anything, has an error, has a broken image or is wider than the window."""
    page, trouble = browser.new_page(viewport={"width": 1000, "height": 800}), []
    address = sd.write_report(subject, path).as_uri()
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.goto(address)
    assert not trouble
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000
    return page


def text_of(subject, folder):
    page = sd.write_report(subject, folder / "report.html").read_text("utf-8")
    return unescape(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", page, flags=re.S))


def words_in_figures(page):
    sources = page.evaluate("[...document.images].map(image => image.src)")
    drawings = [ElementTree.fromstring(base64.b64decode(source.split(",")[1])) for source in sources]
    return {text for drawing in drawings for text in drawing.itertext()}


def study_of(inputs, goal, simulate, budget, **options):
    study = sd.Study(inputs, goal, pool=sd.GP(), **options)
    study.run(simulate, budget=budget, progress=False)
    return study


GOALS = {
    "The safe region": lambda: study_of(X, sd.LevelSet("y", below=0), lambda x: np.sin(x), 5),
    "The probability of failure": lambda: study_of(
        {"x": sd.Normal(0, 1)}, sd.FailureProbability("y", above=2), lambda x: x + np.sin(x) / 4, 8
    ),
    "The best design": lambda: study_of({**X, "n": sd.Integer(1, 3)}, sd.Minimize("y"), lambda x, n: np.cos(x) + n, 5),
    "The trade-offs": lambda: study_of(X, sd.Pareto(["a"], ["b"]), lambda x: {"a": x**2, "b": x}, 5),
    "The calibration": lambda: study_of(X, sd.Calibrate({"y": 2.0}, 0.1), lambda x: x**1.5, 5),
    "Cost by fidelity": lambda: study_of(
        X,
        sd.Learn("y"),
        lambda x, fidelity: np.sin(x) + x * (fidelity == "fine"),
        18,
        fidelities={"coarse": 1, "fine": 3},
    ),
}


@pytest.mark.parametrize("heading", GOALS)
def test_every_goal_opens_with_its_answer_and_has_its_picture(browser, heading, tmp_path):
    study = GOALS[heading]()
    page = opened(browser, study, tmp_path / "report.html")
    assert page.locator("h2").all_inner_texts()[:3] == ["Answer", "Trust", "Advice"]
    assert study.result().sentences()[0] in page.inner_text("#answer")
    assert "More runs" in page.inner_text("#advice")
    assert page.locator("#advice").bounding_box()["y"] < 700
    assert page.locator(f"section:has(> h2:text-is('{heading}')) img").count()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study") / "bracket"
    study = sd.Study({NAME: (-20.0, 20.0), "alloy": [OPTION, "brass"]}, sd.Learn("y"), path=folder, pool=sd.GP())
    values = np.random.default_rng(0).permutation(np.linspace(-20, 20, 12))
    runs = pd.DataFrame({NAME: values, "alloy": [OPTION, "brass"] * 6})
    study.add(runs.assign(y=1e9 + values / 10 + (runs.alloy == "brass")))
    study.fail(study.ask()[0].id, f"<img src=x> in {folder}/runs/0013/deck.inp and /opt/solver/bin/mesh")
    return study, folder


def test_a_report_in_the_browser(browser, awkward, tmp_path):
    study, folder = awkward
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    page = opened(browser, study, tmp_path / "report.html")
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert not page.locator("b, i, img[src=x], .warning").count()
    assert {NAME, OPTION.replace("\x07", " ")} <= words_in_figures(page)
    assert "<img src=x> in …/runs/0013/deck.inp and …/mesh" in page.inner_text("main")
    assert str(folder.parent) not in page.content()

    table = page.locator("table").last

    def column(name):
        index = table.locator("th").all_inner_texts().index(name) + 1
        return [float(cell or "nan") for cell in table.locator(f"td:nth-child({index})").all_inner_texts()]

    assert column("y")[:12] == pytest.approx(study.runs.y[:12].tolist(), abs=1e-3)
    assert column("y, from the other runs")[:12] == pytest.approx(column("y")[:12], abs=0.2)
    table.get_by_role("button", name=NAME).click()
    assert column(NAME) == pytest.approx(sorted(study.runs[NAME]), abs=1e-3)
    for _ in range(2):
        table.get_by_role("button", name="y", exact=False).nth(1).click()
    assert column("y")[:12] == sorted(column("y")[:12], reverse=True)
    assert np.isnan(column("y")[12])

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert page.pdf().startswith(b"%PDF")


def test_thirty_inputs_fit_the_window_and_the_paper(browser, tmp_path):
    X = np.random.default_rng(0).random((40, 30))
    page = opened(browser, sd.fit(X, 5 * X[:, 17] + X[:, 3], pool=sd.GP(trend="linear")), tmp_path / "report.html")
    slices = page.locator("figure.small img")
    assert (slices.count(), slices.first.get_attribute("alt")) == (12, "y along x18")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


def test_a_report_does_not_change_the_next_runs(tmp_path):
    def simulate(x):
        return np.sin(3 * x)

    reported, plain = (sd.Study(X, sd.Learn("y")) for _ in range(2))
    reported.run(simulate, 5, progress=False)
    sd.write_report(reported, tmp_path / "report.html")
    for study in (reported, plain):
        study.run(simulate, 7, progress=False)
    pd.testing.assert_frame_equal(reported.runs, plain.runs)


def test_a_useless_model_is_called_so_at_the_top(tmp_path):
    rng = np.random.default_rng(1)
    sd.fit(rng.random(40), rng.normal(size=40), pool=sd.GP()).save(tmp_path / "noise.json")
    sondage("report", tmp_path / "noise.json")
    page = (tmp_path / "noise.html").read_text("utf-8")
    assert page.index("predicts no better than the mean") < page.index('id="answer"')
    assert "More runs are needed" in page


def test_noise_that_scores_well_by_chance_is_doubted_too():
    rng = np.random.default_rng(0)
    noises = (sd.fit(rng.random((15, 4)), rng.normal(size=15), pool=sd.GP()) for _ in range(50))
    lucky = next(model for model in noises if 0.1 < model.validate().q2 < 0.4)
    report = Report("", "")
    add_trust(report, {"y": lucky.validate()}, [Examined(lucky, 1)])
    assert "may predict no better than the mean" in report.warnings[0]


def test_a_model_of_curves(tmp_path):
    x = np.linspace(1, 2, 8)
    words = text_of(sd.fit(x, np.outer(x, np.arange(10.0)), pool=sd.GP()), tmp_path)
    assert "The outputs together" in words
    assert "Checks of every output" in words


def test_studies_without_an_answer(tmp_path):
    study = sd.Study(X, sd.Minimize("y"), fidelities={"coarse": 1, "fine": 5}, seed=41)
    assert re.search(r"There is no answer yet.*seed\s+41.*numpy \d", text_of(study, tmp_path), re.S)
    study.fail(study.ask()[0].id, "no licence")
    assert re.search("Every run that has ended has failed.*no licence", text_of(study, tmp_path), re.S)
    study.add([{"x": x, "y": x} for x in (1.0, 2.0, 3.0)], fidelity="coarse")
    assert "No run at the top fidelity, 'fine'" in text_of(study, tmp_path)


def test_runs_that_must_not_be_mixed_get_no_answer(tmp_path):
    definition = '[inputs]\nx = {{ low = 0, high = 9, unit = "{}" }}\n[goal]\nkind = "learn"\noutput = "y"\n'
    (tmp_path / "study.toml").write_text(definition.format("mm"))
    study = sd.Study.open(tmp_path)
    study.tell(study.ask()[0].id, 1.0)
    (tmp_path / "study.toml").write_text(definition.format("m"))
    sondage("report", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Say whether the earlier runs are kept" in page
    assert str(tmp_path) not in page


def test_refusals(awkward, tmp_path):
    _, folder = awkward
    assert "End it with .html" in refusal("report", folder, "--out", folder / "journal.jsonl")
    assert "there is no folder" in refusal("report", folder, "--out", tmp_path / "absent" / "report.html")
    (tmp_path / "runs.csv").write_text("x,y\n1,2\n")
    assert "Fit it first" in refusal("report", tmp_path / "runs.csv")
    with pytest.raises(sd.InputError, match="not a str"):
        sd.write_report("bracket", tmp_path / "report.html")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('File "/home/ann/run.py", line 3', 'File "…/run.py", line 3'),
        (r"C:\Users\ann\deck.inp or \\server\ann\b.inp", "…/deck.inp or …/b.inp"),
        ("~/work/a.out", "…/a.out"),
        ("3/4/5 in kg/m/s; see https://example.org/a/b or runs/0003/log", None),
    ],
)
def test_folders_are_left_out(text, shown):
    assert without_folders(text) == (shown or text)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1e9, 1e9), st.lists(st.floats(-100, 100), min_size=2, max_size=5))
def test_a_table_keeps_apart_what_differs(offset, changes):
    values = [offset + change for change in changes]
    shown = [float(cell) for (cell,) in Table.of({"y": values}).rows]
    assert shown == pytest.approx(values, rel=1e-4 if np.ptp(values) == 0 else 1e-14, abs=np.ptp(values) / 1000)


def test_notebooks_get_tables_with_text_as_text(awkward):
    study, _ = awkward
    model = study.model()
    for page in (study._repr_html_(), model._repr_html_(), model.sensitivity(points=256)._repr_html_()):
        assert "<table" in page
        assert "<b>" not in page
        assert NAME in unescape(page)
    for shown in (study.result(), model.validate()):
        assert pretty(shown) == str(shown) != repr(shown)
