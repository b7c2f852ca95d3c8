"""A tree's bands of thresholds over two features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D

from uqframe.tables import Schema
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins.imprecise._encoding import column_name
from uqframe_plugins.imprecise._rules import printable
from uqframe_plugins.imprecise._structure import Tree

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_CENTER: dict[str, Any] = {"color": "black", "linewidth": 1.5, "zorder": 3}
_NEIGHBOR: dict[str, Any] = {"color": "0.55", "linewidth": 0.6, "linestyle": "--", "zorder": 1}
_MARKERS = "o^sDvPX"
_MOST_LABELS = 20


def draw(
    tree: Tree,
    schema: Schema,
    classes: Array | None,
    values: Array,
    y: Any,
    features: Sequence[str | int] | None,
    max_depth: float,
    ax: Axes | None,
) -> Axes:
    pair = _choose_pair(tree, schema, features)
    if y is not None:
        y = np.asarray(y, dtype=float if classes is None else None)
        if y.shape != (len(values),):
            raise ValueError(f"y must have one value per row, ({len(values)},); got {y.shape}.")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]

    view = np.array([_extent(values[:, column], schema.categories.get(column)) for column in pair])
    _draw_splits(ax, tree, pair, view, max_depth)
    entries = _draw_rows(ax, values[:, pair], y, is_numeric=classes is None)
    entries += [(Line2D([], [], **_CENTER), "split"), (Line2D([], [], **_NEIGHBOR), "its band")]
    # The labels are set afterwards, because a legend drops those that start with an underscore.
    legend = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), loc="best")
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **_PLAIN)
    for axis, column in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        axis.set_label_text(printable(column_name(schema, column)), **_PLAIN)
        if levels := list(schema.categories.get(column, ())):
            shown = range(0, len(levels), -(-len(levels) // _MOST_LABELS))
            axis.set_ticks(shown, [printable(levels[i]) for i in shown], **_PLAIN)
    ax.set(xlim=view[0], ylim=view[1])
    return ax


def _choose_pair(tree: Tree, schema: Schema, features: Sequence[str | int] | None) -> list[int]:
    if schema.count < 2:
        raise ValueError("The plot needs two features, and this tree has one. Use rules().")
    if features is None:
        return sorted(np.argsort(-tree.importances(schema.count), kind="stable")[:2].tolist())
    names = [column_name(schema, column) for column in range(schema.count)]
    known: dict[Any, int] = {key: i for i, name in enumerate(names) for key in (i, name)}
    pair = [known.get(feature, -1) for feature in features] if np.iterable(features) else []
    if isinstance(features, str) or len(pair) != 2 or -1 in pair or pair[0] == pair[1]:
        raise ValueError(
            f"features must be two different columns, by position or by name ({names[:10]}); "
            f"got {features!r}."
        )
    return pair


def _extent(column: Array, levels: Sequence[Any] | None) -> tuple[float, float]:
    if levels:
        return -0.5, len(levels) - 0.5
    known = column[~np.isnan(column)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    margin = 0.05 * (high - low or abs(high) or 1.0)
    return low - margin, high + margin


def _draw_rows(ax: Axes, points: Array, y: Array | None, is_numeric: bool) -> list[tuple[Any, str]]:
    """Scatter the rows; return the entries for the legend."""
    style: dict[str, Any] = {"s": 20, "linewidths": 0, "zorder": 2}
    if y is None or is_numeric:
        dots = ax.scatter(points[:, 0], points[:, 1], c=y, **style)
        if y is not None:
            ax.figure.colorbar(dots, ax=ax)
        return []
    entries = []
    for i, label in enumerate(np.unique(y)):
        color, marker = colormaps["tab10"](i % 10), _MARKERS[i % len(_MARKERS)]
        rows = points[y == label]
        dots = ax.scatter(rows[:, 0], rows[:, 1], color=color, marker=marker, **style)
        entries.append((dots, printable(label)))
    return entries if len(entries) <= _MOST_LABELS else []


def _draw_splits(ax: Axes, tree: Tree, pair: list[int], view: Array, max_depth: float) -> None:
    centers, neighbors, bands = [], [], []
    for node, axis, box in _splits(tree, pair, view, max_depth):
        if node["unordered"]:
            centers += [_line(node["center"] + step, axis, box) for step in (-0.5, 0.5)]
            continue
        centers.append(_line(node["center"], axis, box))
        neighbors += [_line(threshold, axis, box) for threshold in tree.band(node)[0]]
        bands.append(_line(node["low"], axis, box) + _line(node["high"], axis, box)[::-1])
    ax.add_collection(PolyCollection(bands, facecolor="black", alpha=0.06, zorder=0, gid="bands"))
    ax.add_collection(LineCollection(neighbors, gid="thresholds", **_NEIGHBOR))
    ax.add_collection(LineCollection(centers, gid="splits", **_CENTER))


def _splits(
    tree: Tree, pair: list[int], view: Array, max_depth: float
) -> Iterator[tuple[Any, int, Array]]:
    """Each split on the two features, its axis, and the box that its ancestors' centres leave."""
    pending = [(0, view)]
    while pending:
        index, box = pending.pop()
        node = tree.nodes[index]
        if node["feature"] < 0 or node["depth"] >= max_depth:
            continue
        left, right = box.copy(), box.copy()
        if node["feature"] in pair:
            axis = pair.index(node["feature"])
            yield node, axis, box
            if node["unordered"]:
                left[axis] = node["center"] - 0.5, node["center"] + 0.5
            else:
                left[axis, 1] = right[axis, 0] = np.clip(node["center"], *box[axis])
        pending += [(node["left"] + 1, right), (node["left"], left)]


def _line(position: float, axis: int, box: Array) -> list[tuple[float, float]]:
    """Across the box, at `position` on `axis`."""
    return [(end, position) if axis else (position, end) for end in box[1 - axis]]
