"""What only a fresh process can show."""

import os
import subprocess
import sys

HEAVY = [
    "sklearn",
    "scipy",
    "numba",
    "pandas",
    "matplotlib",
    "xgboost",
    "lightgbm",
    "catboost",
    "dask",
]


def run(source, **environment):
    command = [sys.executable, "-W", "error::UserWarning", "-c", source]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_import_and_discovery_load_nothing_heavy():
    source = f"""
import sys, uqframe
assert len(uqframe.Registry.discover().entries()) > 30
print([name for name in {HEAVY} if name in sys.modules])
"""
    assert run(source) == "[]"


def test_kernels_run_where_no_cache_can_be_written():
    source = """
import uqframe as uq
from uqframe._math import sums
print(uq.shannon_entropy([0.25] * 4), sums.entropies.stats.cache_path)
"""
    # File modes do not stop root, so take away the places where numba looks.
    setup = "import numba.core.caching as c; c.CacheImpl._locator_classes[:] = []\n"
    assert run(setup + source) == "2.0 None"


def test_a_measure_defined_in_a_script_pickles_here_and_travels_to_workers():
    source = """
import pickle, joblib, uqframe as uq

@uq.measure(reads=uq.Distribution)
def last(belief):
    return belief.mean[:, -1]

members = uq.Members([[[0.25, 0.75]]])
quantifier = pickle.loads(pickle.dumps(uq.compose(members, last)))
[result] = joblib.Parallel(2)([joblib.delayed(quantifier.quantify)(members)])
print(result["last"][0])
"""
    assert run(source) == "0.75"
