"""A logistic regression, which follows a trend where the kernel falls back to the average."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from uqframe._math.arrays import Array
from uqframe.opinion._sample import AdviserRows
from uqframe.opinion._space import steady_product

_FOLDS = 8
_MOST_WORK = 2**25  # rows times classes times columns
_FARTHEST = 4.0  # standard deviations


def fit_linear(sample: AdviserRows, random: np.random.Generator) -> tuple[Array, Array]:
    """Coefficients (classes, columns + 1), and every row's logits from a fit without it."""
    work = (sample.classes or 1) * max(sample.values.shape[1], 32)
    rows = sample.draw(max(_MOST_WORK // work, 1000), random)
    part = sample.take(rows)
    coefficients = _coefficients(part)
    logits = linear_logits(sample.values, coefficients)
    for training, held in part.folds(_FOLDS, random):
        relatives = np.isin(sample.groups, sample.groups[rows[held]])
        others = _coefficients(part.take(training))
        logits[relatives] = linear_logits(sample.values[relatives], others)
    return coefficients, logits


def linear_logits(values: Array, coefficients: Array) -> Array:
    logits: Array = steady_product(_bounded(values), coefficients[:, 1:].T) + coefficients[:, 0]
    return logits


def _bounded(values: Array) -> Array:
    return np.asarray(values.clip(-_FARTHEST, _FARTHEST), np.float64)


def _coefficients(sample: AdviserRows) -> Array:
    coefficients = np.zeros((sample.classes or 1, sample.values.shape[1] + 1))
    coefficients[:, 0] = -np.log(len(sample))  # for a class that these rows lack
    present = np.unique(sample.target)
    if len(present) == 1:
        coefficients[present, 0] = 0
        return coefficients
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=0.5, tol=1e-3, max_iter=50)
        model.fit(_bounded(sample.values), sample.target, sample.weights)
    fitted = np.column_stack([model.intercept_, model.coef_])
    coefficients[present] = np.vstack([-fitted, fitted]) / 2 if len(present) == 2 else fitted
    return coefficients
