import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    plt.close(figure)


def test_reliability_draws_the_opinion_and_the_model(opinion, classes, ax):
    *_, X, y = classes
    assert opinion.plot_reliability(X, y, ax=ax) is ax
    assessed = opinion.assess(X)
    surest = assessed.error_probability < 0.05
    own, plain = ax.lines[:2]
    expected = assessed.error_probability[surest].mean(), (assessed.prediction != y)[surest].mean()
    assert np.allclose(own.get_xydata()[0], expected)
    assert plain.get_label().startswith("model alone")


def test_reliability_needs_no_new_rows(opinion, ax):
    opinion.plot_reliability(ax=ax)
    assert f"{1 - opinion.scores_.accuracy['model']:.1%}" in ax.get_title()


def test_intervals_are_drawn_against_the_truth(numeric_opinion, numbers, ax):
    X, y = numbers[2][:100], numbers[3][:100]
    numeric_opinion.plot_intervals(X, y, 0.8, ax=ax)
    intervals = numeric_opinion.predict_interval(X, 0.8)
    missed = y[(y < intervals.lower) | (y > intervals.upper)]
    assert sorted(ax.collections[2].get_offsets()[:, 1]) == sorted(missed)
    assert ax.get_title() == f"80% intervals hold {1 - len(missed) / 100:.1%} of 100 rows"
