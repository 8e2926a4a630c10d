"""Optional libraries, loaded when they are first needed."""

from importlib import import_module
from types import ModuleType


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f'{purpose} needs {package}. Install it: pip install "nearhit[{extra}]"'
        ) from error
