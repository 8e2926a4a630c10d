import os
from collections import defaultdict
from pathlib import Path

import pytest

# Numba's cache takes no lock, so test processes that compile side by side each get their own.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    cache = os.environ.get("NUMBA_CACHE_DIR", Path(__file__).parents[1] / ".pytest_cache")
    os.environ["NUMBA_CACHE_DIR"] = str(Path(cache, worker))
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, and slow the many small fits

from nearhit._runtime.workers import forced_backend

QUICK_SEEDS = 3
QUICK_COMPILED = {  # together with the tests of other storages, these reach every kernel's file
    "test_relieff",
    "test_rules_on_the_spread_of_distances",
    "test_reused_distances_give_the_scores_of_a_fresh_fit",
    "test_each_procedure_matches_a_loop_that_starts_again",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick tests take each property test's first seeds, and compile only what they must."""
    seen = defaultdict(list)
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {})
        if given.get("backend") == "compiled" and item.originalname not in QUICK_COMPILED:
            item.add_marker(pytest.mark.slow)
        if "seed" in given:
            seeds = seen[item.function]
            seeds += [given["seed"]] * (given["seed"] not in seeds)
            if seeds.index(given["seed"]) >= QUICK_SEEDS:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_choice_of_backend(monkeypatch):
    """As in a new process, so that no test's backend depends on those before it."""
    monkeypatch.setattr("nearhit._runtime.warm_up.WARM_UP.seconds", 0.0)


@pytest.fixture
def nothing_to_compile():
    with forced_backend("numpy"):
        yield


@pytest.fixture(params=["numpy", "compiled"])
def backend(request):
    with forced_backend(request.param):
        yield request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return folder
