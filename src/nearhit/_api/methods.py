"""The methods that `method` can name. A new one needs only a line in `METHODS`."""

from typing import NamedTuple

from nearhit._utils.messages import Message, Option, did_you_mean


class NamedMethod(NamedTuple):
    """`estimator` is a name in `nearhit`, and `task` is the only one that it does, if any."""

    estimator: str
    task: str | None = None
    star: bool = False
    wraps: bool = False

    @property
    def title(self) -> str:
        return self.estimator + ("*" if self.star else "")


METHODS = {
    "relief": NamedMethod("Relief", "classification"),
    "relieff": NamedMethod("ReliefF", "classification"),
    "rrelieff": NamedMethod("RReliefF", "regression"),
    "surf": NamedMethod("SURF"),
    "surf*": NamedMethod("SURF", star=True),
    "multisurf": NamedMethod("MultiSURF"),
    "multisurf*": NamedMethod("MultiSURF", star=True),
    "swrf": NamedMethod("SWRF"),
    "swrf*": NamedMethod("SWRF", star=True),
    "murelief": NamedMethod("MuRelief"),
    "contextualmerit": NamedMethod("ContextualMerit", "classification"),
    "turf": NamedMethod("TuRF", wraps=True),
    "vlsrelief": NamedMethod("VLSRelief", wraps=True),
    "iterativerelief": NamedMethod("IterativeRelief", wraps=True),
}
DEFAULTS = {"classification": METHODS["relieff"], "regression": METHODS["rrelieff"]}
_SHORT_NAMES = {"vls": "vlsrelief", "iterative": "iterativerelief"}


def find_method(name: str, option: str) -> NamedMethod | None:
    """None is auto."""
    key = name.lower().replace("-", "").replace("_", "").replace("star", "*")
    key = _SHORT_NAMES.get(key, key)
    if key == "auto" or key in METHODS:
        return METHODS.get(key)
    hint = did_you_mean(key, METHODS, f"Give one of {', '.join(METHODS)}.")
    raise ValueError(Message(Option(option, name), f" is unknown. {hint}"))
