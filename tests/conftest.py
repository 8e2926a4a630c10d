import os
from pathlib import Path

import pytest

# Numba's cache takes no lock, so test processes that compile side by side each get their own.
if "NUMBA_CACHE_DIR" in os.environ and "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["NUMBA_CACHE_DIR"] += os.sep + os.environ["PYTEST_XDIST_WORKER"]

from nearhit._core.workers import forced_backend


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
