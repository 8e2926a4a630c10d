"""What diff and distance mean for one table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nearhit._data import scratch
from nearhit._data.table import Table
from nearhit._relief.core.custom_diffs import CustomDiff
from nearhit._relief.core.missing import MissingDiffs, tabulate_missing

DiffFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

# A ramp this much narrower than its column's range would magnify the rounding of scaled copies.
STEEPEST = 1000


def ramp_diff(
    difference: np.ndarray, slope: np.ndarray | float, dead: np.ndarray | float
) -> np.ndarray:
    return np.clip(difference * slope - dead, 0, 1)


@dataclass(frozen=True)
class Metric:
    """A numeric diff is clip(|x - y| * slope - dead, 0, 1), which only `ramped` columns reach.

    slope, dead, ramped   one entry for each numeric column; a constant column has slope 0
    weights, p            distance = (sum of weights * diff ** p) ** (1 / p)
    functions             by feature, diffs of *stored* values that replace the usual one
    labels                a missing value is a draw from the rows with its row's label; a row with a
                          negative label draws from all the others, and is never drawn
    """

    table: Table
    slope: np.ndarray
    dead: np.ndarray
    ramped: np.ndarray
    weights: np.ndarray
    p: float
    labels: np.ndarray
    functions: Mapping[int, DiffFunction] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        table: Table,
        *,
        ramps: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        p: float = 1.0,
        labels: np.ndarray | None = None,
        functions: Mapping[int, DiffFunction] | None = None,
    ) -> "Metric":
        """`ramps` holds two thresholds, in stored units, for each numeric column, or NaN."""
        varies = table.span > 0
        equal, different = np.zeros(len(varies)), np.where(varies, table.span, np.inf)
        ramped = np.zeros(len(varies), bool)
        if ramps is not None:
            ramped = varies & ~np.isnan(ramps[:, 0])
            equal[ramped], different[ramped] = ramps[ramped].T
        slope = 1 / (different - equal)
        dead = equal * slope
        own: dict[int, DiffFunction] = {}
        for column in np.flatnonzero(slope * table.span > STEEPEST):
            own[int(table.numeric[column])] = SteepRamp(slope[column], dead[column])
        return cls(
            table,
            slope,
            dead,
            ramped,
            np.ones(table.n_features) if weights is None else weights,
            p,
            np.zeros(table.n_rows, np.intp) if labels is None else labels,
            own | dict(functions or {}),
        )

    @cached_property
    def missing_diffs(self) -> MissingDiffs | None:
        """Expected diffs for the missing cells of the columns with a usual diff."""
        table = self.table
        incomplete = (table.missing > 0) & (table.missing < table.n_rows)
        incomplete[table.numeric] &= table.span > 0
        incomplete[list(self.functions)] = False
        if not incomplete.any():
            return None
        with scratch.on_disk(table.storage.is_mapped):
            return tabulate_missing(
                table, incomplete, self.labels, self.slope, self.dead, self.ramped
            )

    @cached_property
    def missing_terms(self) -> np.ndarray:
        """The table of `missing_diffs`, as terms of the distance."""
        assert self.missing_diffs is not None
        with scratch.on_disk(self.table.storage.is_mapped):
            return self.missing_diffs.weighted(self.weights, self.p)

    @cached_property
    def custom_diffs(self) -> list[CustomDiff]:
        return [
            CustomDiff(self.table, feature, function, self.labels)
            for feature, function in self.functions.items()
        ]

    def reweighted(self, weights: np.ndarray) -> "Metric":
        """The same diffs under other weights. The expected diffs are not computed again."""
        metric = replace(self, weights=weights)
        cached = vars(self).keys() & {"missing_diffs", "custom_diffs"}
        vars(metric).update({name: vars(self)[name] for name in cached})
        return metric

    @property
    def user_diffs(self) -> list[int]:
        """The features whose diff is a function of the user's."""
        return [f for f, function in self.functions.items() if not isinstance(function, SteepRamp)]

    def rescaled(self) -> "Metric":
        """Numbers on the range of the rows at hand, so that a column that was cut still counts."""
        table = self.table
        if not len(table.numeric):
            return self
        low = np.nan_to_num(np.fmin.reduce(table.numbers, axis=0).astype(np.float64))
        span = np.nan_to_num(np.fmax.reduce(table.numbers, axis=0) - low)
        # A ramp keeps its thresholds, and a sliver of the range would magnify rounding.
        fixed = self.ramped | ((span > 0) & (span < 1e-100))
        low, span = np.where(fixed, table.low, low), np.where(fixed, table.span, span)
        slope = np.where(fixed, self.slope, 1 / np.where(span > 0, span, np.inf))
        return replace(self, table=replace(table, low=low, span=span), slope=slope)

    def on(self, table: Table) -> "Metric":
        """The same metric, on another form of its table."""
        return self if table is self.table else replace(self, table=table)

    def select(self, features: np.ndarray) -> "Metric":
        """The metric of some features, whose options follow them."""
        columns, _ = self.table.places(features)
        functions = self.functions
        return replace(
            self,
            table=self.table.select(features),
            slope=self.slope[columns],
            dead=self.dead[columns],
            ramped=self.ramped[columns],
            weights=self.weights[features],
            functions={i: functions[f] for i, f in enumerate(features.tolist()) if f in functions},
        )

    def take(self, rows: np.ndarray) -> "Metric":
        """The metric of some rows, on the ranges of all."""
        return replace(self, table=self.table.take(rows), labels=self.labels[rows])

    def root(self, total: np.ndarray) -> np.ndarray:
        """Sums of terms as distances, in place."""
        return total if self.p == 1 else np.power(total, 1 / self.p, out=total)


@dataclass(frozen=True)
class SteepRamp:
    """A ramp as a function of unscaled numbers."""

    slope: float
    dead: float

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ramp_diff(np.abs(x.astype(np.float64) - y), self.slope, self.dead)
