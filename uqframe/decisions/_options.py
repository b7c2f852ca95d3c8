"""A gate's parameters, checked before any slow work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from uqframe._plugins.choosing import Adapters, Agents
from uqframe.decisions._costs import CostTable, check_cost, check_table
from uqframe.interfaces import Measure
from uqframe.registry import Registry, or_default

AUTO = "auto"


@dataclass(frozen=True)
class Options:
    """As `SelectiveClassifier` describes them."""

    estimator: Any
    measure: str | Measure
    review_rate: float | None
    max_error: float | Mapping[Any, float] | None
    review_cost: float | None
    costs: CostTable | None
    confidence: float
    novelty: float | None
    holdout: float
    cv: Any
    agent: Agents
    adapter: Adapters
    n_jobs: int | None
    registry: Registry | None
    random_state: Any

    def __post_init__(self) -> None:
        self._check_goal()
        self._check_novelty()
        _check_share("confidence", self.confidence)
        _check_share("holdout", self.holdout)
        _check_cv(self.cv)
        if self.measure != AUTO and not isinstance(self.measure, Measure):
            or_default(self.registry).measure(self.measure)

    def _check_goal(self) -> None:
        goals = ("review_rate", "max_error", "review_cost")
        given = [name for name in goals if getattr(self, name) is not None]
        if len(given) != 1:
            got = f"{'both ' * (len(given) == 2)}{' and '.join(given)}" or "neither"
            raise ValueError(
                "Give exactly one of review_rate (the share of rows to send to review), max_error "
                f"(the error allowed among the rest) and review_cost (that of one review); "
                f"got {got}."
            )
        if self.costs is not None:
            check_table(self.costs)
        if self.review_rate is not None:
            _check_share("review_rate", self.review_rate, zero=True, one=True)
        elif self.review_cost is not None:
            check_cost("review_cost", self.review_cost)
            if self.measure != AUTO:
                raise ValueError(
                    "review_cost sends rows to review by their expected cost, so the measure "
                    f"{self.measure!r} would have no say. Leave it out, or give a review_rate."
                )
        elif self.costs is not None:
            raise ValueError(
                "costs and max_error contradict each other: one weighs mistakes, and the other "
                "counts them. Give costs with review_cost or review_rate, or give max_error a "
                "target for each class."
            )
        elif isinstance(self.max_error, Mapping):
            for label, target in self.max_error.items():
                _check_share(f"max_error[{label!r}]", target, one=True)
        else:
            _check_share("max_error", self.max_error)

    def _check_novelty(self) -> None:
        if self.novelty is None:
            return
        _check_share("novelty, the p-value at which a row counts as strange,", self.novelty)
        if self.review_rate is not None and self.novelty > self.review_rate:
            raise ValueError(
                f"novelty={self.novelty} alone sends that share of ordinary rows to review, which "
                f"is more than review_rate={self.review_rate}. Lower the first or raise the second."
            )


def _check_share(name: str, value: object, *, zero: bool = False, one: bool = False) -> None:
    """Require a number between 0 and 1, and say which of the two ends is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number between 0 and 1; got {value!r}.")
    share = float(value)
    if not (0 < share < 1 or (zero and share == 0) or (one and share == 1)):
        raise ValueError(
            f"{name} must be {'at least' if zero else 'above'} 0 and "
            f"{'at most' if one else 'below'} 1 (write 5% as 0.05); got {value!r}."
        )


def _check_cv(cv: Any) -> None:
    if isinstance(cv, Integral):
        is_valid = int(cv) >= 2
    else:
        is_valid = cv is None or hasattr(cv, "split") or isinstance(cv, Iterable)
    if isinstance(cv, str) or not is_valid:
        raise ValueError(
            "cv must be a number of folds, 2 or more, a splitter such as TimeSeriesSplit(), or a "
            f"list of (training, held-out) positions; got {cv!r}."
        )
