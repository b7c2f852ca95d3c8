import json
import pickle
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from stored_kinds import answers

ROOT = Path(__file__).parents[2]
FIXTURES = [
    pytest.param(path, name.removesuffix(".pickle"), id=f"{path.stem}-{name}")
    for path in sorted((ROOT / "tests" / "fixtures").glob("every_kind-v*.zip"))
    for name in zipfile.ZipFile(path).namelist()
    if name.endswith(".pickle")
]


@pytest.fixture(autouse=True)
def example_plugin(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "plugins" / "example")


def assert_same(found, expected):
    for column, values in expected.items():
        assert found[column] == pytest.approx(values, abs=1e-7, nan_ok=True), column


@pytest.mark.parametrize(("path", "name"), FIXTURES)
def test_every_released_object_gives_its_old_answers(path, name):
    with zipfile.ZipFile(path) as archive:
        saved = archive.read(f"{name}.pickle")
        form, expected = pickle.loads(archive.read(f"{name}.answers"))
        versions = json.loads(archive.read("libraries.json"))
    for library, written_by in versions.items():
        release = import_module(library).__version__.split(".")[:2]
        if f"{library}.".encode() in saved and release != written_by.split(".")[:2]:
            pytest.skip(f"It holds a pickle of {library} {written_by}, which has its own rules.")
    assert_same(answers(pickle.loads(saved), form), expected)
