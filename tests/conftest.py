import os
from pathlib import Path

import pytest

from nearhit._engine.routing import forced_route


@pytest.fixture(params=["numpy", "compiled"])
def route(request):
    with forced_route(request.param):
        yield request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return folder
