"""Fitting the two built-in advisers, and what they say about rows that they did not see."""

from dataclasses import dataclass

import numpy as np

from uqframe._math.arrays import Array
from uqframe.opinion._ridge import Grid, Solver
from uqframe.opinion._sample import AdviserRows
from uqframe.opinion._space import choose_centres
from uqframe.opinion._trees import MOST_ROWS, Trees, grow

_FEW_ROWS = 2000  # up to which more trees are cheap, and steady what they say out of bag
_TUNING_ROWS = 4000
_MOST_OUTPUTS = 2**23  # rows times classes, for the ridge
_BLOCK_ROWS = 4096
_SAFE_ROWS_PER_COLUMN = 25
_MOST_CROSS_FITTED = 5000  # rows
_FOLDS = 5


@dataclass(frozen=True)
class Advice:
    """What the advisers say about some rows."""

    trees: Array  # (rows, outputs)
    tree_variance: Array
    ridge: Array  # (rows, outputs)
    leverage: Array  # the ridge's variance over that of the noise


@dataclass(frozen=True)
class Advisers:
    trees: Trees
    solver: Solver
    penalty: float
    held_out: Advice
    rows: float  # that the ridge was fitted on
    central: Array  # the rows that are its centres
    radius: float  # the squared distance from them within which ordinary rows lie


def fit_advisers(
    sample: AdviserRows,
    shares: tuple[float, ...],
    grid: Grid,
    random: np.random.Generator,
    threads: int,
) -> Advisers:
    effort = 2 if len(sample) <= _FEW_ROWS else 1
    grown = grow(sample, random, threads, shares=shares, effort=effort)
    rows = sample.draw_groups(min(MOST_ROWS, _MOST_OUTPUTS // (sample.classes or 1)), random)
    part = sample.take(rows)
    central, radius = choose_centres(part, grown.importances**grid.power, grid.centres, random)
    centres = part.values[central]
    solver, gamma, penalty = _tuned(part, grown.importances, grid, centres, random)

    mean, leverage = np.empty_like(grown.mean), np.empty(len(sample))
    if _few_for_the_width(part):
        penalty, mean[rows], leverage[rows] = _cross_fitted(
            part, max(shares), gamma, grid, centres, random, threads
        )
    else:
        mean[rows], leverage[rows] = solver.held_out(penalty, np.arange(len(rows)))
    ridge = solver.ridge(penalty)
    rest = np.delete(np.arange(len(sample)), rows)
    for at in range(0, len(rest), _BLOCK_ROWS):
        block = rest[at : at + _BLOCK_ROWS]
        mean[block], leverage[block], _ = ridge.read(sample.values[block])
    advice = Advice(grown.mean, grown.variance, mean, leverage)
    return Advisers(grown.trees, solver, penalty, advice, part.size, rows[central], radius)


def _tuned(
    sample: AdviserRows, importances: Array, grid: Grid, centres: Array, random: np.random.Generator
) -> tuple[Solver, float, float]:
    """The kernel's width and the penalty with the least error on rows left out."""
    trial = sample.take(sample.draw(_TUNING_ROWS, random))
    best = None
    for gamma in grid.gammas:
        solver = Solver(trial, importances, gamma, grid, centres)
        error, penalty = _best_penalty(solver, trial, grid)
        if best is None or error < best[0]:
            best = error, solver, gamma, penalty
        elif gamma >= grid.gammas[-2]:  # the narrowest is tried only if narrower has been better
            break
    assert best is not None
    _, solver, gamma, penalty = best
    if len(trial) < len(sample):
        solver = Solver(sample, importances, gamma, grid, centres)
    return solver, gamma, penalty


def _best_penalty(solver: Solver, sample: AdviserRows, grid: Grid) -> tuple[float, float]:
    rows, outputs = np.arange(len(sample)), sample.outputs()
    return min(
        (sample.mean(np.square(solver.held_out(penalty, rows)[0] - outputs).sum(axis=1)), penalty)
        for penalty in grid.penalties
    )


def _few_for_the_width(sample: AdviserRows) -> bool:
    columns = sample.values.shape[1]
    is_affordable = len(sample) <= _MOST_CROSS_FITTED
    return is_affordable and columns > 1 and sample.n_groups < _SAFE_ROWS_PER_COLUMN * columns


def _cross_fitted(
    sample: AdviserRows,
    share: float,
    gamma: float,
    grid: Grid,
    centres: Array,
    random: np.random.Generator,
    threads: int,
) -> tuple[float, Array, Array]:
    """The best penalty and its held-out outputs, with importances from other rows' labels.

    Among many columns some match the labels by chance. A kernel stretched along those seems
    right even on a row that it leaves out, if that row helped to choose them.
    """
    outputs = sample.outputs()
    folds = []
    errors = np.zeros(len(grid.penalties))
    for training, held in sample.folds(_FOLDS, random):
        trees = grow(sample.take(training), random, threads, shares=[share], effort=1 / _FOLDS)
        solver = Solver(sample, trees.importances, gamma, grid, centres)
        folds.append((solver, held))
        for i, penalty in enumerate(grid.penalties):
            squares = np.square(solver.held_out(penalty, held)[0] - outputs[held])
            errors[i] += sample.weights[held] @ squares.sum(axis=1)
    penalty = grid.penalties[errors.argmin()]
    mean, leverage = np.empty_like(outputs), np.empty(len(sample))
    for solver, held in folds:
        mean[held], leverage[held] = solver.held_out(penalty, held)
    return penalty, mean, leverage
