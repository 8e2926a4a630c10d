"""Exact, fast Relief feature scoring.

Names load on first use, so that importing the package, and `nearhit --help`, cost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearhit._migration import restore_old_paths
from nearhit._utils.version import __version__ as __version__

if TYPE_CHECKING:
    from nearhit import datasets as datasets
    from nearhit import plot as plot
    from nearhit._analysis.context import interactions as interactions
    from nearhit._analysis.context import row_scores as row_scores
    from nearhit._analysis.relevance.pair_features import PairFeatures as PairFeatures
    from nearhit._analysis.relevance.selector import SelectRelevant as SelectRelevant
    from nearhit._analysis.significance import SelectSignificant as SelectSignificant
    from nearhit._analysis.streaming import StreamingRelief as StreamingRelief
    from nearhit._data.genotypes import Genotypes as Genotypes
    from nearhit._estimators.relief import ContextualMerit as ContextualMerit
    from nearhit._estimators.relief import Relief as Relief
    from nearhit._estimators.relief import ReliefF as ReliefF
    from nearhit._estimators.relief import RReliefF as RReliefF
    from nearhit._estimators.surf import SURF as SURF
    from nearhit._estimators.surf import SWRF as SWRF
    from nearhit._estimators.surf import MultiSURF as MultiSURF
    from nearhit._estimators.surf import MuRelief as MuRelief
    from nearhit._estimators.wrappers import IterativeRelief as IterativeRelief
    from nearhit._estimators.wrappers import TuRF as TuRF
    from nearhit._estimators.wrappers import VLSRelief as VLSRelief
    from nearhit._learners.backward import BackwardSelection as BackwardSelection
    from nearhit._learners.discretizer import ReliefDiscretizer as ReliefDiscretizer
    from nearhit._learners.literals import literal_scores as literal_scores
    from nearhit._learners.neighbors import WeightedKNNClassifier as WeightedKNNClassifier
    from nearhit._learners.neighbors import WeightedKNNRegressor as WeightedKNNRegressor
    from nearhit._learners.rule_list import ReliefRuleClassifier as ReliefRuleClassifier
    from nearhit._learners.trees import ReliefTreeClassifier as ReliefTreeClassifier
    from nearhit._learners.trees import ReliefTreeRegressor as ReliefTreeRegressor
    from nearhit._readers.plink import read_plink as read_plink
    from nearhit._readers.table import read_table as read_table
    from nearhit._utils.messages import NearhitWarning as NearhitWarning

restore_old_paths()

_HOMES = {
    "BackwardSelection": "_learners.backward",
    "ContextualMerit": "_estimators.relief",
    "Genotypes": "_data.genotypes",
    "IterativeRelief": "_estimators.wrappers",
    "MuRelief": "_estimators.surf",
    "MultiSURF": "_estimators.surf",
    "NearhitWarning": "_utils.messages",
    "PairFeatures": "_analysis.relevance.pair_features",
    "RReliefF": "_estimators.relief",
    "Relief": "_estimators.relief",
    "ReliefDiscretizer": "_learners.discretizer",
    "ReliefF": "_estimators.relief",
    "ReliefRuleClassifier": "_learners.rule_list",
    "ReliefTreeClassifier": "_learners.trees",
    "ReliefTreeRegressor": "_learners.trees",
    "SURF": "_estimators.surf",
    "SWRF": "_estimators.surf",
    "SelectRelevant": "_analysis.relevance.selector",
    "SelectSignificant": "_analysis.significance",
    "StreamingRelief": "_analysis.streaming",
    "TuRF": "_estimators.wrappers",
    "VLSRelief": "_estimators.wrappers",
    "WeightedKNNClassifier": "_learners.neighbors",
    "WeightedKNNRegressor": "_learners.neighbors",
    "interactions": "_analysis.context",
    "literal_scores": "_learners.literals",
    "read_plink": "_readers.plink",
    "read_table": "_readers.table",
    "row_scores": "_analysis.context",
}
_MODULES: tuple[str, ...] = ("datasets", "metrics", "plot")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"nearhit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"nearhit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'nearhit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
