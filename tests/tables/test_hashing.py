from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from uqframe.tables._hashing import hash_rows

NUMBERS = np.array([[0, 1, 2], [3, 0, 0], [0, 0, 0], [2, 1, 0]])
MIXED = [["clerk", 1.5, True], [None, np.nan, False], ["é", -0.0, True]]


@pytest.mark.parametrize(
    "same",
    [
        NUMBERS.astype(np.float32),
        NUMBERS.astype(object),
        NUMBERS.tolist(),
        [[Decimal(int(cell)) for cell in row] for row in NUMBERS],
        np.where(NUMBERS == 0, -0.0, NUMBERS),
        sparse.csr_matrix(NUMBERS),
        sparse.coo_array(NUMBERS.astype(float)),
        pd.DataFrame(NUMBERS, index=[9, 8, 7, 6], columns=list("xyz")),
        pd.DataFrame(NUMBERS).astype("Int64"),
        pd.DataFrame(NUMBERS).astype("category"),
    ],
)
def test_equal_numbers_hash_alike_in_any_container(same):
    np.testing.assert_array_equal(hash_rows(same, 3), hash_rows(NUMBERS, 3))


@pytest.mark.parametrize("text", [object, "string", "category"])
@pytest.mark.parametrize("number", [float, "Float64", object])
def test_text_and_gaps_hash_alike_in_any_dtype(text, number):
    frame = pd.DataFrame(MIXED).astype({0: text, 1: number})
    np.testing.assert_array_equal(hash_rows(frame, 3), hash_rows(MIXED, 3))
    np.testing.assert_array_equal(hash_rows(frame[1:2], 3), hash_rows(MIXED, 3)[1:2])


def test_the_hash_never_changes():
    assert hash_rows(MIXED, 3).tolist() == [
        0.21209981781877318,
        0.17562757671905826,
        0.8626615825798942,
    ]


def test_records_hash_by_their_items():
    first, second, third = hash_rows([{"a": 1, "b": "x"}, {"b": "x", "a": 1}, {"a": 2}], 0)
    assert first == second != third


def test_similar_rows_spread_evenly_and_the_seed_matters():
    rows = np.indices((60, 60)).reshape(2, -1).T
    hashes = hash_rows(rows, 0)
    assert len(set(hashes)) == len(rows)
    assert stats.kstest(hashes, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(hashes, hash_rows(rows, 1))[0, 1]) < 0.06
