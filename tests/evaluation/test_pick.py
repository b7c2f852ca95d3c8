import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import uqframe as uq
from uqframe.evaluation import pick


@pytest.fixture(scope="module")
def square():
    """A model whose doubt is greatest along the line a = 0, and a pool."""
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (1500, 2)), columns=["a", "b"])
    return LogisticRegression().fit(X, X["a"] > 0), X


def test_the_picks_are_doubtful_and_the_first_is_the_most(square):
    model, pool = square
    picks = pick(model, pool, 8)
    assert picks[0] == np.abs(model.decision_function(pool)).argmin()
    assert pool["a"].iloc[picks].abs().max() < 0.4
    assert np.array_equal(picks, pick(uq.Members(model.predict_proba(pool)[:, None]), pool, 8))


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_a_crowd_at_the_most_doubtful_spot_gives_one_pick(square, jitter):
    model, pool = square
    spot = pool.iloc[pick(model, pool, 1)].to_numpy()
    crowd = spot + np.random.default_rng(0).normal(0, jitter, (5000, 2))
    crowded = pd.concat([pool, pd.DataFrame(crowd, columns=["a", "b"])])
    picked = crowded.iloc[pick(model, crowded, 20)].to_numpy()
    assert (np.linalg.norm(picked - spot, axis=1) < 0.01).sum() == 1


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.from_pandas, lambda f: f.to_dict("records")]
)
def test_no_copies_even_under_an_id_column(square, container):
    model, pool = square
    copies = pd.concat([pool[:30]] * 10).assign(id=range(300))
    assert sorted(pick(model, container(copies), 30) % 30) == list(range(30))
    with pytest.raises(ValueError, match="only 30 of the pool's 300 are distinct"):
        pick(model, container(copies), 31)


def test_texts_sparse_rows_and_gaps():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(["aa", "bb", "cc", "dd", "ee"], 4)) for _ in range(80)]
    y = ["aa" in text for text in texts]
    forest = RandomForestClassifier(5, random_state=0)
    model = make_pipeline(CountVectorizer(), forest).fit(texts, y)
    counts = scipy.sparse.coo_array(model[0].transform(texts))
    for picks in pick(model, texts, 10, "hartley"), pick(forest, counts, 10):
        assert len(np.unique(counts.toarray()[picks], axis=0)) == 10
    gaps = np.where(rng.random(counts.shape) < 0.2, np.nan, counts.toarray())
    assert len(set(pick(forest, gaps, 10))) == 10


@pytest.mark.parametrize(
    ("rows", "n", "measure", "message"),
    [
        (9, 0, "margin", "at least 1"),
        (9, 0.1, "margin", "number of rows"),
        (0, 1, "margin", "only 0"),
        (9, 2, "bayes", "decomposition"),
    ],
)
def test_bad_input(square, rows, n, measure, message):
    with pytest.raises(ValueError, match=message):
        pick(square[0], square[1][:rows], n, measure)
