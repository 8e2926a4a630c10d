"""The pictures, the short list and the drivers' accuracy on the page of a table's findings."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from nearhit._io.loading.dataset import Dataset
from nearhit._results.drivers import clearest, estimate_in_words, is_clear, odds_of, role_in_words
from nearhit._results.page import Picture, pair_pictures
from nearhit._results.search import pairs_to_draw
from nearhit._search.accuracy import accuracy
from nearhit._search.drivers.effects import EffectModel
from nearhit._search.drivers.results import Drivers, choices_of, effect_models
from nearhit._search.minimal.selector import SelectMinimal
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study
from nearhit.plot import forest, selection
from nearhit.plot._canvas import as_text, label, number
from nearhit.plot._effect import Effect, draw_effect
from nearhit.plot._forest import comparison
from nearhit.plot._survival import draw_survival

FEWEST_ROWS_FOR_FOLDS, _FEWEST_UNITS = 20, 10
_MOST_SENTENCES, _MOST_CURVES, _MOST_IN_A_FOREST, _MOST_EFFECTS = 4, 8, 12, 6
_FEW_ROWS, _FEW_IN_A_CLASS = 150, 30


def report_values(
    data: Dataset, study: Study, fitted: SelectRelevant, drivers: Drivers
) -> dict[str, Any]:
    passed = fitted.results_.query("selected")
    has_folds = study.table.n_rows >= FEWEST_ROWS_FOR_FOLDS
    has_folds &= study.dependence.units.max() + 1 >= _FEWEST_UNITS
    steps, steps_picture = pd.DataFrame(), None
    if len(passed) and has_folds:
        minimal = SelectMinimal(random_state=fitted.random_state)
        minimal._fit_study(study, data.X)
        if len(steps := minimal.results_):
            caption = "Grey bars show what further columns would bring. Lines are standard errors."
            steps_picture = Picture.of(partial(selection, minimal), caption)
    features, table = fitted.results_.join(drivers.roles), drivers.table
    models = effect_models(study, drivers.adjusted_for) if len(table) else []
    is_judged = len(table) and has_folds
    weak = drivers.adjusted_for[len(table) :]
    return {
        "is_time": data.events is not None,
        "has_many_classes": len(models) > 1,
        "covariates": [] if data.covariates is None else list(data.covariates),
        "are_rows_independent": study.dependence.are_rows_independent,
        "drivers": [_driver(feature, features, drivers, models) for feature in table.index],
        "odds_of": odds_of(fitted),
        "most_sentences": _MOST_SENTENCES,
        "also_adjusted_for": [study.table.name(feature) for feature in weak],
        "reversals": features[features["reverses"]].to_dict("records"),
        "explained": _explained(features),
        "confounded": features.query("confounded and role == 'untested'")["name"].tolist(),
        "accuracy": accuracy(study, choices_of(study, fitted)) if is_judged else None,
        "forest": _forest(drivers),
        "curves": _curves(study, drivers, models, features, data.target),
        "pair_pictures": pair_pictures(
            study.whole.table, study.whole.outcome, data.target, _pairs(fitted, table)
        ),
        "role_in_words": role_in_words,
        "steps": steps.to_dict("records"),
        "steps_picture": steps_picture,
    }


def _driver(
    feature: int, features: pd.DataFrame, drivers: Drivers, models: list[EffectModel]
) -> dict[str, Any]:
    """`lead` is its clearest effect, for a sentence. `alone` is its direction if it passes so."""
    row, alone = drivers.table.loc[feature], features.loc[feature]
    own = drivers.effects[drivers.effects["name"] == row["name"]]
    shown = clearest(own, _MOST_EFFECTS).to_dict("records")
    effects = [{"compares": comparison(each), "size": estimate_in_words(each)} for each in shown]
    found = row.to_dict() | {"effects": effects, "n_more": len(own) - len(shown), "lead": None}
    found["alone"] = alone["direction"] if _passes_alone(alone) else ""
    for lead in clearest(own, 1).dropna(subset="estimate").to_dict("records"):
        ends = [lead[key] for key in ("estimate", "low", "high")]
        is_lower = lead["measure"] == "difference" and lead["estimate"] < 0
        ends = [-ends[0], -ends[2], -ends[1]] if is_lower else ends
        found["lead"] = {
            "measure": lead["measure"],
            "is_lower": is_lower,
            "is_clear": is_clear(lead),
            "outcome": lead.get("class", models[0].class_name),
            "shares": _shares(feature, lead, models),
            **{key: as_text(lead[key]) for key in ("value", "reference")},
            **dict(zip(("estimate", "low", "high"), (number(e, 3) for e in ends), strict=True)),
        }
    return found


def _passes_alone(row: pd.Series) -> bool:
    return bool(row["selected"] and row["search"] == "alone")


def _shares(feature: int, effect: dict[str, Any], models: list[EffectModel]) -> list[str]:
    """Those of the class at an odds ratio's value and at its reference, which read more easily."""
    if effect["measure"] != "odds ratio":
        return []
    model = next(each for each in models if each.class_name == effect.get("class", each.class_name))
    codes = np.unique(np.concatenate(model.comparisons(feature)))
    shares = dict(zip(model.shown(feature, codes), model.means(feature, codes).values, strict=True))
    both = [shares[effect[key]] for key in ("value", "reference")]
    return list(map(_as_share, both))


def _as_share(share: float) -> str:
    if (rarer := min(share, 1 - share)) < 0.001:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.{int(rarer < 0.1)}%}"


def _explained(features: pd.DataFrame) -> list[tuple[tuple[str, ...], list[str]]]:
    """Sets of drivers, the first with the clearest column, and the columns that they explain."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for row in features.query("role == 'explained'").to_dict("records"):
        groups.setdefault(row["explained_by"], []).append(row["name"])
    return sorted(groups.items(), key=lambda group: not group[0])


def _forest(drivers: Drivers) -> Picture | None:
    effects, names = drivers.effects.dropna(subset="estimate"), drivers.table["name"]
    names = names[:_MOST_IN_A_FOREST]
    most = max(_MOST_EFFECTS * 4 // max(len(names), 1), 3)
    parts = [clearest(effects[effects["name"] == name], most) for name in names]
    if not sum(map(len, parts)):
        return None
    draw = partial(forest, pd.concat(parts), top=sum(map(len, parts)))
    return Picture.of(draw, "Each driver's effect beside the others.")


def _curves(
    study: Study, drivers: Drivers, models: list[EffectModel], features: pd.DataFrame, target: str
) -> list[Picture]:
    """Of drivers that act by themselves and of what reverses, or else of what is related."""
    table, pictures = drivers.table, []
    shown = [f for f in table.index if not table["partners"][f] or _passes_alone(features.loc[f])]
    shown = shown[: _MOST_CURVES - 2]
    shown += features.index[features["reverses"] & ~features.index.isin(shown)].tolist()
    if not len(table):
        shown = features.query("selected and search == 'alone'").index[:4].tolist()
    for feature in shown[:_MOST_CURVES]:
        whole, name, title = study.whole, study.table.name(feature), label(target, 30)
        if study.outcome.events is not None:
            draw = partial(draw_survival, whole.table, feature, whole.outcome, title)
            pictures.append(Picture.of(draw, f"Kaplan-Meier curves by {name}."))
        if len(table):
            beside = drivers.beside(study, feature)
            own = models if beside == drivers.adjusted_for else effect_models(study, beside)
            effect = Effect.adjusted(own, feature, title)
        elif study.outcome.events is None:
            effect = Effect.alone(whole.table, feature, whole.outcome, title, whole.dependence)
        else:
            continue
        pictures.append(Picture.of(partial(draw_effect, effect), f"{target} by {name}."))
    return pictures


def _pairs(fitted: SelectRelevant, drivers: pd.DataFrame) -> pd.DataFrame:
    """Those of drivers come first. Partners that are covariates have no picture."""
    names, pairs = set(drivers["name"]), fitted.pairs_[["first", "second"]]
    pairs = pairs.iloc[np.argsort(~pairs.isin(names).all(axis=1), kind="stable")]
    sets = {frozenset([row.name, *row.partners]) for row in drivers.itertuples()}
    own = [both for both in combinations(drivers["name"], 2) if frozenset(both) in sets]
    found = list(map(tuple, pairs.to_numpy().tolist()))
    own = [both for both in own if both not in found and both[::-1] not in found]
    return pairs_to_draw(pd.DataFrame([*own, *found], columns=["first", "second"]))


def scarcity(data: Dataset) -> str:
    """What there are few of, if anything."""
    if len(data.y) < _FEW_ROWS:
        return f"{len(data.y)} rows"
    if data.events is not None:
        return f"{data.events.sum()} events" if data.events.sum() < _FEW_IN_A_CLASS else ""
    if data.task == "classification":
        counts = data.y.value_counts().loc[lambda counts: counts > 0]
        if counts.min() < _FEW_IN_A_CLASS:
            return f"{counts.min()} row(s) where {data.target} is {counts.idxmin()}"
    return ""
