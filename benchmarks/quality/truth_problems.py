"""Problems whose true class probabilities are known. Each maps (random, rows) to (X, proba)."""

import functools

import numpy as np
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale


def binary(p):
    return np.column_stack([1 - p, p])


def labels(random, proba):
    return (random.random((len(proba), 1)) > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)


def smooth_logit(random, rows):
    X = random.normal(size=(rows, 5))
    return X, binary(expit(1.5 * X[:, 0] + np.sin(2 * X[:, 1]) - X[:, 2] * X[:, 3] / 2))


def xor(random, rows):
    X = random.uniform(-1, 1, (rows, 6))
    return X, binary(np.where(X[:, 0] * X[:, 1] > 0, 0.9, 0.1))


def regional_noise(random, rows):
    X = random.uniform(-1, 1, (rows, 4))
    flipped = 0.25 * (X[:, 1] + 1)
    return X, binary(np.where(X[:, 0] > 0, 1 - flipped, flipped))


def coin_flips(random, rows):
    return random.normal(size=(rows, 5)), np.full((rows, 2), 0.5)


def dice(random, rows):
    return random.normal(size=(rows, 5)), np.tile([0.6, 0.25, 0.15], (rows, 1))


def no_noise(random, rows):
    X = random.normal(size=(rows, 4))
    return X, binary(1.0 * (X[:, 0] ** 2 + X[:, 1] ** 2 > 1.4))


def gaussians(classes, width, random, rows):
    means = 1.3 * np.random.default_rng(classes).normal(size=(classes, width))
    X = means[random.integers(classes, size=rows)] + random.normal(size=(rows, width))
    return X, softmax(-np.square(X[:, np.newaxis] - means).sum(axis=2) / 2, axis=1)


def small_tree(random, rows):
    X = random.normal(size=(rows, 41))
    left, right = np.where(X[:, 1] > 0.5, 0.7, 0.05), np.where(X[:, 2] > -0.3, 0.95, 0.4)
    return X, binary(np.where(X[:, 0] > 0, right, left))


def rare_positives(random, rows):
    X = random.normal(size=(rows, 6))
    return X, binary(expit(1.5 * X[:, 0] + X[:, 1] - 4))


def sharp_boundary(random, rows):
    X = random.normal(size=(rows, 8))
    return X, binary(expit(3 * X.sum(axis=1)))


@functools.cache
def _teacher(load, strength):
    X, y = load(return_X_y=True)
    return scale(X), LogisticRegression(C=strength, max_iter=1000).fit(scale(X), y)


def taught(load, strength, random, rows):
    """Real features, jittered, with labels drawn from a model that was fitted to the real ones."""
    X, teacher = _teacher(load, strength)
    X = X[random.integers(len(X), size=rows)] + 0.3 * random.normal(size=(rows, X.shape[1]))
    return X, teacher.predict_proba(X)


def muddled_digits(random, rows):
    """Four real digits, of which two are labelled by a coin."""
    X, y = load_digits(n_class=4, return_X_y=True)
    drawn = random.integers(len(X), size=rows)
    proba = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]])[y[drawn]]
    return X[drawn] + 2 * random.normal(size=(rows, X.shape[1])), proba


def strips(random, rows, shares=(0.49, 0.49, 0.02)):
    """Along the first column: a learnable strip, coin flips, and a learnable strip of few rows."""
    strip = random.choice(3, rows, p=shares)
    X = random.uniform(-1, 1, (rows, 3))
    X[:, 0] = strip + random.random(rows)
    logits = np.choose(strip, [6 * X[:, 1], 0, 6 * np.sin(3 * X[:, 2])])
    return X, binary(expit(logits))


def islands(random, rows, shares=(0.49, 0.49, 0.02)):
    """As `strips`, but clouds in five columns, of which the second holds the coin flips."""
    island = random.choice(3, rows, p=shares)
    X = random.normal(size=(rows, 5)) + 5 * np.eye(3, 5)[island]
    logits = np.choose(island, [3 * (X[:, 3] + X[:, 4]), 0, 4 * X[:, 3] * X[:, 4]])
    return X, binary(expit(logits))


def noisy_ring(random, rows):
    X = random.normal(size=(rows, 5))
    in_ring = np.abs(np.hypot(X[:, 0], X[:, 1]) - 1.2) < 0.4
    return X, binary(np.where(in_ring, 0.5, expit(5 * X[:, 2])))


def waves(random, rows):
    X = random.uniform(-2, 2, (rows, 4))
    logits = [2 * np.sin(2 * X[:, 0]), 2 * np.cos(2 * X[:, 1]), X[:, 0] * X[:, 2]]
    return X, softmax(np.column_stack(logits), axis=1)


def skewed(random, rows):
    X = random.lognormal(0, 1.2, (rows, 8))
    return X, binary(expit(np.log(X[:, :3]) @ [1.5, -1, 0.7]))


def rules(random, rows):
    X = random.integers(2, size=(rows, 12)).astype(float)
    return X, binary(0.1 + 0.5 * X[:, 0] * X[:, 1] + 0.35 * (X[:, 2] != X[:, 3]))


TUNING = {
    "smooth logit": smooth_logit,
    "xor": xor,
    "regional noise": regional_noise,
    "coin flips": coin_flips,
    "dice": dice,
    "no noise": no_noise,
    "4 gaussians": functools.partial(gaussians, 4, 3),
    "7 gaussians": functools.partial(gaussians, 7, 5),
    "small tree": small_tree,
    "rare positives": rare_positives,
    "sharp boundary": sharp_boundary,
    "taught cells": functools.partial(taught, load_breast_cancer, 0.05),
    "muddled digits": muddled_digits,
    "strips": strips,
}
# No choice in the method was made on these.
KEPT_APART = {
    "noisy ring": noisy_ring,
    "waves": waves,
    "skewed": skewed,
    "rules": rules,
    "taught digits": functools.partial(taught, load_digits, 0.01),
    "islands": islands,
}
