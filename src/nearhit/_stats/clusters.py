"""Rows in groups, such as a patient's visits, and the cluster-robust variance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearhit._data.containers import missing_cells, read_target
from nearhit._data.encoding import factorize
from nearhit._data.levels import renumbered
from nearhit._stats.dependence import Dependence, Independent, Variance, Whitening
from nearhit._stats.design import Design, Matrix
from nearhit._stats.sums import sums_by_code
from nearhit._utils.messages import Message, Option
from nearhit._utils.types import Labels

FEWEST_GROUPS = 10
_LEAST_DESIGN_EFFECT = 1e-3


def read_groups(groups: Labels, n_rows: int) -> np.ndarray:
    def refuse(fault: str) -> ValueError:
        return ValueError(Message(Option("groups"), fault))

    try:
        piece = read_target(groups)
    except ValueError:
        raise refuse(" must be one column, with a label for each row.") from None
    if len(piece.values) != n_rows:
        raise refuse(f" has {len(piece.values)} rows, but y has {n_rows}. Give each row a group.")
    if n_missing := int(missing_cells(piece).sum()):
        raise refuse(f" has {n_missing} missing value(s). Give each such row a group of its own.")
    labels, codes = factorize(piece.values[:, 0])
    if len(labels) < FEWEST_GROUPS:
        fault = f" has {len(labels)} group(s), and a test across groups needs {FEWEST_GROUPS}. "
        remedy = ("To adjust for so few, give the column in ", Option("covariates"), ".")
        raise ValueError(Message(Option("groups"), fault, *remedy))
    return codes


def dependence_of(groups: Labels | None, n_rows: int) -> Dependence:
    return Independent(n_rows) if groups is None else Clusters(read_groups(groups, n_rows))


@dataclass(frozen=True)
class Clusters(Dependence):
    """`groups` are codes from 0, of which none is skipped.

    tests_within   whether a second test looks only at the differences within groups
    is_demeaned    whether the groups' means have been taken out
    """

    groups: np.ndarray
    tests_within: bool = False
    is_demeaned: bool = False

    @property
    def units(self) -> np.ndarray:
        return self.groups

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    @cached_property
    def shared(self) -> tuple[np.ndarray | slice, "Clusters"]:
        """Rows that include all groups of more than one, which in a genome study are few."""
        rows = np.flatnonzero(self.sizes[self.groups] > 1)
        is_worth_it = 0 < len(rows) < len(self.groups) / 2
        return (rows, self.take(rows)) if is_worth_it else (slice(None), replace(self))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Groups × columns."""
        return sums_by_code(self.groups, values, len(self.sizes))

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sizes[:, None]

    def variance(self, residuals: np.ndarray, design: Matrix) -> Variance:
        return ClusterRobustVariance(self, residuals, design)

    def take(self, rows: np.ndarray) -> "Clusters":
        return replace(self, groups=renumbered(self.groups[rows]))

    def share_used_by(self, design: Matrix) -> float:
        """Of the groups. Columns of a design that vary between them each use one up."""
        design = Design.of(design)
        sums = np.hstack([self.sums(block[:]) for block in design.blocks])
        return (design.solver.whiten(sums.T) ** 2).sum(axis=0) @ (1 / self.sizes) / len(sums)

    def within(self, values: np.ndarray) -> np.ndarray:
        means = self.means(values).take(self.groups, axis=0)
        return np.subtract(values, means, out=means)

    @property
    def can_be_whitened(self) -> bool:
        return self.tests_within and len(self.groups) - len(self.sizes) >= FEWEST_GROUPS

    def whitenings(self, residuals: np.ndarray) -> list[Whitening]:
        return [Whitening(self.within, self.demeaned)]

    @cached_property
    def demeaned(self) -> "Clusters":
        return Clusters(self.groups, is_demeaned=True)


@dataclass(frozen=True)
class ClusterRobustVariance(Variance):
    clusters: Clusters
    residuals: np.ndarray
    design: Matrix
    takes_null_residuals = True
    least_design_effect = _LEAST_DESIGN_EFFECT

    @property
    def largest_statistic(self) -> float:
        return len(self.clusters.sizes) * self._share_of_free_groups

    @cached_property
    def _share_of_free_groups(self) -> float:
        return max(1 - self.clusters.share_used_by(self.design), 1e-9)

    @cached_property
    def _intraclass_correlation(self) -> float:
        residuals, sizes = self.residuals, self.clusters.sizes
        squares = max((residuals**2).sum(), 1e-300)
        products = (self.clusters.sums(residuals) ** 2).sum() - squares
        return float(
            np.clip(
                products / max(sizes @ (sizes - 1), 1) * sizes.sum() / squares,
                -1.0 * self.clusters.is_demeaned,
                1,
            )
        )

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """Kish's, which takes the rows of each group as equally alike."""
        rows, shared = self.clusters.shared
        squares, within = np.einsum("ij,ij->j", contrasts, contrasts), contrasts[rows]
        sums = shared.sums(within)
        products = np.einsum("ij,ij->j", sums, sums) - np.einsum("ij,ij->j", within, within)
        excess = self._intraclass_correlation * products / np.maximum(squares, 1e-300)
        return np.maximum(1 + excess, _LEAST_DESIGN_EFFECT)

    def of_scores(self, terms: np.ndarray, design_effect: float) -> np.ndarray:
        sums = self.clusters.sums(terms)
        return sums.T @ sums / self._share_of_free_groups
