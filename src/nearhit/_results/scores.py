"""What `rank` found: a Relief method's scores."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.bar import Bar
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nearhit._io.loading.dataset import Dataset
from nearhit._io.writers.files import as_text_cell
from nearhit._results.page import Picture, pair_pictures
from nearhit._results.result import OutputPath, TabularResult, more_rows
from nearhit._results.text import TextTable, permutation_verdict
from nearhit._search.context import interactions
from nearhit._utils import options
from nearhit._utils.messages import NearhitWarning, Option, Wording
from nearhit._utils.remarks import refusal
from nearhit._utils.text import printable, shorten
from nearhit.plot import by_position, manhattan, ranking
from nearhit.plot._bins import read_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NUMBERS = ("rank", "score", "missing", "p", "fwer p", "q", "chr", "position")
_PVALUES = {"p": "pvalue", "fwer p": "fwer_pvalue", "q": "qvalue"}
_FEWEST_FOR_POSITIONS = 1000
_MOST_ON_A_TERMINAL, _LONGEST_BAR = 50, 40
_LEAST_ROOM = 16  # for a name and its bar
_MOST_ON_A_PAGE, _MOST_PAIRS = 100, 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReliefScores(TabularResult):
    """What `rank` found. It shows itself in a notebook.

    Attributes
    ----------
    features : pandas.DataFrame
        A row for each feature, best first: `name`, `kind`, the count of `missing` cells, `score`
        and `rank`. A genome adds `chromosome` and `position`. A test adds `pvalue`, `fwer_pvalue`,
        `qvalue` and `significant`.
    method : str
        The method's name.
    selector : estimator
        The fitted method, inside a `SelectSignificant` if it was tested.
    notes : list of str
        What was assumed and dropped, with any warnings.

    Examples
    --------
    >>> import nearhit
    >>> nearhit.rank("examples/subscribers.csv").method
    'ReliefF'
    """

    method: str
    selector: Any
    _data: Dataset

    @cached_property
    def features(self) -> pd.DataFrame:
        fitted, data = self.selector, self._data
        columns = {
            "name": data.X.columns,
            "kind": ["nominal" if each else "numeric" for each in fitted.is_categorical_],
            "missing": data.count_missing(),
            "score": fitted.feature_importances_,
            "rank": fitted.top_features_.argsort() + 1,
        }
        if data.is_genome:
            columns |= {key: data.X.variants[key].to_numpy() for key in ("chromosome", "position")}
        if self._is_tested:
            columns |= {key: getattr(fitted, f"{key}s_") for key in _PVALUES.values()}
            columns["significant"] = fitted.get_support()
        return pd.DataFrame(columns).iloc[fitted.top_features_]

    def plot(
        self, kind: str | None = None, *, top: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the scores as "bars", by "position", or for a genome as a "manhattan" plot.

        The default `kind` suits the table's width. `top` is how many features to name.
        """
        usual = "position" if self.selector.n_features_in_ >= _FEWEST_FOR_POSITIONS else "bars"
        kind = kind or ("manhattan" if self._data.is_genome else usual)
        if options.choice("kind", kind, ("bars", "position", "manhattan")) == "bars":
            return ranking(self.selector, top=top or 20, ax=ax)
        if kind == "position":
            return by_position(self.selector, top=min(top or 5, 20), ax=ax)
        if not self._data.is_genome:
            option = Wording("kind='manhattan'", "--plot-kind manhattan")
            raise refusal(option, " needs the positions that come with a .bed file.")
        return manhattan(self.selector, self._data.X, top=min(top or 5, 20), ax=ax)

    def to_html(self, path: OutputPath = None) -> str | None:
        """Write the report's page to a file, or else return it. Needs `significance=True`."""
        if not self._is_tested:
            raise refusal("The page needs a test. Rank with ", Option("significance", True), ".")
        fitted, data, features = self.selector, self._data, self.features
        shown = features[(features["rank"] <= _MOST_ON_A_PAGE) | features["significant"]]
        caption = "Every variant's score along the genome."
        draw = partial(manhattan, fitted, data.X)
        values = {
            "n_rows": len(data.y),
            "n_features": len(features),
            "method": self.method,
            "verdict": self._verdict()[0],
            "is_fdr": fitted.control == "fdr",
            "features": shown.to_dict("records"),
            "overview": [Picture.of(draw, caption)] if data.is_genome else [],
            "pairs": [],
        }
        if len(features) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NearhitWarning)  # the fit has given them
                found = interactions(fitted.estimator, data.X, data.y)
            pairs = found[found["fwer_p"] <= fitted.alpha].head(_MOST_PAIRS)
            values["pairs"], values["pair_scope"] = pairs.to_dict("records"), found.columns.name
            if len(pairs):
                both = data.part([pairs["first"].iloc[0], pairs["second"].iloc[0]])
                table, _, outcome = read_data(both.X, data.y, [], data.task, both.nominal)
                values["pair_pictures"] = pair_pictures(table, outcome, data.target, pairs[:1])
        return self._page("ranking", values, path)

    @property
    def _is_tested(self) -> bool:
        return hasattr(self.selector, "pvalues_")

    def _verdict(self) -> list[str]:
        return [permutation_verdict(self.selector)] if self._is_tested else []

    def _rest(self, top: int) -> str:
        return more_rows(len(self.features), top)

    def _as_json(self, top: int | None) -> dict[str, Any]:
        about = {"method": self.method, "task": self._data.task, "target": self.target}
        features = self.features[:top].to_dict("records")
        return about | {"rows": len(self._data.y), "features": features}

    def _csv_records(self, top: int | None) -> Iterator[dict[str, Any]]:
        columns = {key: cells.tolist() for key, cells in self.features[:top].items()}
        for key in columns.keys() & {"name", "chromosome"}:
            columns[key] = map(as_text_cell, columns[key])
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def _columns(self, top: int | None) -> dict[str, list[str]]:
        """The cells by title. A star marks a significant feature."""
        rows = self.features[:top]
        columns = {"rank": rows["rank"], "score": rows["score"].map("{:7.4f}".format)}
        columns |= {"kind": rows["kind"], "missing": rows["missing"]}
        if self._is_tested:
            columns |= {title: rows[key].map("{:.4f}".format) for title, key in _PVALUES.items()}
            columns[""] = rows["significant"].map({True: "*", False: ""})
        if self._data.is_genome:
            columns |= {"chr": rows["chromosome"], "position": rows["position"]}
        return {
            title: [*map(str, cells)] for title, cells in (columns | {"name": rows["name"]}).items()
        }

    def _tables(self, top: int | None) -> list[TextTable]:
        columns = self._columns(top)
        return [TextTable([*columns], [*zip(*columns.values(), strict=True)], _NUMBERS)]

    def _show(self, top: int | None) -> tuple[int, int]:
        """Print for a terminal, with bars that start at 0. Returns as `TestedFeatures._show`."""
        top, console = top or _MOST_ON_A_TERMINAL, Console(highlight=False)
        rows, texts = self.features[:top], self._columns(top)
        names = texts.pop("name")
        if not rows["missing"].any():
            del texts["missing"]

        def spare() -> int:
            widths = (max(map(len, [title, *cells])) for title, cells in texts.items())
            return console.width - 4 - sum(2 + each for each in widths)

        for title in ("missing", "kind", "p"):  # or rich would cut every number short
            if spare() < _LEAST_ROOM:
                texts.pop(title, None)
        room = max(spare(), _LEAST_ROOM)
        names = [shorten(printable(name), room * 2 // 3) for name in names]
        width = min(max(room - max(7, *map(cell_len, names)), 4), _LONGEST_BAR)
        scores = rows["score"].tolist()
        low, high = min(0, *scores), max(0, *scores)
        unit = (width - 1) / ((high - low) or 1)
        zero = -(low * unit // 1)  # on a cell's edge, or the bars would start raggedly
        bars: list[Any] = []
        for score, is_real in zip(scores, rows.get("significant", rows["score"] > 0), strict=True):
            begin, end = sorted([zero, zero + score * unit])
            bar = Bar(width, begin, end, width=width, color="blue" if is_real else "bright_black")
            plain_bar = " " * round(begin) + "#" * round(end - begin)
            bars.append(plain_bar if console.options.ascii_only else bar)

        columns: dict[str, list[Any]] = {
            title: [Text(printable(cell), "dim" if title == "kind" else "") for cell in cells]
            for title, cells in (texts | {"feature": names}).items()
        } | {" ": bars}
        order = (
            "rank",
            "feature",
            "chr",
            "position",
            "score",
            " ",
            *_PVALUES,
            "",
            "kind",
            "missing",
        )
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for title in (titles := [title for title in order if title in columns]):
            table.add_column(title, justify="right" if title in _NUMBERS else "left", no_wrap=True)
        for cells in zip(*map(columns.__getitem__, titles), strict=True):
            table.add_row(*cells)
        console.print(table)
        return len(rows), len(self.features)
