"""Regressors behind wrappers, in committees, and on their own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import uqframe as uq

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
y = (X.a + rng.normal(size=120)).to_numpy()


def members_of(model, rows=X):
    return uq.compose(model, "epistemic_variance").ensemble.members(rows)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"alpha": [1, 2]}, cv=2),
        lambda model: FrozenEstimator(model.fit(X, y)),
    ],
)
def test_any_regressor_gives_its_own_numbers_and_claims_no_noise(wrap):
    model = wrap(Ridge()).fit(X, y)
    members = members_of(model, X[["c", "a", "b"]])
    np.testing.assert_allclose(members.prediction, model.predict(X))
    assert members.variances is None
