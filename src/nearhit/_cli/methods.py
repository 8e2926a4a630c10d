"""The methods that `--method` can name. A new one needs only a line in `METHODS`."""

from typing import NamedTuple

from nearhit._utils.messages import did_you_mean


class Method(NamedTuple):
    """`estimator` is a name in `nearhit`, and `task` is the only one that it does, if any."""

    estimator: str
    task: str | None = None
    star: bool = False
    wraps: bool = False

    @property
    def title(self) -> str:
        return self.estimator + ("*" if self.star else "")


METHODS = {
    "relief": Method("Relief", "classification"),
    "relieff": Method("ReliefF", "classification"),
    "rrelieff": Method("RReliefF", "regression"),
    "surf": Method("SURF"),
    "surf*": Method("SURF", star=True),
    "multisurf": Method("MultiSURF"),
    "multisurf*": Method("MultiSURF", star=True),
    "swrf": Method("SWRF"),
    "swrf*": Method("SWRF", star=True),
    "murelief": Method("MuRelief"),
    "contextualmerit": Method("ContextualMerit", "classification"),
    "turf": Method("TuRF", wraps=True),
    "vlsrelief": Method("VLSRelief", wraps=True),
    "iterativerelief": Method("IterativeRelief", wraps=True),
}
DEFAULTS = {"classification": METHODS["relieff"], "regression": METHODS["rrelieff"]}
_SHORT_NAMES = {"vls": "vlsrelief", "iterative": "iterativerelief"}


def find_method(name: str, flag: str) -> Method | None:
    """None is auto."""
    key = name.lower().replace("-", "").replace("_", "").replace("star", "*")
    key = _SHORT_NAMES.get(key, key)
    if key == "auto" or key in METHODS:
        return METHODS.get(key)
    hint = did_you_mean(key, METHODS, f"Give one of {', '.join(METHODS)}.")
    raise ValueError(f"{flag} {name} is unknown. {hint}")
