import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from uqframe_plugins.imprecise import (
    ImpreciseForestClassifier,
    ImpreciseTreeClassifier,
    ImpreciseTreeRegressor,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"
X = pd.DataFrame({"x": np.arange(40.0), "kind": pd.Categorical(["a", "b"] * 20)})
y = np.arange(40) // 20


@pytest.fixture(params=[ImpreciseTreeClassifier, ImpreciseTreeRegressor, ImpreciseForestClassifier])
def model(request):
    return request.param().fit(X, y)


@pytest.mark.parametrize("version", range(1, ImpreciseTreeClassifier.format_version + 1))
def test_saved_models_still_give_their_results(version):
    saved = pickle.loads((FIXTURES / f"imprecise-v{version}.pickle").read_bytes())
    rows = pd.DataFrame(saved["rows"])
    assert len(saved["calls"]) == 8
    for model, method, expected in saved["calls"]:
        assert getattr(model, method)(rows) == pytest.approx(expected, abs=1e-12)
    ensemble, point = saved["ensemble"]
    assert ensemble.members(rows).point == pytest.approx(point, abs=1e-12)


def test_a_pickle_holds_only_the_estimator_and_plain_arrays(model):
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    loaded = Spy(io.BytesIO(pickle.dumps(model))).load()
    ours = {module for module in found if not module.startswith("numpy")}
    assert ours == {"uqframe.storage", type(model).__module__}
    np.testing.assert_array_equal(loaded.spread(X), model.spread(X))


def test_a_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(type(model), "format_version", model.format_version + 1)
        saved = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"newer than this uqframe.*Upgrade"):
        pickle.loads(saved)


def test_a_memory_mapped_model_works(model, tmp_path):
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
