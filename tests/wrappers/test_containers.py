"""A Pipeline gives the model's own answer, whatever the rows come in."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import uqframe as uq
from boosting.common import assert_reproduces, xgb

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=150), "job": rng.choice(["a", "b", "c"], 150)})
X = X.assign(job=X.job.astype(object).mask(rng.random(150) < 0.3), row=np.arange(150))
y = (X.job.isna() | (X.x > 1)).to_numpy(int)


class Doubled(TransformerMixin, BaseEstimator):
    """A user's step, which keeps no names."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(x=2 * X["x"])


def forest():
    return RandomForestClassifier(4, random_state=0)


def encoded(last, *before_encoder):
    labels = make_pipeline(*before_encoder, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((labels, ["job"]), (StandardScaler(), ["x"]))
    return make_pipeline(columns, last)


MODELS = {
    "one-hot": lambda: encoded(forest()),
    "imputed": lambda: encoded(forest(), SimpleImputer(strategy="constant")),
    "no members": lambda: encoded(LogisticRegression()),
    "calibrated": lambda: CalibratedClassifierCV(encoded(forest()), cv=2),
    "voting": lambda: VotingClassifier(
        [("a", encoded(forest())), ("b", encoded(LogisticRegression()))], voting="soft"
    ),
    "after a function": lambda: make_pipeline(
        FunctionTransformer(Doubled().transform), encoded(forest())
    ),
    "after a user's step": lambda: make_pipeline(Doubled(), encoded(forest())),
}
NONE = X.assign(job=X.job.where(X.job.notna(), None))
FORMS = {
    "None": NONE,
    "NA": X.convert_dtypes(),
    "category": X.astype({"job": "category"}),
    "reordered": X.iloc[:, ::-1].assign(extra="e"),
    "polars": pl.from_pandas(NONE),
    "Arrow": pa.table(NONE),
    "dicts": NONE.to_dict("records"),
}


@pytest.fixture(scope="module", params=MODELS.values(), ids=MODELS)
def model(request):
    return request.param().fit(X, y)


def point(model, rows):
    return uq.compose(model, "probabilistic").members(rows).point


@pytest.mark.parametrize("rows", FORMS.values(), ids=FORMS)
def test_every_container_and_spelling_of_a_gap(model, rows):
    np.testing.assert_allclose(point(model, rows), model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_row_alone_as_in_a_batch(model, gap):
    at = int(np.flatnonzero(X.job.isna())[0])
    row = X.iloc[at].to_dict() | {"job": gap}
    for rows in (pd.DataFrame([row]), row):
        np.testing.assert_allclose(point(model, rows), model.predict_proba(X)[[at]], atol=1e-12)


def test_a_series_dask_and_no_dropped_column(tmp_path):
    model = encoded(forest()).fit(X, y)
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(point(model, X.iloc[3]), expected[[3]])
    np.testing.assert_array_equal(point(model, X[["job", "x"]]), expected)
    X.to_csv(tmp_path / "rows.csv", index=False)
    lazy = uq.quantify(model, dd.read_csv(tmp_path / "rows.csv"))
    np.testing.assert_array_equal(lazy.compute()["prediction"], model.predict(X))


def test_own_output_leaves_out_only_the_respelled_rows():
    model = encoded(forest()).fit(X, y)
    ensemble, expected = uq.compose(model).ensemble, model.predict_proba(X)
    np.testing.assert_array_equal(ensemble.own_output(X), expected)
    expected[X.job.isna()] = np.nan
    np.testing.assert_array_equal(ensemble.own_output(NONE), expected)


def test_gaps_that_no_step_has_spoken_for_stay_as_written():
    marks = FunctionTransformer(lambda rows: [[job is None] for job in rows["job"]])
    assert_reproduces(make_pipeline(marks, forest()).fit(NONE, y), NONE[::-1])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (X.drop(columns="job"), r"missing \['job'\]"),
        (X.assign(job=3), "'job' of X held text"),
        (X.assign(x="tall"), "'x' held numbers"),
    ],
)
@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_a_wrong_column_is_named(rows, cause, form):
    with pytest.raises(ValueError, match=cause):
        uq.quantify(encoded(forest()).fit(X, y), form(rows))


def test_steps_for_polars_only():
    rows = FORMS["polars"]
    step = FunctionTransformer(lambda rows: rows.select("x", pl.col("job").is_null().cast(int)))
    model = make_pipeline(step, forest()).fit(rows, y)
    assert_reproduces(model, rows)
    np.testing.assert_array_equal(point(model, rows[:, ::-1]), model.predict_proba(rows))


def negated_in_pandas(rows):
    return rows.to_numpy() * (-1) ** hasattr(rows, "iloc")


@pytest.mark.parametrize("last", [forest, LogisticRegression])
def test_a_step_that_means_something_else_on_pandas_gets_the_callers_frame(last):
    rows = FORMS["polars"].select("x")
    step = FunctionTransformer(negated_in_pandas)
    model = make_pipeline(step, last()).fit(rows, y)
    assert_reproduces(model, rows)
    stored = pickle.loads(pickle.dumps(uq.compose(model)))
    np.testing.assert_allclose(stored.members(rows).point, model.predict_proba(rows))


def test_one_dict_for_steps_that_take_dicts():
    records = X[["x", "job"]].fillna("none").to_dict("records")
    model = make_pipeline(DictVectorizer(), forest()).fit(records, y)
    np.testing.assert_array_equal(point(model, records[2]), model.predict_proba(records[2:3]))


def test_texts():
    texts = [f"job {job}{job} " + "so " * (at % 3) for at, job in enumerate(X.job)]
    model = make_pipeline(TfidfVectorizer(), forest()).fit(texts, y)
    np.testing.assert_array_equal(point(model, pl.Series(texts)), model.predict_proba(texts))
    with pytest.raises(ValueError, match="not a frame"):
        uq.quantify(model, pd.DataFrame({"text": texts}))
    words = [text.split() for text in texts]
    joined = FunctionTransformer(lambda rows: list(map(" ".join, rows)))
    assert_reproduces(make_pipeline(joined, TfidfVectorizer(), forest()).fit(words, y), words)


def test_no_rows():
    ensemble = uq.compose(encoded(xgb()).fit(X, y)).ensemble
    assert ensemble.tree_outputs(X[:0])[0].shape == (0, 8, 1)
    assert ensemble.leaves(X[:0]).shape == (0, 8)
