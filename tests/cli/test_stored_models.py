"""What `uqframe fit` once saved still gives the answers that it gave then."""

import json
import zipfile
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

FIXTURES = sorted(Path(__file__).with_name("fixtures").glob("fit-v*.zip"))


@pytest.mark.parametrize("model", ["gate", "numbers"])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_old_answers(fixture, model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(fixture) as archive:
        archive.extractall()
    for library, written_by in json.loads(Path("libraries.json").read_text()).items():
        if metadata.version(library).split(".")[:2] != written_by.split(".")[:2]:
            pytest.skip(f"It holds a pickle of {library} {written_by}, which has its own rules.")
    saved = ["--model-file", f"{model}.joblib", "--trust-pickle"]
    result = cli.run("score", "new.csv", *saved, "--out", "now.csv")
    assert result.exit_code == 0, result.stderr
    assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{model}.csv"), atol=1e-6)
