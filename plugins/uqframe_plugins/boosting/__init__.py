"""XGBoost, LightGBM, CatBoost and scikit-learn's gradient boosting."""

from collections.abc import Callable
from typing import Any

import uqframe as uq
from uqframe_plugins.boosting import adapters, factories


@uq.hookimpl
def uqframe_adapters() -> dict[str, uq.EnsembleAdapter]:
    return {
        "xgboost": adapters.XGBoostAdapter(),
        "lightgbm": adapters.LightGBMAdapter(),
        "catboost": adapters.CatBoostAdapter(),
        "gradient-boosting": adapters.GradientBoostingAdapter(),
        "hist-gradient-boosting": adapters.HistGradientBoostingAdapter(),
    }


@uq.hookimpl
def uqframe_models() -> dict[str, Callable[[int], Any]]:
    return {
        "xgboost": factories.xgboost,
        "lightgbm": factories.lightgbm,
        "catboost": factories.catboost,
        "gradient-boosting": factories.gradient_boosting,
        "hist-gradient-boosting": factories.hist_gradient_boosting,
    }
