"""Open what earlier releases pickled. Nothing else knows their private paths and fields.

Format 1, that of 0.1.0, has no version in it. Its parts unpickle as bags of fields, and the
estimator that holds them then rebuilds them. Format 2, that of 0.2.0, names modules that have
since moved. Heavy imports wait until a pickle is opened.
"""

import pkgutil
import sys
from dataclasses import fields
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

State = dict[str, Any]

FORMAT = 3
_OLD_HOMES = {
    "_analysis.genome.results": "_results.variants",
    "_analysis.minimal.selector": "_search.minimal.selector",
    "_analysis.relevance.pair_features": "_search.pair_features",
    "_analysis.relevance.selector": "_search.selector",
    "_analysis.significance": "_search.significant",
    "_analysis.streaming": "_relief.streaming",
} | {
    f"_{package}.{module}": f"_relief.{package}.{module}"
    for package, modules in {
        "core": "custom_diffs metric",
        "estimators": "relief selector surf wrappers",
        "learners": "backward conditions discretizer growth neighbors ranks removal "
        "rule_list trees",
        "scoring": "prediction",
    }.items()
    for module in modules.split()
}
_KEY = "_format_version"
_DEFAULTS_OF_FORMAT_1: State = {"ramp": False, "scale": "range", "missing": "class"}
# By an option that only one kind of learner had: the later options, as that learner behaved.
_LEARNERS_OF_FORMAT_1: dict[str, State] = {
    "recompute": {"n_neighbors": 1, "scale": "range"},
    "ccp_alpha": {"criterion": "relief", "smoothing": 0},
    "min_coverage": {"criterion": "relief", "min_precision": 0.5, "smoothing": 0},
    "max_bins": {"criterion": "relief"},
}
_KNN_OF_FORMAT_1: State = {"weights": "uniform", "scale": "range", "refine": False}


def stamp(state: State) -> State:
    return state | {_KEY: FORMAT}


def migrate(state: State) -> State:
    """An estimator's state in today's format."""
    state = dict(state)
    if (version := state.pop(_KEY, 1)) > FORMAT:
        raise ValueError(
            f"This estimator is stored in format {version}. Upgrade nearhit to open it."
        )
    if version < 3 and {"control", "n_resamples"} & state.keys():  # the tests, and SelectMinimal
        state["dependence"] = None
    return _from_format_1(state) if version == 1 else state


def _from_format_1(state: State) -> State:
    import numpy as np

    state |= _later_options(state)
    if "ramp" in state:
        state["scale"] = "range"
    if "n_features_in_" not in state:
        return state
    nothing = np.zeros(state["n_features_in_"], bool)
    if "top_features_" in state or "removal_order_" in state:
        state["_is_excluded"] = nothing
    if "_stream" in state:
        stream = state["_stream"].__dict__
        scores, is_nominal = stream.pop("scores"), stream.pop("is_categorical")
        ranking = _resolve("_relief.estimators.selector:Ranking")
        stream["changed"] = ((),) * len(stream["changes"])
        state["changed_features_"] = [[] for _ in stream["changes"]]
        stream["ranking"] = ranking(scores, state["top_features_"], is_nominal, nothing)
    is_task_known = "_stream" not in state or state["feature_importances_"].any()
    if state.get("estimator", "none at all") is None and is_task_known:
        default = pkgutil.resolve_name(
            "nearhit:" + ("ReliefF" if "classes_" in state else "RReliefF")
        )
        state["estimator"] = default(**_DEFAULTS_OF_FORMAT_1)
    if "_table" in state:
        state["_table"] = _table(state["_table"])
    if "_metric" in state:
        outcomes = state.pop("_known")[0] if "_known" in state else state.pop("_outcomes")
        metric, n_classes = (
            _metric(state.pop("_metric"), state["_table"]),
            len(state.get("classes_", ())),
        )
        search = _resolve("_relief.scoring.prediction:Search")
        state["_search"] = search(metric, np.arange(len(outcomes)), outcomes, n_classes)
        state["_ranks"] = _resolve("_relief.learners.ranks:Ranks")({})
        state["n_neighbors_"], state["bandwidth_"] = state["n_neighbors"], np.inf
    if "_nodes" in state:
        state["_predictions"] = np.array([node.value for node in state["_nodes"]])
    return state


def _later_options(state: State) -> State:
    if {"estimator", "n_neighbors"} <= state.keys():
        return _KNN_OF_FORMAT_1
    later = next((held for key, held in _LEARNERS_OF_FORMAT_1.items() if key in state), {})
    return later | {"prune": "error"} if "ccp_alpha" in state and state["prune"] else later


def _table(old: object) -> Any:
    from nearhit._data.dense import Dense
    from nearhit._data.table import Table

    held: State = dict(vars(old))
    storage = Dense(held["is_nominal"], held["numbers"], held["codes"], held["is_mapped"])
    held = held | {"storage": storage, "formats": None}
    return Table(**{field.name: held[field.name] for field in fields(Table)})


def _metric(old: SimpleNamespace, table: Any) -> Any:
    metric = _resolve("_relief.core.metric:Metric")
    # Called, a stored function gives its successor.
    held: State = vars(old) | {
        "table": table,
        "functions": {f: each() for f, each in old.functions.items()},
    }
    return metric(**{field.name: held[field.name] for field in fields(metric)})


def _user_diff(table: object, feature: int, name: str, function: Any) -> object:
    return _resolve("_relief.core.custom_diffs:UserDiff")(_table(table).schema, feature, function)


def _steep_ramp(slope: float, dead: float) -> object:
    return _resolve("_relief.core.metric:SteepRamp")(slope, dead)


def restore_old_paths() -> None:
    """Pickle imports a class's module by name, and looks among the loaded ones first."""
    gone: dict[str, State] = {
        "_engine.metric": {"Metric": SimpleNamespace, "_steep_ramp": _steep_ramp},
        "_estimators.metric_options": {"_call": _user_diff},
    }
    moved = {old: {"__getattr__": partial(_moved_name, new)} for old, new in _OLD_HOMES.items()}
    for path, names in (gone | moved).items():
        parts = ["nearhit", *path.split(".")]
        for depth in range(2, len(parts) + 1):
            name = ".".join(parts[:depth])
            module = sys.modules.setdefault(name, ModuleType(name))
        vars(module).update(names)


def _moved_name(home: str, name: str) -> Any:
    if name.startswith("__"):  # tools that look through all modules must not import any
        raise AttributeError(name)
    return _resolve(f"{home}:{name}")


def _resolve(name: str) -> Any:
    """By name, since the layers above this one define what was stored."""
    return pkgutil.resolve_name(f"nearhit.{name}")
