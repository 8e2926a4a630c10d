"""The drivers of a study, as data frames by the table's own features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nearhit._data.schema import find_features
from nearhit._data.target import Target
from nearhit._search.accuracy import Choice
from nearhit._search.drivers.basis import Basis
from nearhit._search.drivers.confounders import confounders, with_confounders
from nearhit._search.drivers.effects import EffectModel
from nearhit._search.drivers.model import Members, Model
from nearhit._search.drivers.roles import roles
from nearhit._search.drivers.search import DriverSearch
from nearhit._search.drivers.seasons import seasonal_label
from nearhit._search.minimal.task import Task
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study

_MOST_ROWS = 200_000
_MOST_PROPOSALS = 40
_CLEAR = 1e-4  # the p-value of a driver that no weak confounder could feign
_MOST_CLASSES, _TINY_CLASS, _N_FOLDS = 4, 10, 5
_EFFECT_COLUMNS = ["name", "reference", "value", "measure", "estimate", "low", "high"]


@dataclass(frozen=True)
class Drivers:
    """`table` and `roles` are indexed by the features' positions.

    adjusted_for   the drivers, and the weaker columns that their model allows for too
    """

    table: pd.DataFrame
    roles: pd.DataFrame
    effects: pd.DataFrame
    adjusted_for: list[int]
    notes: list[str]

    @classmethod
    def of(cls, study: Study, related: SelectRelevant) -> Self:
        """`related` has searched the study."""
        search = search_drivers(study, related, some_rows(study))
        table = _table(search)
        stand_ins = [place for driver in search.drivers for place in driver.stand_ins]
        weakest = [driver.place for driver in search.drivers[::-1] if driver.fwer_p > _CLEAR]
        places = [*search.model.members, *confounders(search.model, weakest, stand_ins)]
        features = search.model.study.columns.features[places].tolist()
        adjusted_for = [*table.index, *sorted(set(features) - set(table.index))]
        notes = []
        if study.table.n_rows > _MOST_ROWS:
            notes.append(f"the drivers and their effects are from {_MOST_ROWS:,} random rows")
        if n_left_out := len(search.left_out):
            notes.append(f"the drivers' model had no room for {n_left_out:,} more columns that add")
        drawn = study if study.with_repeats else search.model.study  # spares a second copy
        models = effect_models(drawn, adjusted_for, search.model) if len(table) else []
        found = roles(search, related.results_, models, related.alpha)
        return cls(table, found, effect_rows(study, models, [*table.index]), adjusted_for, notes)

    def beside(self, study: Study, feature: int) -> list[int]:
        """A feature and what its effect is adjusted for. A stand-in takes its driver's place."""
        if feature in self.table.index:
            return self.adjusted_for
        row = self.roles.loc[feature]
        if row["role"] != "stand-in":
            features = list(dict.fromkeys([*self.adjusted_for, feature]))
            return with_confounders(_shortened(study), features, feature)
        if feature in self.adjusted_for:
            return self.adjusted_for
        replaced = self.table.index[self.table["name"].isin(row["explained_by"])]
        return [*(each for each in self.adjusted_for if each not in replaced), feature]


def testable_feature(study: Study, key: str | int) -> int:
    table = study.table
    if study.covariates is not None and key in (study.covariates.names or ()):
        raise ValueError(f"{key!r} is a covariate. For its effect, give it as a feature.")
    feature = int(find_features([key], table.names, table.n_features, "The effect")[0])
    if study.columns.place[feature] < 0:
        kind = "an ID" if study.is_id[feature] else "constant"
        raise ValueError(f"The {table.label(feature)} is {kind}, and has no effect to tell.")
    return feature


def some_rows(study: Study) -> np.ndarray | None:
    if (n_rows := study.table.n_rows) <= _MOST_ROWS:
        return None
    return np.sort(np.random.default_rng(0).choice(n_rows, _MOST_ROWS, replace=False))


def _shortened(study: Study) -> Study:
    return study if (rows := some_rows(study)) is None else study.take(rows)


def search_drivers(study: Study, related: SelectRelevant, rows: np.ndarray | None) -> DriverSearch:
    """In some of the rows, or in all."""
    study = study if rows is None else study.take(rows)
    places = study.columns.place[related.results_.index]
    ranked = pd.unique(places[places >= 0])
    return DriverSearch(study, ranked, _proposals(study, related, ranked), related.alpha)


def choices_of(study: Study, related: SelectRelevant) -> list[Choice]:
    """The drivers that each fold finds in its own rows."""
    task, choices = Task.of(study, related._seed()), []
    for fitted, held_out in task.folds(_N_FOLDS):
        rows, features = np.sort(task.rows[fitted]), []
        if study.outcome.take(rows).varies:
            search = search_drivers(study, related, rows)
            places = [driver.place for driver in search.drivers]
            features = search.model.study.columns.features[places].tolist()
        choices.append(Choice(features, rows, task.rows[held_out]))
    return choices


def _proposals(study: Study, related: SelectRelevant, allowed: np.ndarray) -> list[Members]:
    """The pairs that interact, and each feature with the partners that the search found for it."""
    found = related.results_[["name", "partners"]].to_numpy().tolist()
    sets = related.pairs_[["first", "second"]][:_MOST_PROPOSALS].to_numpy().tolist()
    sets += [[name, *partners] for name, partners in found if partners][:_MOST_PROPOSALS]
    if not sets:
        return []
    places = {study.name(place): place for place in [*study.covariate_bins, *allowed.tolist()]}
    known = (names for names in sets if all(name in places for name in names))
    return list(dict.fromkeys(tuple(sorted(places[name] for name in names)) for names in known))


def _table(search: DriverSearch) -> pd.DataFrame:
    study = search.model.study
    columns, rows = study.columns, []
    for driver in search.drivers:
        # Exact copies share a place.
        same = [np.flatnonzero(columns.place == at) for at in (driver.place, *driver.stand_ins)]
        stand_ins = np.concatenate(same)
        stand_ins = stand_ins[stand_ins != columns.features[driver.place]]
        names = tuple(map(study.table.name, stand_ins.tolist()))
        partners = tuple(map(study.name, driver.partners))
        figures = driver.p, driver.fwer_p, driver.share
        rows.append([study.name(driver.place), names, partners, *figures])
    features = columns.features[[driver.place for driver in search.drivers]]
    table = pd.DataFrame(rows, features, ["name", "stand_ins", "partners", "p", "fwer_p", "share"])
    return table.astype({"p": float, "fwer_p": float, "share": float})


def shown_classes(target: Target) -> list[int]:
    """The last of two classes. Of more, the last, unless it is tiny, and the commonest others."""
    last, order = len(target.counts) - 1, np.argsort(-target.counts, kind="stable")
    if last >= _MOST_CLASSES and target.counts[last] < _TINY_CLASS:
        return np.sort(order[:_MOST_CLASSES]).tolist()
    return (
        [last]
        if last == 1
        else [last, *np.sort(order[order != last][: _MOST_CLASSES - 1]).tolist()]
    )


def effect_models(
    study: Study, features: list[int], known: Model | None = None
) -> list[EffectModel]:
    """Of more than two classes, each that is shown has a model, against all the others."""
    study = _shortened(study.whole)
    target = study.outcome.target
    labels = [0] if target.classes is None else shown_classes(target)
    if known is not None and known.study is study:
        bases = {each: known.basis(int(study.columns.place[each])) for each in features}
    else:
        seasonal = seasonal_label(study)
        bases = {each: Basis(study.table, each, each == seasonal) for each in features}
    return [EffectModel(study, bases, label) for label in labels]


def effect_rows(study: Study, models: list[EffectModel], features: list[int]) -> pd.DataFrame:
    rows = [row for feature in features for model in models for row in model.rows(feature)]
    classes = study.outcome.target.classes
    columns = _EFFECT_COLUMNS + ["class"] * (classes is not None and len(classes) > 2)
    frame = pd.DataFrame(rows, columns=columns, dtype=object)
    return frame.astype({"name": str, "measure": str} | dict.fromkeys(_EFFECT_COLUMNS[4:], float))
