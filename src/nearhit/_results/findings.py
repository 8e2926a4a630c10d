"""What `find` found in a table."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from nearhit._io.loading.dataset import Dataset
from nearhit._results.drivers import (
    as_records,
    driver_table,
    odds_of,
    reversal_table,
    role_in_words,
    verdict,
)
from nearhit._results.report import report_values
from nearhit._results.result import OutputPath
from nearhit._results.search import TestedFeatures, with_tested
from nearhit._results.text import TextTable
from nearhit._runtime.workers import Workers
from nearhit._search.base import StudySelector
from nearhit._search.drivers.results import Drivers, effect_models, effect_rows, testable_feature
from nearhit._search.study import Study, open_workers
from nearhit._utils.messages import NearhitWarning
from nearhit.plot import ranking
from nearhit.plot._canvas import ACCENT, MUTED, pyplot

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(TestedFeatures):
    """What `find` found in a table. It shows itself in a notebook, and can be pickled.

    It holds the rows that were tested, from which it draws its pictures, and so does its pickle.

    Attributes
    ----------
    drivers : pandas.DataFrame
        The columns that add to all the others, strongest first, indexed by position: `name`, the
        `stand_ins` that can't be told from it, the `partners` that it acts with, `p`, `fwer_p`,
        which allows for every column, and the `share` of the target that it adds.
    effects : pandas.DataFrame
        The drivers' effects beside each other: `name`, and a `value` that is compared with a
        `reference`. The `measure` is "difference", "odds ratio" or "hazard ratio", and the
        `estimate` has a 95% interval from `low` to `high`. Odds are those of the class that sorts
        last; with more than two, of the `class` that is named, against all others.
    features : pandas.DataFrame
        A row for each feature, best first, as in `SelectRelevant.results_`. Its `role` is "driver",
        "stand-in", "explained", "unrelated" or "untested", and `explained_by` names the drivers
        concerned. If it `reverses`, its `direction_alone` is opposite to its `adjusted_direction`.
    pairs : pandas.DataFrame
        The pairs that interact, strongest first, as in `SelectRelevant.pairs_`.
    notes : list of str
        What was assumed, dropped and allowed for, with any warnings.
    target : str
        The target's name.
    task : str
        "classification" or "regression".
    selector : SelectRelevant
        The fitted search.

    Examples
    --------
    >>> import json, nearhit
    >>> found = nearhit.find("examples/subscribers.csv", "churn")
    >>> json.loads(found.to_json())["pairs"][0]["second"]
    'hours'
    """

    _data: Dataset
    _study: Study | None
    _drivers: Drivers

    def __getstate__(self) -> dict[str, Any]:
        """A study is prepared again when it is needed, so that no pickle depends on its parts."""
        return vars(self) | {"_study": None}

    @cached_property
    def features(self) -> pd.DataFrame:
        return self.selector.results_.join(self._drivers.roles)

    @property
    def drivers(self) -> pd.DataFrame:
        return self._drivers.table

    @property
    def effects(self) -> pd.DataFrame:
        return self._drivers.effects

    def effect(self, name: str) -> pd.DataFrame:
        """The rows of `effects` for any column, such as a treatment, beside the drivers.

        A stand-in takes the place of its driver.
        """
        with self._studied() as study:
            feature = testable_feature(study, name)
            return effect_rows(
                study, effect_models(study, self._drivers.beside(study, feature)), [feature]
            )

    def to_html(self, path: OutputPath = None) -> str | None:
        """Write the report's page to a file, or else return it. Needs the `plot` extra."""
        pyplot()  # a missing library should not wait for the short list
        with self._studied() as study:
            values = report_values(self._data, study, self.selector, self._drivers)
        return self._page("findings", values | self._page_values(self.features, self.pairs), path)

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the `top` features' p-values as bars, with a line where a lone feature passes."""
        tested = with_tested(self.features).query("tested")
        scores = tested.set_index("name")["score"].clip(lower=0)
        ax = ranking(scores, top=top, ax=ax)
        for bar, text, score, passes in zip(
            ax.containers[-1],
            ax.texts[-min(top, len(scores)) :],
            scores,
            tested["selected"],
            strict=False,
        ):
            text.set_text(f"{score:.1f}")
            if not passes:
                bar.set_facecolor(MUTED)
                text.set_color("black")
        line = math.log10(len(tested) / self.selector.alpha)
        ax.axvline(line, color=ACCENT, linewidth=0.8, linestyle="--")
        ax.set_xlabel("−log10 p. Grey bars are not significant.")
        return ax

    @contextmanager
    def _studied(self) -> Iterator[Study]:
        """The study that was searched, with threads again."""
        with open_workers(self.selector.n_jobs, self.selector.verbose) as workers:
            if self._study is None:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", NearhitWarning)  # the notes have them
                    study = study_of(self._data, self.selector, workers)
            yield study if self._study is None else replace(self._study, workers=workers)

    @property
    def _n_rows(self) -> int:
        return len(self._data.y)

    def _cells(self, row: dict[str, Any], evidence: dict[str, str]) -> dict[str, str]:
        return {
            "feature": row["name"],
            **evidence,
            "explains": f"{row['effect']:.1%}" * row["tested"],
            "role": role_in_words(row) if row["role"] not in ("unrelated", "untested") else "",
            "search": row["search"] if row["direction"] else "",
        }

    def _verdict(self) -> list[str]:
        return [*super()._verdict(), verdict(self.drivers)]

    def _tables(self, top: int | None) -> list[TextTable]:
        return [*super()._tables(top), *self._driver_tables(is_short=False)]

    def _at_a_glance(self, top: int) -> list[TextTable]:
        return [*super()._at_a_glance(top), *self._driver_tables(is_short=True)]

    def _driver_tables(self, *, is_short: bool) -> list[TextTable]:
        drivers = driver_table(self.drivers, self.effects, odds_of(self.selector), is_short)
        tables = drivers, reversal_table(self.features)
        return [table for table in tables if table.rows]

    def _as_json(self, top: int | None, **own: object) -> dict[str, Any]:
        drivers = {"drivers": as_records(self.drivers), "effects": as_records(self.effects)}
        return super()._as_json(top, **own) | drivers


def study_of(data: Dataset, selector: StudySelector, workers: Workers) -> Study:
    arguments = data.X, data.outcome, data.covariates, data.groups
    return selector._study(*arguments, workers, data.time, data.is_counted)
