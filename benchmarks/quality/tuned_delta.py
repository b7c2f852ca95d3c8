"""Whether choosing δ by cross-validation beats δ = 2, by the area under the rejection curve.

On each 70/30 split, GridSearchCV chooses δ with three folds of the training rows. Every δ is then
scored on the test rows, with one and the same forest.
"""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold, train_test_split

import uqframe as uq
from benchmarks.datasets import data_sets, folder_parser

DELTAS = [1.1, 1.5, 2, 3, 5, 10, np.inf]
MEASURES = ["hartley", "upper_entropy", "lower_entropy"]
FEWEST_IN_CLASS = 20


def trial(X, y, trees, seed):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    forest = RandomForestClassifier(trees, max_depth=10, random_state=seed)
    search = GridSearchCV(
        uq.SelectiveClassifier(forest, review_rate=0.2),
        {"measure": MEASURES, "agent": [uq.LeviAgent(delta) for delta in DELTAS]},
        scoring=uq.rejection_scorer,
        cv=KFold(3, shuffle=True, random_state=seed),
        refit=False,
        error_score="raise",
    ).fit(X_train, y_train)
    tried = pd.DataFrame(search.cv_results_["params"])
    tried["score"] = search.cv_results_["mean_test_score"]
    forest.fit(X_train, y_train)

    def area(measure, agent=None):
        result = uq.compose(forest, [measure], agent=agent).quantify(X_test)
        return 100 * uq.rejection_curve(y_test, result["prediction"], result[measure]).area

    for measure, grid in tried.groupby("measure", sort=False):
        areas = {f"δ={agent.delta:g}": area(measure, agent) for agent in grid["agent"]}
        tuned = area(measure, grid["agent"][grid["score"].idxmax()])
        yield {"measure": measure, **areas, "tuned": tuned, "plain": area("least_confidence")}


def main():
    parser = folder_parser(__doc__)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--trees", type=int, default=10)
    arguments = parser.parse_args()

    results = []
    for name, X, y in data_sets(arguments.data):
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        common = counts[codes] >= FEWEST_IN_CLASS
        X, y = X[common], y[common]
        for seed in range(arguments.splits):
            results += [{"data": name, **r} for r in trial(X, y, arguments.trees, seed)]

    by_data = pd.DataFrame(results).groupby(["measure", "data"]).mean()
    gain = (by_data["tuned"] - by_data["δ=2"]).groupby("measure")
    table = by_data.groupby("measure").mean()
    table["tuned − δ=2"] = gain.mean()
    table["± (95%, over data sets)"] = gain.sem() * stats.t.ppf(0.975, gain.size() - 1)
    table["sets won"] = gain.agg(lambda gains: f"{(gains > 0).sum()} of {len(gains)}")
    print("Area under the rejection curve, in percent; 'plain' is least_confidence")
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
