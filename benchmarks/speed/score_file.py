"""`uqframe score --model-file`, CSV to CSV, against a pandas script that only predicts."""

import argparse
import sys
import tempfile
from pathlib import Path

import joblib
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from benchmarks.speed.large_file import check_order, measure
from benchmarks.speed.timing import heading, report

TRAINING_ROWS = 4000
TARGET = 1.2
SCRIPT = """
import sys, joblib, pandas
model, data, out = sys.argv[1:]
rows = pandas.read_csv(data)
rows["prediction"] = joblib.load(model).predict(rows)
rows.to_csv(out, index=False)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    rows = parser.parse_args().rows
    X, y = make_classification(TRAINING_ROWS + rows, 12, n_informative=8, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    models = {
        "forest": RandomForestClassifier(max_depth=10, random_state=0),
        "XGBoost": XGBClassifier(n_jobs=1),
    }
    heading(f"CPU time of the whole process over the script's, {rows:,} rows of 12 numbers")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        saved, data, out = (Path(folder, name) for name in ("model.joblib", "data.csv", "out.csv"))
        score = [sys.executable, "-m", "uqframe", "score", data, "--out", out]
        score += ["--model-file", saved, "--trust-pickle"]
        for name, model in models.items():
            joblib.dump(model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]), saved)
            X[:5000].to_csv(data, index=False)
            measure(score)  # so that the kernels are compiled
            for digits, shown in (("%.4f", "4 decimals"), (None, "every digit")):
                X[TRAINING_ROWS:].to_csv(data, index=False, float_format=digits)
                script = measure([sys.executable, "-c", SCRIPT, saved, data, out])[1]
                own = measure(score)[1]
                check_order(data, out)
                ratios.append(own / script)
                detail = f"{own:.1f} s against {script:.1f} s"
                report(f"{name}, {shown}", ratios[-1], at_most=TARGET, detail=detail)
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
