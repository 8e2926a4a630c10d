import os
from collections import defaultdict
from pathlib import Path

import pytest

# Numba's cache takes no lock, so test processes that compile side by side each get their own.
if "NUMBA_CACHE_DIR" in os.environ and "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] += os.sep + os.environ["PYTEST_XDIST_WORKER"]

from nearhit._core.workers import forced_backend

QUICK_SEEDS = 3


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick tests take the first seeds of each property test."""
    seen = defaultdict(list)
    for item in items:
        if "seed" in (given := getattr(getattr(item, "callspec", None), "params", {})):
            seeds = seen[item.function]
            seeds += [given["seed"]] * (given["seed"] not in seeds)
            if seeds.index(given["seed"]) >= QUICK_SEEDS:
                item.add_marker(pytest.mark.slow)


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
