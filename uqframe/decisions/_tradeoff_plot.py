"""A picture of what each review rate buys."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

_COLOUR = "#0072b2"
_LABELS = {"error": "error among automatic decisions", "cost": "cost per row"}


def plot_tradeoff(table: pd.DataFrame, y: str, ax: Axes | None) -> Axes:
    if y not in _LABELS:
        raise ValueError(f"y must be 'error' or 'cost'; got {y!r}.")
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(5.6, 3.6), layout="constrained")
    rates, facts = table["review_rate"], table.attrs
    band = f"{100 * facts['confidence']:g}% interval"
    ax.plot(rates, table[y], color=_COLOUR, marker="o", ms=3, label="observed")
    ax.fill_between(rates, table[f"{y}_low"], table[f"{y}_high"], fc=(_COLOUR, 0.2), label=band)
    own = f"this gate: {facts['review_rate']:.0%}"
    ax.axvline(facts["review_rate"], color="#d55e00", ls="--", lw=1.2, label=own)
    ax.set(xlim=(-0.01, 1.01), ylim=(0, None), xlabel="rows sent to review", ylabel=_LABELS[y])
    for axis in [ax.xaxis, ax.yaxis] if y == "error" else [ax.xaxis]:
        axis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
