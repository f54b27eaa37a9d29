import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import sondage as sd
from sondage import plots

# Neither is valid as a formula, so drawing fails if one is parsed.
INPUT, OUTPUT = r"$\price$", r"$a^^b$"
MEMBERS = [sd.GP(name=r"_$\first$"), sd.GP("squared_exponential", name="second")]


@pytest.fixture(scope="module")
def model():
    x = np.geomspace(1, 1000, 9)
    y = pd.Series(np.sin(np.log(x)), name=OUTPUT)
    return sd.fit({INPUT: x}, y, pool=MEMBERS, weights=[0.25, 0.75], inputs={INPUT: sd.Real(1, 1000, log=True)})


def test_names_are_drawn_as_they_were_typed(model, tmp_path):
    candidates, check = np.array([500.0, 2.0, 40.0]), model.validate()
    figures = [
        plots.fit_figure(model, OUTPUT),
        plots.information_figure(model, candidates, model.value_of_information(candidates), OUTPUT),
        plots.weights_figure([model.weights], OUTPUT),
        plots.quality_figure([check], OUTPUT),
        plots.validation_figure(check, model.output),
    ]
    for figure in figures:
        plots.save(figure, tmp_path / "figure.svg")
        words = " ".join(text.get_text() for text in figure.findobj(Text))
        assert OUTPUT in words
        assert MEMBERS[0].name in words


def test_curves_are_the_models_predictions_in_the_users_units(model):
    (axes,) = plots.fit_figure(model).axes
    assert axes.get_xscale() == "log"
    for line, source in zip(axes.lines, [*map(model.member, model.weights), model], strict=True):
        x, y = line.get_data()
        assert (x[0], x[-1]) == pytest.approx((1, 1000))
        assert y == pytest.approx(source.predict(x).mean)
    x, y = np.asarray(axes.collections[-1].get_offsets()).T
    assert y == pytest.approx(np.sin(np.log(x)))


def test_the_best_candidate_is_marked(model):
    above, _ = plots.information_figure(model, np.array([500.0, 2.0, 40.0]), np.array([0.1, 0.2, 0.7])).axes
    assert above.lines[0].get_xydata().tolist() == [[2, 0.2], [40, 0.7], [500, 0.1]]
    assert above.collections[0].get_offsets().tolist() == [[40, 0.7]]


def test_members_may_join_and_leave():
    (axes,) = plots.weights_figure([{"b": 1.0}, {"b": 0.4, "a": 0.6}, {"a": 1.0}]).axes
    assert [list(line.get_ydata()) for line in axes.lines] == [[0, 0.6, 1], [1, 0.4, 0]]


def test_refusals(model, tmp_path):
    with pytest.raises(sd.InputError, match="x1, x2"):
        plots.fit_figure(sd.fit(np.eye(2), [1.0, 2.0]))
    with pytest.raises(sd.InputError, match="End it with"):
        plots.save(plots.gain_figure([1.0], [2.0]), tmp_path / "figure.doc")


def test_pyplot_is_never_imported(tmp_path):
    script = (
        "import sys; from sondage import plots; plots.save(plots.gain_figure([1.0], [2.0]), 'figure.png');"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
