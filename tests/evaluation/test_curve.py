import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import uqframe as uq


def test_worked_curve():
    curve = uq.rejection_curve(list("aabb"), list("abbb"), [0.1, 0.3, 0.2, 0.9])
    assert curve.rejection.tolist() == [0, 0.25, 0.5, 0.75]
    assert curve.accuracy == pytest.approx([3 / 4, 2 / 3, 1, 1])
    assert curve.area == pytest.approx((3 / 4 + 2 / 3 + 2) / 4)


@pytest.mark.parametrize("seed", range(8))
def test_ties_give_the_mean_over_every_order_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    correct, doubt = rng.integers(2, size=6), rng.choice([0, 0.5, np.inf], size=6)
    curves = [
        np.cumsum(correct[sorted(order, key=doubt.__getitem__)]) / np.arange(1, 7)
        for order in itertools.permutations(range(6))
    ]
    curve = uq.rejection_curve(np.ones(6, int), correct, doubt)
    assert curve.accuracy == pytest.approx(np.mean(curves, axis=0)[::-1], abs=1e-12)


@pytest.mark.parametrize(
    ("truth", "prediction"),
    [
        ([1, 0, 1], np.array([1.0, 1.0, 1.0])),
        ([True, False, True], [1, 1, 1]),
        (pd.Series(list("aba"), index=[5, 1, 3], dtype="category"), np.array(list("aaa"))),
        (pd.DataFrame({"y": [1, 0, 1]}, dtype="Int64"), pd.Series([1, 1, 1], dtype=object)),
    ],
)
def test_labels_in_any_container(truth, prediction):
    assert uq.rejection_curve(truth, prediction, [0, 1, 0]).accuracy == pytest.approx([2 / 3, 1, 1])


def test_one_wrong_row():
    assert uq.rejection_curve(["a"], ["b"], [0.3]).area == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], [], []), "at least one row"),
        (([0, 1], [0, 1], [0.5]), "same length"),
        ((["0", "1"], [0, 1], [0, 1]), "are text, but the predictions are numbers"),
        (([0, "1"], [0, 1], [0, 1]), "numbers and text"),
        ((["yes", "no"], ["Y", "N"], [0, 1]), "nothing in common"),
        ((["a", np.nan], ["a", "a"], [0, 1]), "y_true has no value in 1"),
        (([0, 1], [0.0, 0.7], [0, 1]), "look like probabilities"),
        (([0, 1], [0, 1], [0, np.nan]), "NaN in 1"),
        (([0, 1], [0, 1], np.eye(2)), "one value per row"),
        (([0, 1], [0, 1], ["low", "high"]), "one number per row"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        uq.rejection_curve(*arguments)


def test_plot_draws_on_the_given_axes():
    curve = uq.rejection_curve([0, 1, 1], [0, 0, 1], [0.1, 0.9, 0.2])
    ax = Figure().subplots()
    assert curve.plot(ax=ax, label="mine") is ax
    (line,) = ax.lines
    assert line.get_label() == "mine"
    assert np.array_equal(line.get_ydata(), curve.accuracy)
