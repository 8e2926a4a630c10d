"""Numbers as their ranks among the training rows, so that skew and outliers shape no distance."""

from dataclasses import dataclass, replace

import numpy as np

from nearhit._data.ranks import midranks
from nearhit._data.table import Table
from nearhit._relief.scoring.problem import Problem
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
        """Those of the learner's own scale, or else those that its scorer's scale has given.

        A column with a diff or a ramp of the user's stays in the units that those expect.
        """
        is_wanted = options.choice("scale", scale, SCALES) == "rank"
        metric, columns = problem.metric, {}
        table, is_ramped = metric.table, metric.ramped & (not problem.adjustments.is_ramp_auto)
        for place, feature in enumerate(table.numeric.tolist()):
            (given, known), low, span = (
                problem.table.column(feature),
                table.low[place],
                table.span[place],
            )
            cells = table.numbers[known, place].astype(np.float64)
            _, rows, counts = np.unique(cells, return_index=True, return_counts=True)
            if len(rows) <= 2 or feature in metric.functions:
                continue
            values = np.clip(given[known][rows].astype(np.float64), cells.min(), cells.max())
            if (is_wanted and not is_ramped[place]) or not np.array_equal(values, cells[rows]):
                ranks = midranks(counts)
                columns[place] = values, low + span * (ranks - ranks[0]) / np.ptp(ranks)
        return cls(columns)

    def of_rows(self, table: Table, given: Table | None = None) -> Table:
        """A number between two of training gets a rank between theirs.

        `given` has the numbers as the user gave them, if `table` no longer does.
        """
        if not self.columns:
            return table
        numbers = table.numbers.astype(np.float64)
        for place, (values, ranks) in self.columns.items():
            numbers[:, place] = np.interp((given or table).numbers[:, place], values, ranks)
        return table.holding(numbers, table.codes)

    def of_problem(self, problem: Problem) -> Problem:
        ranked = self.of_rows(problem.metric.table, problem.table)
        return replace(problem, metric=problem.metric.on(ranked))
