import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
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


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"idle": rng.random(24), "a": rng.random(24), "alloy": [INPUT, "brass"] * 12})
    return sd.fit(X, X.a**2 + 3 * (X.alloy == "brass"), pool=sd.GP())


def searched(goal, budget=8):
    study = sd.Study({"x": (0.0, 10.0)}, goal, pool=sd.GP())
    study.run(lambda x: np.sin(x / 2) * x, budget=budget, progress=False)
    return study


def test_names_are_drawn_as_they_were_typed(model, tmp_path):
    for ax in (plots.fit(model), plots.variance(model), plots.weights([model]), plots.quality([model])):
        plots.save(plots.title(ax, OUTPUT), tmp_path / "figure.svg")
        words = " ".join(text.get_text() for text in ax.findobj(Text))
        assert OUTPUT in words
        assert MEMBERS[0].name in words


def test_curves_are_the_models_predictions_in_the_users_units(model):
    given = Figure().add_subplot()
    ax = plots.fit(model, ax=given)
    assert ax is given
    assert ax.get_xscale() == "log"
    for line, source in zip(ax.lines, [*map(model.member, model.weights), model], strict=True):
        x, y = line.get_data()
        assert (x[0], x[-1]) == pytest.approx((1, 1000))
        assert y == pytest.approx(source.predict(x).mean)
    x, y = np.asarray(ax.collections[-1].get_offsets()).T
    assert y == pytest.approx(np.sin(np.log(x)))


def test_a_slice_holds_the_other_inputs_where_it_is_told(mixed):
    x, y = plots.slice_along(mixed, "a", {"alloy": "brass"}).lines[0].get_data()
    assert y == pytest.approx(x**2 + 3, abs=0.02)
    ax = plots.slice_along(mixed, "alloy", {"a": 0.5})
    levels = dict(zip((tick.get_text() for tick in ax.get_xticklabels()), ax.lines[0].get_ydata(), strict=True))
    assert levels == pytest.approx({INPUT: 0.25, "brass": 3.25}, abs=0.02)


def test_a_map_is_over_the_inputs_that_matter(mixed):
    ax = plots.surface(mixed)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("alloy", "a")
    assert ax._repr_png_().startswith(b"\x89PNG")


def test_coverage_agrees_with_validation(mixed):
    stated, found = plots.coverage(mixed).lines[1].get_data()
    assert found[np.isclose(stated, 0.95)] == pytest.approx(mixed.validate().coverage)


def test_prior_samples_have_the_kernels_correlation():
    x, *_ = (lines := plots.prior_samples("exponential", length=0.1, count=200).lines)[0].get_data()
    paths, lag = np.array([line.get_ydata() for line in lines]), 32
    assert np.mean(paths[:, lag:] * paths[:, :-lag]) == pytest.approx(np.exp(-x[lag] / 0.1), abs=0.07)


def test_posterior_samples_pass_through_exact_runs():
    x = np.array([0.0, 0.5, 1.0])
    ax = plots.posterior_samples(sd.fit(x, [1.0, 3.0, 2.0], noise=0), count=4)
    paths = np.array([line.get_ydata() for line in ax.lines[1:]])
    assert paths[:, [0, -1]] == pytest.approx(np.tile([1, 2], (4, 1)), abs=1e-2)
    assert paths[:, 40].std() > 0.05


def test_the_best_candidate_is_marked():
    ax = plots.information(np.array([500.0, 2.0, 40.0]), np.array([0.1, 0.2, 0.7]))
    assert ax.lines[0].get_xydata().tolist() == [[2, 0.2], [40, 0.7], [500, 0.1]]
    assert ax.collections[0].get_offsets().tolist() == [[40, 0.7]]


def test_replay_gives_the_answers_of_the_shorter_studies():
    goal = sd.LevelSet("y", below=1, rule="variance")
    steps = plots.replay(study := searched(goal))
    assert [step.runs for step in steps] == [4, 5, 6, 7, 8]
    assert steps[2].next_run == study[7].inputs
    assert steps[2].answer.volume == pytest.approx(searched(goal, 6).result().volume)
    volumes = plots.volume(steps).lines[0].get_ydata()
    assert volumes[-1] == study.result().volume
    assert plots.volume_change(steps).lines[0].get_ydata() == pytest.approx(abs(np.diff(volumes)))
    assert [step.runs for step in plots.replay(study, 3, up_to=6)] == [4, 6, 8]


def test_the_shaded_region_is_the_answers():
    study = searched(sd.LevelSet("y", above=1))
    ax, x = plots.safe_region(study), np.linspace(0.1, 9.9, 40)
    shaded = [any(path.contains_point((each, 0.5)) for path in ax.collections[1].get_paths()) for each in x]
    assert 5 < sum(shaded) < 35
    assert np.sum(shaded != study.result().contains(x)) <= 1


def test_the_best_value_ends_at_the_answer():
    study = searched(sd.Minimize("y"))
    assert plots.best_value(plots.replay(study, 2)).lines[0].get_ydata()[-1] == study.result().value
    star = next(line for line in plots.optimum(study).lines if line.get_marker() == "*")
    assert star.get_xydata()[0] == pytest.approx([study.result().inputs["x"], study.result().value])


def test_refusals(model, mixed, tmp_path):
    for words, draw in {
        "Name the one to draw along": lambda: plots.fit(mixed),
        "Did you mean 'alloy'": lambda: plots.slice_along(mixed, "aloy"),
        "two inputs that vary": lambda: plots.surface(model),
        "needs a study": lambda: plots.safe_region(model),
        "is for LevelSet": lambda: plots.safe_region(searched(sd.Learn("y"), 1)),
        "Give one Matplotlib Axes": lambda: plots.fit(model, ax=Figure()),
        "End it with": lambda: plots.save(plots.prior_samples(), tmp_path / "figure.doc"),
    }.items():
        with pytest.raises(sd.InputError, match=words):
            draw()
