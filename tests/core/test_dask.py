import itertools
import os
from dataclasses import dataclass
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import uqframe as uq

X, codes = make_classification(1200, 5, n_informative=3, n_classes=3, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcde"), index=pd.Index(np.arange(1200) * 3, name="id"))
y = np.array(["cat", "dog", "eel"])[codes]
FOREST = RandomForestClassifier(8, random_state=0).fit(FRAME[:300], y[:300])


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Left on, these let the scheduler move or drop copies of the model by the clock.
    steady = {"work-stealing": False, "active-memory-manager.start": False}
    with (
        dask.config.set({f"distributed.scheduler.{key}": value for key, value in steady.items()}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


def make_doubt(exit_once=None):
    """A measure that no worker can import. It can end the first worker to use it."""
    parent = os.getpid()

    @uq.measure(reads=uq.Mixture)
    def doubt(belief):
        if exit_once is not None and os.getpid() != parent and len(belief.mean) == 37:
            try:
                exit_once.touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return belief.average(1 - belief.proba.max(axis=2))

    return doubt


def assert_identical(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_frames_and_arrays_are_lazy_and_identical():
    quantifier = uq.compose(FOREST, "levi", n_jobs=2)
    frame = dd.from_pandas(FRAME, npartitions=5)
    lazy = quantifier.quantify(frame[frame["a"] > -99].loc[900:])
    assert isinstance(lazy, dd.DataFrame)
    assert_identical(lazy.compute(scheduler="sync"), quantifier.quantify(FRAME.loc[900:]))
    assert lazy.dtypes.equals(quantifier.quantify(FRAME).dtypes)
    for chunks in [(500, 2), ((700, 0, 500), 5)]:
        lazy = quantifier.quantify(da.from_array(X, chunks=chunks))
        assert_identical(lazy.compute(scheduler="sync"), quantifier.quantify(X))
    unknown_sizes = quantifier.quantify(frame.to_dask_array()).compute(scheduler="sync")
    assert_identical(unknown_sizes.reset_index(drop=True), quantifier.quantify(X))


def test_parquet_to_parquet_with_a_worker_lost_midway(client, tmp_path):
    # The seventh of twelve files has 64 + 37 rows, and its second block ends its worker.
    edges = [0, 100, 200, 300, 400, 500, 600, 701, 800, 900, 1000, 1100, 1200]
    (tmp_path / "in").mkdir()
    for number, (start, stop) in enumerate(itertools.pairwise(edges)):
        FRAME[start:stop].to_parquet(tmp_path / "in" / f"part.{number}.parquet")
    quantifier = uq.compose(FOREST, [make_doubt(tmp_path / "lost"), "hartley"])
    quantifier.quantify(dd.read_parquet(tmp_path / "in")).to_parquet(tmp_path / "out")
    assert (tmp_path / "lost").exists()
    assert_identical(pd.read_parquet(tmp_path / "out").sort_index(), quantifier.quantify(FRAME))
    client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_the_model_reaches_each_worker_once(client, tmp_path, kind):
    class Logged(uq.Ensemble):
        def __init__(self, inner, folder):
            self.inner, self.classes, self.folder = inner, inner.classes, folder

        def members(self, X):
            return self.inner.members(X)

        def __setstate__(self, state):
            self.__dict__.update(state)
            with Path(self.folder, str(os.getpid())).open("a") as log:
                log.write("x")

    @dataclass(frozen=True)
    class Logging(uq.EnsembleAdapter):
        def accepts(self, model):
            return isinstance(model, set)

        def bind(self, model, context):
            return Logged(context.bind(FOREST), str(tmp_path))

    rows = dd.from_pandas(FRAME, npartitions=24) if kind == "frame" else da.from_array(X, (50, 5))
    assert len(uq.compose(set(), adapter=Logging()).quantify(rows).compute()) == len(X)
    logs = [tmp_path / str(pid) for pid in client.run(os.getpid).values()]
    assert {log.read_text() for log in logs if log.exists()} == {"x"}


def test_compare_spreads_its_splits_over_the_cluster(client):
    def table(**options):
        models = {"rf": RandomForestClassifier(8, random_state=0)}
        return uq.compare(models, FRAME, y, [make_doubt(), "variance"], cv=4, **options).table

    before = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    with joblib.parallel_config(backend="dask"):
        spread = table(n_jobs=-1)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > before
    assert_identical(spread, table())


def test_only_quantify_is_lazy():
    with pytest.raises(TypeError, match="map_partitions"):
        uq.compose(FOREST).bounds(dd.from_pandas(FRAME, npartitions=2))
