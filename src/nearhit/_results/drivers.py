"""The drivers, their effects and the columns' roles, in words."""

import math
from typing import Any

import pandas as pd

from nearhit._results.text import TextTable, as_p
from nearhit._search.selector import SelectRelevant
from nearhit._utils.messages import listing
from nearhit.plot._canvas import as_text, label, number
from nearhit.plot._forest import comparison

_MOST_EFFECTS = 3  # of a driver, on a terminal
_MOST_NAMED = 8


def verdict(drivers: pd.DataFrame) -> str:
    if not len(drivers):
        return "drivers: none is sure to add to the other columns"
    return f"drivers, which add to all other columns: {listing([*drivers['name']], _MOST_NAMED)}"


def role_in_words(row: dict[str, Any]) -> str:
    names = listing(row["explained_by"])
    if row["role"] == "stand-in":
        return f"stand-in for {names}"
    if row["role"] == "explained":
        return f"explained by {names}" if names else "adds nothing sure"
    return row["role"]


def estimate_in_words(effect: dict[str, Any]) -> str:
    if math.isnan(effect["estimate"]):
        return "can't be told"
    sign = "+" * (effect["measure"] == "difference" and effect["estimate"] > 0)
    estimate, low, high = (number(effect[key], 3) for key in ("estimate", "low", "high"))
    return f"{sign}{estimate} ({low} to {high})"


def clearest(effects: pd.DataFrame, most: int) -> pd.DataFrame:
    """Of one column's effects, those that are surely the largest, in their own order."""
    ends = effects[["low", "high"]]
    if len(effects) and effects["measure"].iloc[0] != "difference":
        ends = ends.map(math.log)
    sure = pd.concat([ends["low"], -ends["high"]], axis=1).max(axis=1).fillna(-math.inf)
    return effects.loc[sure.nlargest(most).index.sort_values()]


def odds_of(fitted: SelectRelevant) -> str | None:
    """The last of two classes. With more, each effect names its own."""
    classes = getattr(fitted, "classes_", [])
    return as_text(classes[-1]) if len(classes) == 2 else None


def is_clear(effect: dict[str, Any]) -> bool:
    none = float(effect["measure"] != "difference")
    return bool(effect["low"] > none or effect["high"] < none)


def driver_table(
    drivers: pd.DataFrame, effects: pd.DataFrame, outcome: str | None, is_short: bool
) -> TextTable:
    rows = []
    for driver in drivers.to_dict("records"):
        own = effects[effects["name"] == driver["name"]]
        shown = clearest(own, _MOST_EFFECTS) if is_short else own
        remarks = [
            f"{words} {listing(driver[key], 4)}"
            for words, key in (("with", "partners"), ("or", "stand_ins"))
            if driver[key]
        ]
        lines = [[comparison(each), estimate_in_words(each)] for each in shown.to_dict("records")]
        lines += [[f"and {len(own) - len(shown)} more", ""]] * (len(own) > len(shown))
        first, *rest = lines or [["", ""]]
        figures = as_p(driver["fwer_p"]), f"{driver['share']:.1%}"
        rows.append([driver["name"], *figures, *first, "; ".join(remarks)])
        rows += [["", "", "", *line, ""] for line in rest]
    measure = effects["measure"].iloc[0] if len(effects) else "effect"
    measure += "" if outcome is None else f" of '{label(outcome, 20)}'"
    titles = ["driver", "fwer p", "adds", "compares", f"{measure} (95%)", ""]
    return TextTable(titles, rows, ("fwer p", "adds"))


def reversal_table(features: pd.DataFrame) -> TextTable:
    rows = features.loc[features["reverses"], ["name", "direction_alone", "adjusted_direction"]]
    return TextTable(["reverses", "alone", "beside the drivers"], rows.to_numpy().tolist())


def as_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, which has neither dates nor NaN."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return value if isinstance(value, str | int | tuple) else as_text(value)

    return [{key: plain(value) for key, value in row.items()} for row in frame.to_dict("records")]
