"""What users stored keeps opening. To change a class or field named here, migrate its old form."""

import dataclasses
import io
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import cases
import numpy as np
import pandas as pd
import pytest
import stored_cases
from numpy.testing import assert_allclose
from sklearn.base import clone

import nearhit
from nearhit._cli import main

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
RELEASED, SECOND = (Path(__file__).parent / "stored" / each for each in ("0.1.0", "0.2.0"))
OUTPUTS = json.loads((RELEASED / "outputs.json").read_text())
HOLDS_FRAMES = pytest.mark.skipif(
    int(pd.__version__.partition(".")[0]) < 3, reason="they hold data frames of pandas 3"
)
SCHEMA = "is_nominal names low span origin unit n_codes originals formats"
STORED = {
    "_relief.streaming._Stream": "",
    "_relief.core.custom_diffs.UserDiff": "schema feature function",
    "_relief.core.metric.Metric": "table slope dead ramped weights p labels functions",
    "_relief.core.metric.SteepRamp": "slope dead",
    "_data.dense.Dense": "is_nominal numbers codes is_mapped",
    "_data.genotypes.Genotypes": "",
    "_data.schema.Schema": SCHEMA,
    "_data.table.Table": f"{SCHEMA} missing storage",
    "_relief.estimators.selector.Ranking": "scores order is_nominal is_excluded",
    "_relief.learners.conditions.Cut": "quantity cut shown is_below",
    "_relief.learners.conditions.Joined": "parts word",
    "_relief.learners.conditions.OneOf": "feature inside outside",
    "_relief.learners.conditions.Quantity": "features operator",
    "_relief.learners.growth.Node": "depth size value impurity condition score share children",
    "_relief.learners.ranks.Ranks": "columns",
    "_relief.learners.removal.Path": "best_first weights by_size",
    "_relief.learners.rule_list._Clause": "literals chances",
    "_relief.scoring.prediction.Search": "metric query_rows outcomes n_classes",
}
HOMES = {
    "_search.significant": "SelectSignificant",
    "_relief.streaming": "StreamingRelief",
    "_relief.estimators.relief": "Relief ReliefF RReliefF ContextualMerit",
    "_relief.estimators.surf": "SURF MultiSURF SWRF MuRelief",
    "_relief.estimators.wrappers": "TuRF VLSRelief IterativeRelief",
    "_relief.learners.backward": "BackwardSelection",
    "_relief.learners.discretizer": "ReliefDiscretizer",
    "_relief.learners.neighbors": "WeightedKNNClassifier WeightedKNNRegressor",
    "_relief.learners.rule_list": "ReliefRuleClassifier",
    "_relief.learners.trees": "ReliefTreeClassifier ReliefTreeRegressor",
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


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            assert_allclose(found[name], values, rtol=0, atol=1e-9, err_msg=name)
        else:
            assert found[name] == values, name


def released(name, folder=RELEASED):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_estimator_of_the_first_release_behaves_as_it_did(name):
    target = stored_cases.estimators()[name][1]
    stored_again = pickle.dumps(released(name))
    for fitted in (released(name), pickle.loads(stored_again)):
        found = stored_cases.outputs(fitted, target)
        if name == "BackwardSelection":  # which had no probabilities
            winners = np.argmax(found.pop("predict_proba"), axis=1)
            assert fitted.classes_[winners].tolist() == OUTPUTS[name]["predict"]
        assert_same(found, OUTPUTS[name])


@pytest.mark.parametrize(
    "name", [name for name in OUTPUTS if re.match("Weighted|Backward|Relief(Tree|Rule)", name)]
)
def test_a_learner_of_the_first_release_learns_as_it_did(name):
    (X, targets), target = stored_cases.table(0), stored_cases.estimators()[name][1]
    again = clone(released(name)).fit(X, targets[target])
    found = again.predict(stored_cases.table(1)[0]).tolist()
    assert_same({"predict": found}, {"predict": OUTPUTS[name]["predict"]})


def test_an_unfitted_estimator_keeps_the_defaults_of_its_release():
    assert released("unfitted").estimator.get_params().items() >= cases.AS_PUBLISHED.items()


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_estimator_of_the_second_release_behaves_as_it_did(name):
    found = stored_cases.outputs(released(name, SECOND), stored_cases.estimators()[name][1])
    assert_same(found, json.loads((SECOND / "outputs.json").read_text())[name])


@HOLDS_FRAMES
@pytest.mark.parametrize("name", [*stored_cases.searches(), "VariantResults"])
def test_a_search_of_the_second_release_keeps_its_tables(name):
    expected, stored = json.loads((SECOND / "tables.json").read_text()), released(name, SECOND)
    for each in (stored, pickle.loads(pickle.dumps(stored))):
        assert stored_cases.frames(each) == expected[name]
    assert getattr(stored, "dependence", None) is None


@HOLDS_FRAMES
def test_stored_variant_results_gain_the_page_and_the_json():
    stored = released("VariantResults", SECOND)
    features = json.loads(stored.to_json())["features"]
    assert [each["p"] for each in features] == stored.variants["p"].tolist()
    for text in (repr(stored), stored._repr_html_(), stored.to_html()):
        assert features[0]["name"] in text


@pytest.mark.parametrize("format", ["json", "csv"])
@pytest.mark.parametrize("stored", ["find", "find-genome"])
def test_findings_have_every_field_that_they_had(stored, format, capsys):
    file = EXAMPLES / ("mouldings.csv" if stored == "find" else "study.bed")
    main(["find", str(file), "--format", format])
    old, new = (SECOND / f"{stored}.{format}").read_text(), capsys.readouterr().out
    if format == "json":
        old, new = json.loads(old), json.loads(new)
        assert old.keys() <= new.keys()
        for part in ("features", "pairs"):
            assert old[part][0].keys() <= new[part][0].keys()
    else:
        assert new.startswith(old.splitlines()[0])


@HOLDS_FRAMES
@pytest.mark.parametrize("folder", [RELEASED, SECOND])
def test_stored_genotypes(folder):
    expected = nearhit.read_plink(EXAMPLES / "study.bed")[0][:20, :10]
    pd.testing.assert_frame_equal(released("Genotypes", folder).to_pandas(), expected.to_pandas())


@pytest.mark.parametrize("folder", [RELEASED, SECOND])
def test_a_new_process_opens_an_old_pickle_with_nothing_imported(folder):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).n_features_in_)"
    stored = (folder / "WeightedKNNClassifier-diff.pickle").read_bytes()
    done = subprocess.run(
        [sys.executable, "-c", code], input=stored, capture_output=True, check=True
    )
    assert done.stdout.strip() == b"6"


@pytest.mark.parametrize("format", ["json", "csv"])
def test_a_ranking_has_every_field_that_it_had(format, capsys):
    test = ["--significance", "--permutations", "19", "--format", format]
    main(["rank", str(EXAMPLES / "mouldings.csv"), *test])
    old, new = (RELEASED / f"rank.{format}").read_text(), capsys.readouterr().out
    if format == "json":
        old, new = json.loads(old), json.loads(new)
        assert old.keys() <= new.keys()
        assert old["features"][0].keys() <= new["features"][0].keys()
    else:
        assert new.startswith(old.splitlines()[0])


def test_a_later_format_is_refused():
    state = nearhit.ReliefF().__getstate__()
    with pytest.raises(ValueError, match=r"format 4\. Upgrade nearhit"):
        nearhit.ReliefF().__setstate__(state | {"_format_version": state["_format_version"] + 1})


def test_pickles_hold_only_the_known_private_classes():
    (X, targets), found = stored_cases.table(0), {}
    held = [each.fit(X, targets[target]) for each, target in stored_cases.estimators().values()]
    held.append(released("ReliefTreeClassifier"))  # which has a conjunction
    for each in [*held, nearhit.read_plink(EXAMPLES / "study.bed")[0]]:
        Recorder(pickle.dumps(each), found).load()
    estimators = {f"{home}.{name}" for home, names in HOMES.items() for name in names.split()}
    assert found.keys() == STORED.keys() | estimators
    assert {name: found[name] for name in STORED} == STORED
