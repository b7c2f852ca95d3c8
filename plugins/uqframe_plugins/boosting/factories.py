"""Each library's classifier with its defaults, from a seed. They are quiet and write no files."""

import importlib
from typing import Any


def xgboost(seed: int) -> Any:
    """XGBoost's XGBClassifier with its defaults."""
    return _library("xgboost").XGBClassifier(random_state=seed, verbosity=0)


def lightgbm(seed: int) -> Any:
    """LightGBM's LGBMClassifier with its defaults."""
    return _library("lightgbm").LGBMClassifier(random_state=seed, verbose=-1)


def catboost(seed: int) -> Any:
    """CatBoost's CatBoostClassifier with its defaults."""
    return _library("catboost").CatBoostClassifier(
        random_seed=seed, logging_level="Silent", allow_writing_files=False
    )


def gradient_boosting(seed: int) -> Any:
    """scikit-learn's GradientBoostingClassifier with its defaults."""
    from sklearn.ensemble import GradientBoostingClassifier

    return GradientBoostingClassifier(random_state=seed)


def hist_gradient_boosting(seed: int) -> Any:
    """scikit-learn's HistGradientBoostingClassifier with its defaults."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(random_state=seed)


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ImportError(
            f"The model {name!r} needs its library: pip install {name}",
            name=name,
        ) from None
