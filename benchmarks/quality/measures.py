"""Which measure finds mistakes best: two classes against many, for several models.

python -m benchmarks.quality.measures DATA_FOLDER
"""

import pandas as pd
from sklearn.model_selection import ShuffleSplit

import uqframe as uq
from benchmarks.datasets import data_sets, folder_parser
from uqframe.evaluation._verdict import averaged, points, standing

MEASURES = ["bayes", "levi-gh", "levi-ent", "brier", "margin", "entropy"]


def models():
    registry = uq.Registry.discover()
    return {
        "rf, 10 trees": registry.model("rf")(0).set_params(n_estimators=10, max_depth=10),
        "rf": registry.model("rf")(0),
        "lightgbm": registry.model("lightgbm")(0).set_params(n_jobs=1),
    }


def show(title, comparisons):
    studies = uq.Comparison.concat(comparisons)._studies  # noqa: SLF001
    table = averaged(studies)
    marks = {"better": " ▲", "worse": " ▼"}
    table["cell"] = [
        f"{line.area:.2%}"
        if standing(line) == "baseline"
        else points(line.difference) + marks.get(standing(line), "")
        for line in table.itertuples()
    ]
    grid = table.pivot_table("cell", "measure", "model", aggfunc="first", sort=False)
    print(f"\n{title}: {', '.join(study.dataset for study in studies)}\n{grid.to_string()}")


def main():
    parser = folder_parser(__doc__)
    parser.add_argument("--runs", type=int, default=20, help="random 70/30 splits")
    arguments = parser.parse_args()
    splits = ShuffleSplit(arguments.runs, test_size=0.3, random_state=0)
    groups = {}
    for name, X, y in data_sets(arguments.data, bundled=True):
        y = pd.factorize(y)[0]
        comparison = uq.compare(models(), X, y, MEASURES, cv=splits, dataset=name, progress=True)
        title = "Two classes" if len(set(y)) == 2 else "More classes"
        groups.setdefault(title, []).append(comparison)
    print("Plain confidence's area, and the others' differences from it in points.")
    for title, comparisons in groups.items():
        show(title, comparisons)
    for comparison in groups.get("More classes", []):  # these differ most among themselves
        show("Alone", [comparison])


if __name__ == "__main__":
    main()
