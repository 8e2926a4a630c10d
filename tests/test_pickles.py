"""Users' pickles name these private classes and fields. To change one, migrate the old form."""

import dataclasses
import io
import pickle
from pathlib import Path

import nearhit

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STORED = {
    "_analysis.streaming._Stream": "",
    "_data.genotypes.Genotypes": "",
    "_data.table.Table": (
        "names is_nominal missing numbers low span origin unit codes n_codes originals is_mapped"
    ),
    "_engine.metric.Metric": "table slope dead ramped weights p labels functions",
    "_learners.conditions.Cut": "quantity cut shown is_below",
    "_learners.conditions.Joined": "parts word",
    "_learners.conditions.OneOf": "feature inside outside",
    "_learners.conditions.Quantity": "features operator",
    "_learners.growth.Node": "depth size value impurity condition score share children",
    "_learners.removal.Path": "best_first weights by_size",
    "_learners.rule_list._Clause": "literals chances",
}


class Recorder(pickle.Unpickler):
    def __init__(self, stored, found):
        super().__init__(io.BytesIO(stored))
        self.found = found

    def find_class(self, module, name):
        kind = super().find_class(module, name)
        if module.startswith("nearhit."):
            fields = getattr(kind, "_fields", ())
            if dataclasses.is_dataclass(kind):
                fields = [field.name for field in dataclasses.fields(kind)]
            self.found[f"{module.removeprefix('nearhit.')}.{name}"] = " ".join(fields)
        return kind


def stored_classes():
    X = nearhit.read_table(EXAMPLES / "mouldings.csv")[:80]
    y, found = X.pop("result"), {}
    for each in [
        nearhit.TuRF(nearhit.ReliefF()).fit(X, y),
        nearhit.SelectSignificant(n_permutations=19).fit(X, y),
        nearhit.StreamingRelief(window=20).fit(X, y),
        nearhit.WeightedKNNClassifier().fit(X, y),
        nearhit.BackwardSelection().fit(X, y),
        nearhit.ReliefTreeClassifier(construct=True).fit(X, y),
        nearhit.ReliefTreeRegressor(construct=True).fit(X, X["temperature"]),
        nearhit.ReliefRuleClassifier().fit(X, y),
        nearhit.ReliefDiscretizer().fit(X, y),
        nearhit.read_plink(EXAMPLES / "study.bed")[0],
    ]:
        Recorder(pickle.dumps(each), found).load()
    return found


def test_pickles_hold_only_the_known_private_classes():
    assert stored_classes() == STORED
