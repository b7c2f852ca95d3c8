"""Slow, literal versions of the credal measures, which share no code with the package."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import entr


def entropy(q):
    return entr(np.maximum(q, 0)).sum(axis=-1) / math.log(2)


def random_members(seed, rows, members, classes, *, weighted=False, concentration=1.0):
    generator = np.random.default_rng(seed)
    proba = generator.dirichlet(np.full(classes, concentration), (rows, members))
    weights = generator.uniform(0.1, 1, (rows, members)) if weighted else np.ones((rows, members))
    return proba, weights


def prior_vertices(members, delta):
    """Corners of the box that sum to 1: every coordinate but one sits on a bound."""
    if math.isinf(delta):
        return np.eye(members)
    low, high = 1 / (delta * members), delta / members
    corners = np.array(list(itertools.product([low, high], repeat=members - 1)))
    rest = 1 - corners.sum(axis=1)
    fits = (rest >= low - 1e-12) & (rest <= high + 1e-12)
    return np.vstack([np.insert(corners[fits], m, rest[fits], axis=1) for m in range(members)])


def vertices(proba, weights, delta, priors=None):
    """One row's credal set, as points whose hull it is."""
    present = weights > 0
    priors = prior_vertices(present.sum(), delta) if priors is None else priors
    posterior = priors * weights[present]
    return posterior @ proba[present] / posterior.sum(axis=1, keepdims=True)


def least_by_linear_program(values, weights, delta):
    """The least posterior mean of `values`, by the Charnes-Cooper transformation."""
    n = len(values)
    eye, ones = np.eye(n), np.ones((n, 1))
    box = np.block([[eye, -ones * delta / n], [-eye, ones / (delta * n)]])
    sums = [[*weights, 0], [*np.ones(n), -1]]
    result = linprog(
        [*(values * weights), 0], box, np.zeros(2 * n), sums, [1, 0], method="highs-ds"
    )
    assert result.success
    return result.fun


def hartley_by_mobius(lower_probability, classes):
    subsets = [
        frozenset(subset)
        for size in range(1, classes + 1)
        for subset in itertools.combinations(range(classes), size)
    ]
    capacity = {subset: lower_probability(sorted(subset)) for subset in subsets}
    return math.fsum(
        (-1) ** len(outer - inner) * capacity[inner] * math.log2(len(outer))
        for outer in subsets
        for inner in subsets
        if inner <= outer
    )


def upper_entropy_by_slsqp(proba, weights, delta):
    """Maximise over the posterior, in which the objective is concave and the set a polytope."""
    n = len(weights)
    constraints = [{"type": "eq", "fun": lambda w: w.sum() - 1, "jac": lambda w: np.ones(n)}]
    if math.isfinite(delta):
        prior, total = np.diag(1 / weights), np.tile(1 / weights, (n, 1))
        box = np.vstack([total * delta / n - prior, prior - total / (delta * n)])
        constraints.append({"type": "ineq", "fun": lambda w: box @ w, "jac": lambda w: box})
    result = minimize(
        lambda w: -entropy(w @ proba),
        weights / weights.sum(),
        jac=lambda w: proba @ (np.log2(np.maximum(w @ proba, 1e-30)) + 1 / math.log(2)),
        bounds=[(0, 1)] * n,
        constraints=constraints,
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return -result.fun


def trimmed_range(proba, weights, trim):
    """One row's bounds, for whole weights: repeat each member, sort, and cut off both ends."""
    ranked = np.sort(np.repeat(proba, weights, axis=0), axis=0)
    cut = math.floor(round(trim * len(ranked), 9))
    mean = ranked.mean(axis=0)
    return np.minimum(ranked[cut], mean), np.maximum(ranked[-1 - cut], mean)


def interval_vertices(lower, upper):
    """Corners of the box that sum to 1: every class but one sits on a bound."""
    corners = np.array(list(itertools.product(*zip(lower, upper, strict=True))))
    found = []
    for free in range(len(lower)):
        points = corners.copy()
        points[:, free] += 1 - corners.sum(axis=1)
        fits = (points[:, free] >= lower[free] - 1e-12) & (points[:, free] <= upper[free] + 1e-12)
        found.append(points[fits])
    return np.vstack(found)


def flattest_by_bisection(lower, upper):
    low, high = 0.0, 1.0
    for _ in range(100):
        level = (low + high) / 2
        low, high = (level, high) if np.clip(level, lower, upper).sum() < 1 else (low, level)
    return np.clip(level, lower, upper)
