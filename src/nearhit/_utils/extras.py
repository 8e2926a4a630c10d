"""Optional libraries, loaded when they are first needed."""

from importlib import import_module
from types import ModuleType

from nearhit._utils.messages import Message


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        remedy = f' needs {package}. Install it: pip install "nearhit[{extra}]"'
        raise ImportError(Message(purpose, remedy)) from error
