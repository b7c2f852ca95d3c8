import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import uqframe as uq

random = np.random.default_rng(0)


@pytest.mark.parametrize("classes", [1, 2, 7])
@pytest.mark.parametrize("weights", [None, (5,), (300, 5)])
@pytest.mark.filterwarnings("ignore:The members never disagree")
def test_a_table_gives_what_the_gathered_members_give_to_the_last_bit(classes, weights):
    values = random.dirichlet(np.ones(classes), 400)
    index, weights = random.integers(400, size=(5, 300)), weights and random.random(weights)
    picked = uq.Members.from_table(uq.MemberTable(values), index, weights)
    plain = uq.Members(values[index.T], weights)
    for measures in "bayes", "brier", "levi":
        assert uq.quantify(picked, measures=measures).equals(uq.quantify(plain, measures=measures))
    weighted = plain.proba * np.broadcast_to(plain.weights, (300, 5))[:, :, np.newaxis]
    assert_allclose(picked.point, weighted.sum(axis=1))
    assert_array_equal(pickle.loads(pickle.dumps(picked[3:9])).proba, plain.proba[3:9])


def test_a_third_partys_measure_is_computed_once_a_leaf_and_not_for_each_row():
    X, y = make_classification(20_000, random_state=0)
    forest = RandomForestClassifier(10, max_depth=4, random_state=0).fit(X[:300], y[:300])
    lines = []

    def top(proba):
        lines.append(len(proba))
        return proba.max(axis=1)

    measure = uq.measure(reads=uq.Mixture)(lambda belief: belief.expectation(top))
    quantifier = uq.compose(forest, measure)
    found = quantifier.quantify(X).iloc[:, 1]
    assert lines == [sum(tree.get_n_leaves() for tree in forest.estimators_)]
    assert_allclose(found, quantifier.members(X).proba.max(axis=2).mean(axis=1))
    assert uq.quantify(forest, X[7:8], measure).iloc[0, 1] == found[7]


@pytest.mark.parametrize("index", [[[2]], [[-1]], [0], [[0.0]]])
def test_a_bad_index_is_refused(index):
    with pytest.raises(ValueError, match="index must"):
        uq.Members.from_table(uq.MemberTable(np.eye(2)), index)
