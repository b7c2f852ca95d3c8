import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(("name", "count"), [("boosters-v1", 7), ("wrappers-v1", 4)])
def test_saved_quantifiers_give_the_results_that_they_gave(name, count):
    saved = pickle.loads((FIXTURES / f"quantifier_{name}.pickle").read_bytes())
    assert len(saved) == count
    for quantifier, rows, result in saved:
        if isinstance(rows, dict):
            X = pd.DataFrame(rows).astype({"color": "category", "size": "category"})
        else:
            X = np.array(rows)
        pd.testing.assert_frame_equal(
            quantifier.quantify(X), pd.DataFrame(result), atol=1e-7, rtol=0
        )
