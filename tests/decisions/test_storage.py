import pickle
from pathlib import Path

import joblib
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone

import uqframe as uq

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def gate(loans, pipeline_of):
    model = pipeline_of(LGBMClassifier(n_estimators=10, verbose=-1))
    return uq.SelectiveClassifier(model, review_rate=0.2, novelty=0.01).fit(*loans[:2])


@pytest.mark.parametrize(("name", "method"), [("gate", "decide"), ("detector", "assess")])
def test_every_saved_format_gives_its_saved_results(name, method):
    paths = sorted(FIXTURES.glob(f"{name}-v*.pickle"))
    for path in paths:
        saved = pickle.loads(path.read_bytes())
        result = getattr(saved[name], method)(pd.DataFrame(saved["rows"]))
        pd.testing.assert_frame_equal(result, pd.DataFrame(saved["result"]), check_dtype=False)
    assert len(paths) == saved[name].format_version


def test_a_gate_of_the_first_format_says_what_it_lacks():
    saved = pickle.loads((FIXTURES / "gate-v1.pickle").read_bytes())
    gate, rows = saved["gate"], pd.DataFrame(saved["rows"])
    with pytest.raises(ValueError, match=r"earlier release.*no summary.*Fit it again"):
        gate.monitor(rows)
    with pytest.raises(ValueError, match=r"earlier release.*tradeoff\(X, y\)"):
        gate.tradeoff()
    assert not gate.tradeoff(rows, gate.predict(rows))["error"].any()
    assert gate.decide(rows, explain=True)["review"].tolist() == saved["result"]["review"]
    assert clone(gate).get_params()["costs"] is None


def test_pickle_and_joblib_keep_every_decision(gate, loans, tmp_path):
    joblib.dump(gate, tmp_path / "gate")
    for loaded in pickle.loads(pickle.dumps(gate)), joblib.load(tmp_path / "gate", mmap_mode="r"):
        pd.testing.assert_frame_equal(loaded.decide(loans[2]), gate.decide(loans[2]))
        pd.testing.assert_frame_equal(loaded.report(), gate.report())
        pd.testing.assert_frame_equal(loaded.tradeoff(), gate.tradeoff())
    assert b"uqframe.decisions._" not in pickle.dumps([gate, gate.monitor(loans[2])])


@pytest.mark.parametrize("kind", [uq.SelectiveClassifier, uq.NoveltyDetector])
def test_a_newer_format_is_refused(gate, kind, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(kind, "format_version", 99)
        saved = pickle.dumps(gate)
    with pytest.raises(ValueError, match=f"{kind.__name__} was saved in format version 99"):
        pickle.loads(saved)


def test_rows_on_a_stored_credal_threshold_are_still_ties():
    gate, rows, review = pickle.loads((FIXTURES / "tied_gate-v1.pickle").read_bytes())
    assert set(review) == {True, False}
    assert gate.decide(rows)["review"].tolist() == review
