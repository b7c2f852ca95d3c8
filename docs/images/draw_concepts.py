"""Draws concepts.png."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import uqframe as uq

ROWS = {
    "Members agree\non a toss-up": [0.50, 0.52, 0.54, 0.56, 0.58, 0.60],
    "Members\ndisagree": [0.04, 0.12, 0.45, 0.80, 0.92, 0.97],
}
AGENTS = {
    "probabilistic": "Probabilistic agent:\none distribution",
    "bayes": "Bayesian agent:\nweighted members",
    "levi": "Levi agent:\na set of distributions",
}

figure, axes = plt.subplots(2, 3, figsize=(10, 3.6), sharex=True, layout="constrained")
for line, (label, yes) in zip(axes, ROWS.items(), strict=True):
    members = uq.Members([np.column_stack([1 - np.array(yes), yes])])
    interval = uq.compose(members).bounds(members).xs(1, axis=1, level=1).iloc[0]
    line[0].plot(members.point[0, 1], 0, "D", color="C3", markersize=9)
    line[1].plot(yes, np.zeros(len(yes)), "o", color="C0", alpha=0.7, markersize=9)
    line[2].plot(interval, [0, 0], color="C2", linewidth=10, solid_capstyle="butt")
    line[0].set_ylabel(label, rotation=0, ha="right", va="center")
    for ax, name in zip(line, AGENTS, strict=True):
        bits = uq.quantify(members, measures=name).iloc[0]
        text = f"aleatoric {bits['aleatoric']:.2f}    epistemic {bits['epistemic']:.2f}"
        ax.text(0.5, 0.75, text, ha="center", transform=ax.transAxes)
        ax.axhline(0, color="0.8", zorder=0)
        ax.set(xlim=(0, 1), ylim=(-1, 1.6), yticks=[])
        ax.spines[["top", "left", "right"]].set_visible(False)
for top, bottom, title in zip(*axes, AGENTS.values(), strict=True):
    top.set_title(title, fontsize=10, fontweight="bold")
    bottom.set_xlabel("probability of “yes”")
figure.savefig(Path(__file__).with_name("concepts.png"), dpi=100)
