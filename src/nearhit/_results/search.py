"""What the results of a search share, whether of a table or of a genome."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from rich.console import Console

from nearhit._io.writers.files import as_text_cell
from nearhit._results.result import TabularResult, more_rows
from nearhit._results.text import NOT_TESTED, TextTable, as_p, count_passed
from nearhit._search.drivers.roles import ROLE_COLUMNS
from nearhit._search.selector import SelectRelevant

_NUMBERS = ("chr", "position", "freq", "beta", "se", "fwer p", "q", "explains", "clump")
_LISTS = ("partners", "interacts_with", "members", "stand_ins", "explained_by")
_TEXTS = ("name", "chromosome", "allele1", "allele2", "clump", *_LISTS)
# A result file gains fields only at its end.
_AFTER_INTERACTIONS = ["tested", "confounded", "stand_ins", *ROLE_COLUMNS]
_MOST_ROWS, _NEAR_MISSES, _MOST_PAIRS, _MOST_CELL_TABLES = 50, 5, 10, 2  # on a terminal
_ROWS_ON_A_PAGE, _NEAR_MISSES_ON_A_PAGE, _MOST_NAMED = 100, 10, 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestedFeatures(TabularResult):
    """`scarce` says what there were few of, if anything."""

    pairs: pd.DataFrame
    selector: SelectRelevant
    scarce: str = ""

    @property
    @abstractmethod
    def features(self) -> pd.DataFrame: ...

    @property
    def task(self) -> str:
        return "classification" if hasattr(self.selector, "classes_") else "regression"

    @property
    @abstractmethod
    def _n_rows(self) -> int: ...

    @property
    def _listed(self) -> pd.DataFrame:
        """The features that have a row of their own in a table of text."""
        return self.features

    @abstractmethod
    def _cells(self, row: dict[str, Any], evidence: dict[str, str]) -> dict[str, str]:
        """A feature's row of text, by title."""

    def _verdict(self) -> list[str]:
        return [count_passed(self.selector), *self._of_pairs(len(self.pairs))]

    def _of_pairs(self, count: int, ending: str = "") -> list[str]:
        n_tested = math.comb(self.selector.n_features_in_pairs_, 2)
        return [f"pairs that interact: {count:,} of {n_tested:,}{ending}"] * bool(n_tested)

    def _rest(self, top: int) -> str:
        return more_rows(len(self._listed), top)

    def _tables(self, top: int | None) -> list[TextTable]:
        return [self._feature_table(top), *self._pair_tables(self.pairs, None)]

    def _at_a_glance(self, top: int) -> list[TextTable]:
        pairs = self._pair_tables(self.pairs.head(_MOST_PAIRS), _MOST_CELL_TABLES)
        return [self._feature_table(top), *pairs]

    def _show(self, top: int | None) -> tuple[int, int]:
        """Print for a terminal. Returns how many rows were shown, and how many there are."""
        rows, console = self._listed, Console(highlight=False)
        count = top or min(int(rows["selected"].sum()) + _NEAR_MISSES, _MOST_ROWS)
        for place, table in enumerate(self._at_a_glance(count)):
            console.line(min(place, 1))
            table.show(console)
            if place == 1 and len(self.pairs) and (n_more := len(self.pairs) - len(table.rows)):
                console.print(f"and {n_more:,} more pairs, which --output gives", style="dim")
        return count, len(rows)

    def _feature_table(self, top: int | None) -> TextTable:
        """A star marks a significant feature."""
        key, title = ("q", "q") if self.selector.control == "fdr" else ("fwer_p", "fwer p")
        rows, table = with_tested(self._listed[:top]), []
        for row in rows.to_dict("records"):
            p = as_p(row[key]) if row["tested"] else NOT_TESTED
            cells = self._cells(row, {title: p, "": "*" * row["selected"]})
            table.append([*cells.values(), row["direction"]])
        return TextTable([*cells, "how"], table, _NUMBERS, (~rows["selected"]).tolist())

    def _pair_tables(self, pairs: pd.DataFrame, most_cell_tables: int | None) -> list[TextTable]:
        rows = [[p.first, p.second, as_p(p.fwer_p), f"{p.effect:.1%}"] for p in pairs.itertuples()]
        titles = ["feature", "interacts with", "fwer p", "explains"]
        return [TextTable(titles, rows, _NUMBERS)] if rows else []

    def _records(self, top: int | None) -> list[dict[str, Any]]:
        """A genome's linked pairs are no interactions, nor are those of one scale."""
        features, others = self.features[:top].copy(), defaultdict(list)
        for lead in self.pairs.to_dict("records"):
            pairs = [(lead["first"], lead["second"]), *lead.get("members", ())]
            for first, second in () if lead.get("linked") or lead.get("absent_on") else pairs:
                others[first].append(second)
                others[second].append(first)
        features["interacts_with"] = [tuple(others.get(name, ())) for name in features["name"]]
        features = features[sorted(features, key=_AFTER_INTERACTIONS.__contains__)]
        return features.astype(object).where(features.notna(), None).to_dict("records")

    def _csv_records(self, top: int | None) -> Iterator[dict[str, Any]]:
        for record in self._records(top):
            record |= {key: "; ".join(record[key]) for key in _LISTS if key in record}
            yield record | {key: as_text_cell(record[key]) for key in _TEXTS if key in record}

    def _as_json(self, top: int | None, **own: object) -> dict[str, Any]:
        return {
            "task": self.task,
            "target": self.target,
            "rows": self._n_rows,
            "alpha": self.selector.alpha,
            "control": self.selector.control,
            **own,
            "notes": self.notes,
            "features": self._records(top),
            "pairs": self.pairs.to_dict("records"),
        }

    def _page_values(self, rows: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, Any]:
        passed = rows[rows["selected"]]
        shown = rows.head(min(len(passed) + _NEAR_MISSES_ON_A_PAGE, _ROWS_ON_A_PAGE))
        return {
            "n_rows": self._n_rows,
            "n_features": len(self.features),
            "alpha": self.selector.alpha,
            "is_fdr": self.selector.control == "fdr",
            "n_passed": len(passed),
            "together": passed.head(_MOST_NAMED).query("search != 'alone'")["name"].tolist(),
            "features": with_tested(shown).to_dict("records"),
            "n_pairs": len(pairs),
            "pairs": pairs.head(_MOST_PAIRS).to_dict("records"),
            "scarce": self.scarce,
        }


def with_tested(features: pd.DataFrame) -> pd.DataFrame:
    """Results that were stored without that column show it by their `search`."""
    return features if "tested" in features else features.assign(tested=features["search"] != "")


def pairs_to_draw(pairs: pd.DataFrame) -> pd.DataFrame:
    """The strongest pair, and the next that shares no feature with it, or else the second."""
    names = pairs[["first", "second"]]
    is_related = names[1:].isin(names[:1].to_numpy().ravel()).any(axis=1)
    return pd.concat([pairs[:1], pairs.loc[is_related.sort_values(kind="stable").index[:1]]])
