"""What a genome's study found."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit._results.page import Picture
from nearhit._results.result import OutputPath
from nearhit._results.search import TestedFeatures, pairs_to_draw
from nearhit._results.text import TextTable, count_passed
from nearhit._utils.remarks import counted
from nearhit._utils.text import shorten
from nearhit.plot import manhattan, qq
from nearhit.plot._canvas import number
from nearhit.plot._pairs import PairGrid, draw_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_ALLELE = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VariantResults(TestedFeatures):
    """What `find_variants`, or `find`, found in a genome. It shows itself in a notebook.

    It has the methods of `Findings`, and `features` is another name for `variants`.

    Attributes
    ----------
    variants : pandas.DataFrame
        A row for each variant, best first, with the columns of `SelectRelevant.results_`, and:
        `chromosome`, `position`, `allele1` and `allele2`; the first allele's `frequency` and
        `count` among the `n` people with a call; its additive effect `beta`, with the standard
        error `se`; the lead of its `clump` and its `r2` with that; a lead's other `members`; and
        its `stand_ins`, which the data can't tell from it.
    signals : pandas.DataFrame
        The rows of the leads that are significant: one for each signal.
    pairs : pandas.DataFrame
        The lead pairs that interact, as in `SelectRelevant.pairs_`, and: whether the two are
        `linked`, and so may only tag a third variant; the pairs that are `members` of its clump,
        and its `stand_ins` among them; the scales that it is `absent_on`, such as "log";
        and two 3 × 3 tables, by copies of the first variant's `allele1` and then of the second's.
        `counts` has the people, and `means` their mean target, or their share of cases or events.
    means_title : str
        Which of those `means` holds, such as "share of class 2".
    inflation : float
        The genomic inflation factor λ of `trend_p`.
    heritability : float
        The share of the variance, beyond the covariates, that follows the kinship; or NaN.
    relatives : pandas.DataFrame
        The pairs of relatives, as from `find_relatives`.
    people : pandas.DataFrame
        Those who were tested, by `FID` and `IID`, with their covariates and components.
    selector : SelectRelevant
        The fitted search.
    notes : list of str
        What was done and assumed, for a section on methods.

    Examples
    --------
    >>> import nearhit
    >>> found = nearhit.find_variants(*nearhit.read_genotypes("examples/study.bed"))
    >>> found.pairs.loc[0, ["first", "second", "linked"]].tolist()
    ['snp18', 'snp84', np.False_]
    """

    variants: pd.DataFrame
    means_title: str
    inflation: float
    heritability: float = np.nan
    relatives: pd.DataFrame
    people: pd.DataFrame

    @property
    def features(self) -> pd.DataFrame:
        return self.variants

    @property
    def signals(self) -> pd.DataFrame:
        variants = self.variants
        return variants[variants["selected"] & (variants["clump"] == variants["name"])]

    def plot(self, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
        """Draw the Manhattan plot, and name the `top` signals."""
        return manhattan(self, top=top, ax=ax)

    def to_html(self, path: OutputPath = None) -> str | None:
        """Write the report's page to a file, or else return it. Needs the `plot` extra."""
        along = "Every variant's p-value along the genome. Arcs join the pairs that interact."
        chance = "The p-values of the variants' trends, against those that chance would give."
        pairs = self._interacting
        drawn = pairs_to_draw(pairs).itertuples() if self.means_title else ()
        values = self._page_values(self.signals, pairs) | {
            "covariates": list(self.people)[2:],
            "inflation": self.inflation,
            "heritability": self.heritability,
            "left_out": [
                (p.first, p.second, _doubt(p)) for p in self.pairs.itertuples() if _doubt(p)
            ],
            "rounded": _rounded,
            "manhattan": Picture.of(self.plot, along),
            "qq": Picture.of(partial(qq, self), chance),
            "pair_pictures": [*map(self._pair_picture, drawn)],
        }
        return self._page("genome", values, path)

    @property
    def _n_rows(self) -> int:
        return len(self.people)

    @property
    def _listed(self) -> pd.DataFrame:
        """Less the variants that a stronger one of their clump stands for."""
        rows = self.variants
        return rows[rows["r2"].isna() | (rows["clump"] == rows["name"])]

    @property
    def _interacting(self) -> pd.DataFrame:
        """Less those that may only tag a third variant, or that a change of scale removes."""
        return (
            self.pairs[[not _doubt(pair) for pair in self.pairs.itertuples()]]
            if len(self.pairs)
            else self.pairs
        )

    def _verdict(self) -> list[str]:
        def in_clumps(leads: pd.DataFrame) -> str:
            return f", in {counted(len(leads), 'clump')}" * bool(len(leads))

        n_pairs = sum(1 + len(members) for members in self._interacting["members"])
        passed = count_passed(self.selector, "variants") + in_clumps(self.signals)
        told = [passed, *self._of_pairs(n_pairs, in_clumps(self._interacting))]
        count = len(self.pairs) - len(self._interacting) - self.pairs["linked"].sum()
        return told + [f"pairs that hold on some scales only: {count:,}"] * bool(count)

    def _as_json(self, top: int | None, **own: object) -> dict[str, Any]:
        return super()._as_json(
            top,
            inflation=self.inflation if np.isfinite(self.inflation) else None,
            means_title=self.means_title,
            relatives=self.relatives.to_dict("records"),
        ) | {"heritability": self.heritability if np.isfinite(self.heritability) else None}

    def _cells(self, row: dict[str, Any], evidence: dict[str, str]) -> dict[str, str]:
        has_effect = row["beta"] == row["beta"]
        return {
            "variant": row["name"],
            "chr": str(row["chromosome"]),
            "position": str(row["position"]),
            "a1/a2": "/".join(shorten(row[key], _LONGEST_ALLELE) for key in ("allele1", "allele2")),
            "freq": f"{row['frequency']:.3f}" if row["n"] else "",
            "beta": _rounded(row["beta"], 3, "+") * has_effect,
            "se": _rounded(row["se"], 2) * has_effect,
            **evidence,
            "clump": f"{1 + len(row['members']):,}" if row["clump"] else "",
        }

    def _pair_tables(self, pairs: pd.DataFrame, most_cell_tables: int | None) -> list[TextTable]:
        if pairs.empty:
            return []
        (table,) = super()._pair_tables(pairs, None)
        rows = [
            [*row, f"{1 + len(pair.members):,}", _doubt(pair)]
            for row, pair in zip(table.rows, pairs.itertuples(), strict=True)
        ]
        table = table._replace(titles=["variant", *table.titles[1:], "clump", ""], rows=rows)
        return [table, *map(self._cell_table, pairs[:most_cell_tables].itertuples())]

    def _genotypes(self, name: str) -> list[str]:
        """By copies of the first allele."""
        alleles = self.variants.loc[self.variants["name"] == name, ["allele1", "allele2"]].iloc[0]
        a, b = (shorten(each, _LONGEST_ALLELE) for each in alleles)
        return [f"{b}/{b}", f"{a}/{b}", f"{a}/{a}"]

    def _cell_table(self, pair: Any) -> TextTable:
        """The mean target and the people in a pair's nine genotypes."""

        def cell(mean: float | None, count: int) -> str:
            return f"({count:,})" if mean is None else f"{_rounded(mean, 3)} ({count:,})"

        down, across = ([f"{n} {g}" for g in self._genotypes(n)] for n in (pair.first, pair.second))
        rows = [
            [title, *map(cell, means, counts)]
            for title, means, counts in zip(down, pair.means, pair.counts, strict=True)
        ]
        return TextTable([f"{self.means_title} (people)".lstrip(), *across], rows)

    def _pair_picture(self, pair: Any) -> Picture:
        means, counts = np.array(pair.means, float).T.ravel(), np.array(pair.counts).T.ravel()
        names, title = (pair.first, pair.second), self.means_title
        is_share = self.task == "classification"
        texts = [f"{m:.0%}" if is_share else number(m, 3) for m in np.nan_to_num(means)]
        labels = self._genotypes(pair.first), self._genotypes(pair.second)
        grid = PairGrid(title[:1].upper() + title[1:], names, labels, means, texts, counts)
        return Picture.of(partial(draw_grid, grid), f"The {title} by {names[0]} and {names[1]}.")


def _rounded(value: float, digits: int, sign: str = "") -> str:
    """To at least so many significant digits, and without an exponent for thousands."""
    is_whole = 10 ** (digits - 1) - 0.05 <= abs(value) < 1e9
    return f"{value:{sign},.0f}" if is_whole else f"{value:{sign}#.{digits}g}"


def _doubt(pair: Any) -> str:
    """Why it is not counted as an interaction, if it isn't."""
    if pair.linked:
        return "linked: may tag a third"
    scales = getattr(pair, "absent_on", ())  # results that were stored earlier have none
    return f"not on this scale: {', '.join(scales)}" * bool(scales)
