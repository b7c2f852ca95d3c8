"""Copies of fitted boosters, against the real libraries."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import uqframe as uq
from uqframe import SecondOpinion
from uqframe._refit import fitted_copy, params_for_rows, unfitted_copy

RANDOM = np.random.default_rng(0)
ROWS = np.column_stack([RANDOM.integers(8, size=300), RANDOM.integers(50, size=300)])
LABELS = ((ROWS[:, 0] % 2 + RANDOM.normal(size=300)) > 0.5).astype(int)
X, Y, VALIDATION = ROWS[:200], LABELS[:200], [(ROWS[200:], LABELS[200:])]
CATBOOST = {"thread_count": 1, "allow_writing_files": False, "silent": True}

STOPPED = {
    "xgboost": (
        xgboost.XGBClassifier(n_estimators=500, early_stopping_rounds=3, n_jobs=1),
        {"verbose": False},
    ),
    "lightgbm": (
        lightgbm.LGBMClassifier(n_estimators=500, verbose=-1, n_jobs=1, min_data_per_group=5),
        {"callbacks": [lightgbm.early_stopping(3, verbose=False)], "categorical_feature": [0]},
    ),
    "catboost": (
        catboost.CatBoostClassifier(500, 0.3, 3, early_stopping_rounds=3, **CATBOOST),
        {"cat_features": [0]},
    ),
}


@pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")
@pytest.mark.parametrize("library", STOPPED)
def test_the_copy_of_a_stopped_booster_grows_into_the_same_model(library):
    model, parameters = STOPPED[library]
    stopped = fitted_copy(model, X, Y, eval_set=VALIDATION, **parameters)
    again = fitted_copy(stopped, X, Y)
    assert np.allclose(again.predict_proba(ROWS), stopped.predict_proba(ROWS), atol=1e-6)

    opinion = SecondOpinion(model).fit(X, Y, eval_set=VALIDATION, **parameters)
    assert np.allclose(opinion.ensemble_.plain_output(ROWS), stopped.predict_proba(ROWS), atol=1e-6)
    assert (uq.quantify(stopped, ROWS, train=(X, Y)).prediction == stopped.predict(ROWS)).all()


def test_xgboost_at_the_end_of_a_pipeline_takes_any_labels_and_keeps_its_rounds():
    names = np.array(["no", "yes"])
    model = make_pipeline("passthrough", STOPPED["xgboost"][0])
    validation = [(rows, names[labels]) for rows, labels in VALIDATION]
    stopped = fitted_copy(
        model, X, names[Y], xgbclassifier__eval_set=validation, xgbclassifier__verbose=False
    )
    plain = fitted_copy(model[-1], X, Y, eval_set=VALIDATION, verbose=False)
    for fitted in (stopped, fitted_copy(stopped, X, names[Y])):
        assert (fitted.predict(ROWS) == names[plain.predict(ROWS)]).all()
        assert (uq.quantify(fitted, ROWS).prediction == fitted.predict(ROWS)).all()


def test_catboost_with_list_parameters_is_copied_inside_a_pipeline():
    model = make_pipeline(
        "passthrough", catboost.CatBoostClassifier(2, cat_features=[0], **CATBOOST)
    )
    copy = unfitted_copy(model)
    assert copy[-1] is not model[-1]
    assert copy[-1].get_params() == model[-1].get_params()


def test_catboost_is_refitted_with_its_categories_given_by_name():
    frame = pd.DataFrame(X, columns=["kind", "size"])
    parameters = {"cat_features": ["kind"], "verbose": False}
    fitted = fitted_copy(catboost.CatBoostClassifier(2, **CATBOOST), frame, Y, **parameters)
    assert fitted_copy(fitted, frame, Y, **parameters).get_cat_feature_indices() == [0]


def test_numbers_are_not_encoded_as_labels():
    with pytest.raises(ValueError, match="continuous"):
        fitted_copy(xgboost.XGBClassifier(), X, Y + 0.5)


def test_groups_and_weights_reach_a_search():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1]}, cv=GroupKFold(2))
    fitted = fitted_copy(search, X, Y, np.where(Y, 50, 1), groups=X[:, 1])
    assert fitted.predict(X).all()


def test_parameters_with_a_value_for_each_row_follow_the_rows():
    parameters = {"init_score": [1, 2, 3], "categorical_feature": [0, 1, 2], "verbose": 0}
    assert params_for_rows(parameters, np.array([2, 0]), 3) == parameters | {"init_score": [3, 1]}
