"""Numbers as their ranks among the training rows, so that skew and outliers shape no distance."""

from dataclasses import dataclass, replace

import numpy as np

from nearhit._data.table import Table
from nearhit._scoring.problem import Problem
from nearhit._utils import options

SCALES = ("rank", "range")


@dataclass(frozen=True)
class Ranks:
    """By numeric column: its distinct values, and their mean ranks spread over the same range.

    A table keeps its ranges that way, so its metric serves the ranks too.
    """

    columns: dict[int, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, problem: Problem, scale: str) -> "Ranks":
        """A column with a diff or a ramp of the user's stays in the units that those expect."""
        if options.choice("scale", scale, SCALES) == "range":
            return cls({})
        metric, columns = problem.metric, {}
        table, is_ramped = metric.table, metric.ramped & (not problem.adjustments.is_ramp_auto)
        for place, feature in enumerate(table.numeric.tolist()):
            cells, known = table.column(feature)
            values, counts = np.unique(cells[known].astype(np.float64), return_counts=True)
            if len(values) > 2 and not is_ramped[place] and feature not in metric.functions:
                ranks = np.cumsum(counts) - counts / 2
                shares = (ranks - ranks[0]) / np.ptp(ranks)
                columns[place] = values, table.low[place] + table.span[place] * shares
        return cls(columns)

    def of_rows(self, table: Table) -> Table:
        """A number between two of training gets a rank between theirs."""
        if not self.columns:
            return table
        numbers = table.numbers.astype(np.float64)
        for place, (values, ranks) in self.columns.items():
            numbers[:, place] = np.interp(numbers[:, place], values, ranks)
        return table.holding(numbers, table.codes)

    def of_problem(self, problem: Problem) -> Problem:
        return replace(problem, metric=problem.metric.on(self.of_rows(problem.metric.table)))
