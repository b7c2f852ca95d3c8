"""Compare the ways to make members of one boosted model with separately trained boosters.

Each CSV file in the folder holds numeric features and a column "Class". On held-out rows, every
score is judged by the area under its accuracy-rejection curve, and by how well (AUROC) it tells
those rows from shifted copies, which have noise of two standard deviations in every feature.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import uqframe as uq
from benchmarks.datasets import data_sets, folder_parser

REGISTRY = uq.Registry.discover()
SETTINGS = {
    "lightgbm": {"n_jobs": 1},
    "xgboost": {"n_jobs": 1},
    "catboost": {"thread_count": 1, "iterations": 100, "learning_rate": 0.1, "border_count": 32},
    "gradient-boosting": {"max_features": "sqrt"},
}
# Without sampling, seeds make no difference to XGBoost and LightGBM.
SAMPLING = {
    "lightgbm": {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8},
    "xgboost": {"subsample": 0.8, "colsample_bytree": 0.8},
    "catboost": {},
    "gradient-boosting": {"subsample": 0.8},
}
SEPARATE = 10


def quantifiers(library, X, y):
    def fitted(seed, **extra):
        model = REGISTRY.model(library)(seed)
        model.set_params(**SETTINGS[library], **extra)
        return model.fit(X, y)

    model = fitted(0)
    yield "plain confidence", uq.compose(model, ["least_confidence"])
    for members in ("leaf-noise", "virtual", "bootstrap"):
        adapter = REGISTRY.adapter(library, members=members)
        yield members, uq.compose(model, ["mutual_information"], adapter=adapter)
    models = [fitted(seed, **SAMPLING[library]) for seed in range(SEPARATE)]
    yield f"{SEPARATE} boosters", uq.compose(models, ["mutual_information"])


def scores(X, y, library, folds):
    y = np.unique(y, return_inverse=True)[1]
    random = np.random.default_rng(0)
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=0).split(X, y):
        shifted = X[test] + 2 * X[train].std(axis=0) * random.standard_normal(X[test].shape)
        for name, quantifier in quantifiers(library, X[train], y[train]):
            result = quantifier.quantify(np.vstack([X[test], shifted]))
            prediction, doubt = result["prediction"].to_numpy(), result.iloc[:, 1].to_numpy()
            is_shifted = np.arange(len(result)) >= len(test)
            yield {
                "library": library,
                "score": name,
                "accuracy": np.mean(prediction[~is_shifted] == y[test]),
                "area": uq.rejection_curve(
                    y[test], prediction[~is_shifted], doubt[~is_shifted]
                ).area,
                "shift AUROC": roc_auc_score(is_shifted, doubt),
            }


def main():
    parser = folder_parser(__doc__)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--library", action="append", choices=list(SETTINGS))
    args = parser.parse_args()
    sets = [(X, y) for _, X, y in data_sets(args.data)]
    print(f"Means over {len(sets)} data sets and {args.folds} folds")
    for library in args.library or SETTINGS:
        table = pd.DataFrame([row for one in sets for row in scores(*one, library, args.folds)])
        print(table.groupby(["library", "score"], sort=False).mean().round(3), flush=True)


if __name__ == "__main__":
    main()
