import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from uqframe_plugins.imprecise import ImpreciseTreeClassifier, ImpreciseTreeRegressor

X = pd.DataFrame({"flat": 0.0, "dose": [1, 2, 3, 3, 4, 5, 6, 7], "other": [0, 1] * 4})
y = np.array(["well"] * 4 + ["ill", "well", "ill", "ill"])


@pytest.fixture
def stump():
    return ImpreciseTreeClassifier(neighbors=1, max_depth=1).fit(X, y)


def lines(ax, name):
    return np.array(ax.findobj(lambda artist: artist.get_gid() == name)[0].get_segments())


def test_rules_give_the_band_and_the_leaves(stump):
    assert stump.rules().splitlines() == [
        "dose <= 4.5  [3 thresholds from 3.5 to 5.5]",
        "  yes: leaf 0: well (85%), weight 5.0",
        "  no:  leaf 1: ill (76%), weight 3.0",
    ]


def test_rules_nest_stop_at_a_depth_and_show_enough_digits():
    x = 1.7e9 + np.arange(30)[:, None]
    model = ImpreciseTreeRegressor(neighbors=0).fit(x, np.repeat([0, 10, 11.5], 10))
    assert model.rules().splitlines() == [
        "x0 <= 1700000009.5",
        "  yes: leaf 0: 0, weight 10.0",
        "  no:  x0 <= 1700000019.5",
        "  |  yes: leaf 1: 10, weight 10.0",
        "  |  no:  leaf 2: 11.5, weight 10.0",
    ]
    assert model.rules(max_depth=1).endswith("no:  ... further splits left out, weight 20.0")
    with pytest.raises(ValueError, match="max_depth"):
        model.rules(max_depth=-1)


def test_rules_name_only_the_levels_that_can_reach_a_split():
    frame = pd.DataFrame({"size": np.repeat(["small", "medium", "large"], 10)})
    model = ImpreciseTreeRegressor(neighbors=0).fit(frame, np.repeat([0, 10, 11], 10))
    assert [line for line in model.rules().splitlines() if "size" in line] == [
        "size in {small}",
        "  no:  size in {medium}",
    ]


def test_rules_give_the_share_of_a_level_inside_a_band():
    frame = X[["dose"]].astype(pd.CategoricalDtype(range(1, 8), ordered=True))
    model = ImpreciseTreeClassifier(neighbors=1, max_depth=1).fit(frame, y)
    assert model.rules().startswith("dose in {1, 2, 3}  [in part: 4 67%, 5 33%]\n")


def test_long_lists_of_levels_are_cut_short():
    codes = np.repeat(np.arange(100, 140), 20)
    model = ImpreciseTreeClassifier(neighbors=0).fit(
        pd.DataFrame({"c": codes.astype(str)}), codes % 2
    )
    assert model.rules().startswith("c in {100, 102, 104, 106, 108, 110, 112, 114 and 12 more}\n")


def test_the_plot_draws_every_threshold_on_the_right_axis(stump):
    ax = stump.plot(X, y)
    plt.close(ax.figure)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("flat", "dose")
    np.testing.assert_array_equal(lines(ax, "thresholds")[:, :, 1].T, [[3.5, 4.5, 5.5]] * 2)
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["ill", "well"]

    given = Figure().subplots()
    assert stump.plot(X, features=["dose", 2], ax=given) is given
    np.testing.assert_allclose(lines(given, "splits"), [[[4.5, -0.05], [4.5, 1.05]]])


def test_a_split_is_drawn_only_within_its_parents_side():
    grid = np.mgrid[:10, :10].reshape(2, -1).T
    target = np.where(grid[:, 0] < 5, 0, 10 + (grid[:, 1] > 2))
    model = ImpreciseTreeRegressor(neighbors=0).fit(grid, target)
    ax = model.plot(grid, target, ax=Figure().subplots())
    np.testing.assert_allclose(lines(ax, "splits")[1], [[4.5, 2.5], [9.45, 2.5]])
    assert len(lines(model.plot(grid, max_depth=1, ax=Figure().subplots()), "splits")) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_names_stay_text(classes):
    odd = np.repeat([r"$\nope{$", "_under", "two\nlines\x1b[2J"], 10)
    frame = pd.DataFrame({r"$\bad{$": odd, "$a$ or $b$": np.arange(30.0) % 2})
    labels = odd if classes == 3 else np.where(odd == "_under", odd, r"$\nope{$")
    model = ImpreciseTreeClassifier().fit(frame, labels)
    assert "\x1b" not in model.rules()
    assert len(model.rules().splitlines()) == 2 * model.get_n_leaves() - 1

    ax = model.plot(frame, labels, ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="png")  # parsing any of these as mathtext would fail
    assert not ax.yaxis.label.get_parse_math()
    assert "_under" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert r"$\nope{$" in [text.get_text() for text in ax.get_xticklabels()]


@pytest.mark.parametrize("features", [["dose"], ["dose", 1], ["dose", "nope"], [0, 3], "ab", 1])
def test_bad_features_are_refused(stump, features):
    with pytest.raises(ValueError, match="two different columns"):
        stump.plot(X, features=features)


def test_the_plot_needs_two_features_and_a_label_for_each_row(stump):
    with pytest.raises(ValueError, match="one value per row"):
        stump.plot(X, y[1:])
    with pytest.raises(ValueError, match="needs two features"):
        stump.fit(X[["dose"]], y).plot(X[["dose"]])
