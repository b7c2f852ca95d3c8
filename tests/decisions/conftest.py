import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


@pytest.fixture(scope="session")
def blobs():
    """Three overlapping classes: 2,000 rows to fit on, and 4,000 new ones."""
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 4))
    y = np.array(["a", "b", "c"])[(X[:, :3] + random.normal(0, 0.4, (6000, 3))).argmax(axis=1)]
    return X[:2000], y[:2000], X[2000:], y[2000:]


@pytest.fixture(scope="session")
def forest(blobs):
    return RandomForestClassifier(15, max_depth=6, random_state=0).fit(*blobs[:2])


@pytest.fixture(scope="session")
def loans():
    """A frame with an ID, strings, number codes and gaps: 1,200 rows to fit on, and 1,200 new."""
    random = np.random.default_rng(1)
    rows = 2400
    X = pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(rows)],
            "income": random.normal(50, 10, rows),
            "age": random.integers(20, 70, rows),
            "job": random.choice(["clerk", "nurse", "smith", None], rows),
            "zone": random.choice([1, 2, 5], rows),
            "batch": 7,
        },
        index=pd.RangeIndex(100, 100 + rows),
    )
    signal = (X["income"] - 50) / 10 + (X["job"] == "nurse") + random.normal(0, 0.4, rows)
    y = np.where(signal > 0, "repaid", "default")
    X.loc[random.random(rows) < 0.05, "income"] = np.nan
    return X.iloc[:1200], y[:1200], X.iloc[1200:], y[1200:]


@pytest.fixture(scope="session")
def pipeline_of():
    def make(model=None, unknown="ignore", **options):
        columns = make_column_transformer(
            (OneHotEncoder(handle_unknown=unknown), ["job", "zone"]),
            (SimpleImputer(), ["income", "age"]),
            **options,
        )
        if model is None:
            model = RandomForestClassifier(10, min_samples_leaf=3, random_state=0)
        return make_pipeline(columns, model)

    return make
