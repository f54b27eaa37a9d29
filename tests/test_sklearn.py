import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sondage as sd
from sondage.sklearn import SurrogateRegressor

# One member keeps the checks quick. The benchmark "usability" runs them on the default pool.
QUICK = [sd.GP(structure="isotropic")]


@parametrize_with_checks([SurrogateRegressor(QUICK)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(24), "alloy": ["steel", "brass"] * 12})
    return X, np.sin(4 * X.a) + (X.alloy == "brass")


def test_it_predicts_as_fit_does(runs):
    X, y = runs
    mean, std = SurrogateRegressor(random_state=3).fit(X, y).predict(X.assign(a=X.a / 2), return_std=True)
    expected = sd.fit(X, y, seed=3).predict(X.assign(a=X.a / 2))
    assert (mean.tolist(), std.tolist()) == (expected.mean.tolist(), expected.std.tolist())


def test_pipelines_searches_and_cross_validation(runs):
    X, y = runs
    assert cross_val_score(SurrogateRegressor(QUICK), X, y, cv=3).min() > 0.95
    pipeline, smooth = make_pipeline(StandardScaler(), SurrogateRegressor(QUICK)), np.sin(4 * X.a)
    search = GridSearchCV(pipeline, {"surrogateregressor__noise": [5.0, 0]}, cv=3).fit(X[["a"]], smooth)
    assert search.best_params_ == {"surrogateregressor__noise": 0}
    assert search.best_estimator_[-1].sample_y([[0.0], [1.0]], 7).shape == (2, 7)
