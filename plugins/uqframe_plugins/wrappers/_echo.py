"""The stand-in for the model inside a wrapper's shell. It needs scikit-learn, so import it late."""

from typing import Any, Self

from sklearn.base import BaseEstimator


class Echo(BaseEstimator):  # type: ignore[misc]
    """Predicts its input, and so shows what the wrapper's own code hands to the model inside."""

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def predict(self, X: Any) -> Any:
        return X

    def predict_proba(self, X: Any) -> Any:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True
