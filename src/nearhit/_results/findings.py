"""What `find` found in a table."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from nearhit._io.loading.dataset import Dataset
from nearhit._results.report import report_values
from nearhit._results.result import OutputPath
from nearhit._results.search import TestedFeatures, with_tested
from nearhit._runtime.workers import Workers
from nearhit._search.base import StudySelector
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
    features : pandas.DataFrame
        A row for each feature, best first, as in `SelectRelevant.results_`.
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

    def __getstate__(self) -> dict[str, Any]:
        """A study is prepared again when it is needed, so that no pickle depends on its parts."""
        return vars(self) | {"_study": None}

    @property
    def features(self) -> pd.DataFrame:
        return self.selector.results_

    def to_html(self, path: OutputPath = None) -> str | None:
        """Write the report's page to a file, or else return it. Needs the `plot` extra."""
        pyplot()  # a missing library should not wait for the short list
        with self._studied() as study:
            values = report_values(self._data, study, self.selector)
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
            "search": row["search"] if row["direction"] else "",
        }


def study_of(data: Dataset, selector: StudySelector, workers: Workers) -> Study:
    arguments = data.X, data.outcome, data.covariates, data.groups
    return selector._study(*arguments, workers, data.time, data.is_counted)
