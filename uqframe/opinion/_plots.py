"""Pictures of whether an opinion's claims come true."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy import stats

from uqframe._math.arrays import Array

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"
_EDGES = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8])
_FEWEST_ROWS = 10
_MOST_INTERVALS = 300


def reliability(claims: dict[str, Array], wrong: Array, weights: Array, ax: Axes | None) -> Axes:
    """`claims` holds error probabilities, by whose they are."""
    ax = ax or plt.subplots(layout="constrained")[1]
    reach = 0.1
    for (name, claimed), colour in zip(claims.items(), (_BLUE, _ORANGE), strict=False):
        bins = _bins(claimed, weights)
        rows, expected, errors = (np.bincount(bins, weights * one) for one in (1, claimed, wrong))
        low, high = stats.beta.interval(0.9, errors + 0.5, rows - errors + 0.5)
        ax.vlines(expected / rows, low, high, colour, alpha=0.4)
        label = f"{name}: expects {expected.sum() / rows.sum():.1%}"
        ax.plot(expected / rows, errors / rows, "o-", color=colour, label=label, clip_on=False)
        reach = max(reach, high.max(), (expected / rows).max())
    ax.axline((0, 0), slope=1, color=_GREY, linestyle=":", label="as claimed")
    ax.set(xlim=(0, min(1.05 * reach, 1)), ylim=(0, min(1.05 * reach, 1)))
    ax.set(xlabel="Error probability", ylabel="Predictions that were wrong, with 90% intervals")
    ax.set_title(f"The model is wrong on {np.average(wrong, weights=weights):.1%} of the rows")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(frameon=False, loc="lower right")
    return ax


def intervals(frame: pd.DataFrame, truth: Array, coverage: float, ax: Axes | None) -> Axes:
    """`frame` is from `predict_interval`."""
    ax = ax or plt.subplots(layout="constrained")[1]
    centre, lower, upper = frame[["centre", "lower", "upper"]].to_numpy().T
    inside = (lower <= truth) & (truth <= upper)
    shown = np.argsort(centre)[
        np.linspace(0, len(truth) - 1, min(len(truth), _MOST_INTERVALS), dtype=int)
    ]
    place = np.arange(len(shown))
    ax.vlines(place, lower[shown], upper[shown], _BLUE, alpha=0.35, label="interval")
    kinds: list[tuple[Array, dict[str, Any]]] = [
        (inside[shown], {"color": "black", "s": 5, "label": "true value, inside"}),
        (
            ~inside[shown],
            {"color": _ORANGE, "s": 18, "marker": "x", "label": "true value, outside"},
        ),
    ]
    for chosen, style in kinds:
        ax.scatter(place[chosen], truth[shown][chosen], zorder=3, **style)
    which = "Rows" if len(shown) == len(truth) else f"{len(shown)} of the rows"
    ax.set(xlabel=f"{which}, in order of the centre", ylabel="Target", xticks=[])
    ax.set_title(f"{100 * coverage:.4g}% intervals hold {inside.mean():.1%} of {len(truth):,} rows")
    ax.legend(frameon=False, loc="upper left")
    return ax


def _bins(claimed: Array, weights: Array) -> Array:
    """Narrow near 0, where most rows lie. One with few rows joins its neighbour."""
    bins = np.digitize(claimed, _EDGES)
    merged, last, held = np.zeros(len(_EDGES) + 1, np.intp), 0, 0.0
    sizes = np.bincount(bins, weights, len(merged))
    for at, size in enumerate(sizes):
        if held >= _FEWEST_ROWS and sizes[at:].sum() >= _FEWEST_ROWS:
            last, held = last + 1, 0.0
        merged[at], held = last, held + size
    return np.asarray(merged[bins])
