"""A tree as text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from uqframe.tables import Schema
from uqframe_plugins._shared.arrays import Array
from uqframe_plugins.imprecise._encoding import column_name
from uqframe_plugins.imprecise._structure import Tree

_MOST_LISTED = 8


def write_rules(tree: Tree, schema: Schema, classes: Array | None, max_depth: float) -> str:
    levels = {column: list(positions) for column, positions in schema.categories.items()}
    lines = []
    # With each node goes the range of each category's positions that can still reach it.
    pending = [(0, "", {column: range(len(names)) for column, names in levels.items()})]
    while pending:
        index, answer, reachable = pending.pop()
        node = tree.nodes[index]
        column = int(node["feature"])
        if column < 0:
            text = _leaf(tree, node, classes)
        elif node["depth"] >= max_depth:
            text = f"... further splits left out, weight {_weight(node)}"
        else:
            text = printable(column_name(schema, column)) + " "
            yes = no = reachable
            if column not in levels:
                text += _numeric_test(node)
            elif node["unordered"]:
                text += f"is {printable(levels[column][int(node['center'])])}"
            else:
                span = reachable[column]
                text += _level_test(tree, node, levels[column], span)
                yes = reachable | {column: range(span.start, min(int(node["high"]) + 1, span.stop))}
                no = reachable | {column: range(max(int(node["low"]) + 1, span.start), span.stop)}
            pending += [(node["left"] + 1, "no:  ", no), (node["left"], "yes: ", yes)]
        lines.append("|".join(["  "] * node["depth"]) + answer + text)
    return "\n".join(lines)


def printable(label: object) -> str:
    """A user's text with line breaks and terminal controls spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))


def _leaf(tree: Tree, node: Any, classes: Array | None) -> str:
    value = tree.values[node["left"]]
    if classes is None:
        outcome = f"{value[0]:.6g}"
    else:
        outcome = f"{printable(classes[value.argmax()])} ({value.max():.0%})"
    return f"leaf {node['left']}: {outcome}, weight {_weight(node)}"


def _weight(node: Any) -> str:
    return f"{node['weight']:.1f}" if node["weight"] >= 1 else f"{node['weight']:.2g}"


def _numeric_test(node: Any) -> str:
    low, center, high = (_number(node[end], node["margin"]) for end in ("low", "center", "high"))
    count = node["stop"] - node["first"]
    return f"<= {center}" + (f"  [{count} thresholds from {low} to {high}]" if count > 1 else "")


def _number(value: float, margin: float) -> str:
    """Four digits, or as many more as it takes to keep the nearest training rows on their sides."""
    digits = next(n for n in range(4, 18) if abs(float(f"{value:.{n}g}") - value) < margin)
    return repr(float(f"{value:.{digits}g}")).removesuffix(".0")


def _level_test(tree: Tree, node: Any, levels: list[Any], reachable: range) -> str:
    thresholds, shares = tree.band(node)
    whole = range(reachable.start, min(math.floor(node["low"]) + 1, reachable.stop))
    split = range(max(whole.stop, reachable.start), min(int(node["high"]) + 1, reachable.stop))
    text = f"in {{{_listed([printable(levels[i]) for i in whole[:_MOST_LISTED]], len(whole))}}}"
    parts = [
        f"{printable(levels[i])} {shares[np.searchsorted(thresholds, i)]:.0%}"
        for i in split[:_MOST_LISTED]
    ]
    return text + (f"  [in part: {_listed(parts, len(split))}]" if parts else "")


def _listed(shown: Sequence[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")
