"""Checked training rows, sorted once, from which any number of trees can be grown."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from uqframe.tables import Schema
from uqframe_plugins._shared.arrays import Array, frozen
from uqframe_plugins.imprecise import _grow
from uqframe_plugins.imprecise._encoding import (
    checked_rows,
    encode,
    is_ordered,
    learn_schema,
    ranked,
)
from uqframe_plugins.imprecise._structure import NODE, Tree

WEIGHT_LIMIT = 1e100  # sums of weights get multiplied, and must stay finite
_CRITERIA = {"entropy": _grow.ENTROPY, "idm": _grow.IDM}


@dataclass(frozen=True, eq=False)
class Training:
    schema: Schema
    classes: Array | None  # None in regression
    sample: _grow.Sample
    weight: Array
    order: Array  # (features, rows)
    settings: _grow.Settings
    smoothing: float
    exponent: int  # a numeric target is divided by 2 ** exponent, which is exact

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        neighbors_per_root: float,
        features_per_node: Callable[[int], int],
    ) -> Self:
        """Check the input, and leave `model`, which gives the parameters, as it is."""
        X = checked_rows(X)
        classes, target = _targets(model, y)
        check_consistent_length(X, target)
        weight = _weights(sample_weight, len(target), model.min_leaf_weight)
        min_gain, exponent = float(model.min_gain), 0
        if classes is None:
            target = np.where(weight > 0, target, 0.0)
            exponent = math.frexp(np.abs(target).max())[1]
            target = np.ldexp(target, -exponent)
            deviation = target - np.average(target, weights=weight)
            min_gain *= float(np.average(deviation**2, weights=weight))

        schema, sample = _encoded(X, target, weight, 1 if classes is None else len(classes))
        order = np.empty(sample.values.shape[::-1], np.uint32)
        for feature, column in enumerate(sample.values.T):
            order[feature] = np.argsort(column, kind="stable")
        settings = _grow.Settings(
            criterion=_grow.SQUARED_ERROR if classes is None else _CRITERIA[model.criterion],
            neighbors=float(model.neighbors or 0),
            neighbors_per_root=neighbors_per_root if model.neighbors is None else 0.0,
            max_depth=int(min(model.max_depth or len(target), len(target))),
            min_leaf_weight=float(model.min_leaf_weight),
            min_gain=min_gain,
            max_features=features_per_node(schema.count),
        )
        smoothing = 0.0 if classes is None else float(model.smoothing)
        return cls(schema, classes, sample, weight, order, settings, smoothing, exponent)

    def grow(self, seed: int | None = None) -> Tree:
        """A tree on all rows or, given a seed, on a bootstrap sample of those that have weight."""
        random = np.random.default_rng(seed or 0)
        weight = self.weight
        if seed is not None:
            rows = np.flatnonzero(weight)
            weight = weight * np.bincount(random.choice(rows, len(rows)), minlength=len(weight))
        order = self.order
        if not weight.all():
            order = order[(weight > 0)[order]].reshape(len(order), -1)
        *splits, totals = _grow.grow(
            self.sample, frozen(weight), order, self.settings, random, np.empty(0, NODE)
        )
        totals = totals.reshape(-1, self.sample.outputs)
        if self.classes is None:
            return Tree.of(*splits, np.ldexp(totals, self.exponent))
        totals += self.smoothing
        return Tree.of(*splits, totals / totals.sum(axis=1, keepdims=True))


def _targets(model: Any, y: Any) -> tuple[Array | None, Array]:
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    if np.any(pd.isna(np.asarray(y, dtype=object if isinstance(y, list | tuple) else None))):
        raise ValueError("Input y contains NaN or another missing value. Drop those rows.")
    dtype = None if is_classifier(model) else np.float64
    y = np.asarray(y)  # check_array would make floats of pandas' nullable integers and Booleans
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    if not is_classifier(model):
        return None, y
    check_classification_targets(y)
    classes, positions = np.unique(y, return_inverse=True)
    return classes, positions.astype(np.float64)


def _weights(sample_weight: Any, rows: int, min_leaf_weight: float) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weight: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {weight.shape}, expected ({rows},).")
    if weight.min() < 0 or weight.max() > WEIGHT_LIMIT:
        raise ValueError(
            f"sample_weight must lie between 0 and {WEIGHT_LIMIT:g}, as it counts rows; got "
            f"values from {weight.min():g} to {weight.max():g}."
        )
    if not weight.any():
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    if weight.sum() < 2 * min_leaf_weight <= np.count_nonzero(weight):
        warnings.warn(
            f"sample_weight sums to {weight.sum():g}, too little for any split with "
            f"min_leaf_weight={min_leaf_weight:g}. A weight counts rows, so scale the weights to "
            "average 1.",
            stacklevel=4,
        )
    return weight


def _encoded(X: Any, target: Array, weight: Array, outputs: int) -> tuple[Schema, _grow.Sample]:
    """Encode the rows, and price the freedom that a column of many levels gives a split.

    The price is the information needed to state the split: one bit per level to order levels by
    the target, or the choice of one level. Without it, a column of IDs would win every time.
    For L levels that is (L - 2) ln 2 times the node's share of the rows, or ln (L - 1). In
    regression, one nat is twice the node's variance.
    """
    schema = learn_schema(X, weight > 0)
    values = encode(schema, X)
    nominal = [column for column in schema.categories if not is_ordered(X.iloc[:, column])]
    unordered, price = np.zeros(schema.count, bool), np.zeros(schema.count)
    for column in nominal:
        levels = len(schema.categories[column])
        unordered[column] = outputs > 2
        if levels > 2 and outputs > 2:
            price[column] = math.log(levels - 1)
        elif levels > 2:
            price[column] = (levels - 2) * math.log(2) / weight[~np.isnan(values[:, column])].sum()
    if nominal and outputs <= 2:
        schema = ranked(schema, nominal, values, target, weight)
        values = encode(schema, X)
    return schema, _grow.Sample(values, frozen(target), outputs, unordered, price)
