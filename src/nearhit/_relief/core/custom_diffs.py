"""A feature whose diff is an arbitrary function, which need not be symmetric."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nearhit._data.schema import Schema
from nearhit._data.table import Table
from nearhit._relief.core.missing import draw_chances, find_donors

_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True)
class UserDiff:
    """The user's function of their own values, as a function of stored ones."""

    schema: Schema
    feature: int
    function: Callable[[np.ndarray, np.ndarray], ArrayLike]

    def __call__(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        name = f"diff for {self.schema.label(self.feature)}"
        try:
            values = (self.schema.decode(self.feature, side) for side in (ours, theirs))
            result = np.asarray(self.function(*values), np.float64)
        except Exception as error:
            error.add_note(f"This came from the {name}, which gets two arrays of values.")
            raise
        if result.shape != ours.shape:
            raise ValueError(
                f"The {name} returned shape {result.shape} for arrays of shape {ours.shape}. "
                "Return one number for each pair of values."
            )
        if not (inside := (result >= 0) & (result <= 1)).all():
            raise ValueError(
                f"The {name} returned {result[~inside][0]}. Return numbers from 0 to 1."
            )
        return result


class CustomDiff:
    """The function gets two flat arrays of known, stored values: the query's, then the other's."""

    def __init__(
        self,
        table: Table,
        feature: int,
        function: Callable[[np.ndarray, np.ndarray], np.ndarray],
        labels: np.ndarray,
    ) -> None:
        self.feature, self.function = feature, function
        self.cells, self.known = table.column(feature)
        self.values, found = np.unique(self.cells[self.known], return_inverse=True)
        if self.known.all() or len(self.values) < 2:
            return
        self.slots = np.zeros(table.n_rows, np.intp)
        self.slots[self.known] = found
        self.donors, members = find_donors(labels, ~self.known)
        counts = np.array(
            [np.bincount(found[rows[self.known]], minlength=len(self.values)) for rows in members]
        )
        self._tabulate(draw_chances(counts))

    def _tabulate(self, chances: np.ndarray) -> None:
        values = self.values
        self.from_missing, self.to_missing = np.zeros((2, *chances.shape))
        step = max(1, _PAIRS_AT_ONCE // len(values))
        for start in range(0, len(values), step):
            here = slice(start, start + step)
            ours = values[here]
            diffs = self.function(np.repeat(ours, len(values)), np.tile(values, len(ours)))
            diffs = diffs.reshape(len(ours), len(values))
            self.from_missing += chances[:, here] @ diffs
            self.to_missing[:, here] = chances @ diffs.T
        self.between_missing = self.from_missing @ chances.T

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The diff of each pair of rows."""
        if len(self.values) < 2 or len(first) == 0:
            return np.zeros(len(first))
        if self.known.all():
            return self.function(self.cells[first], self.cells[second])
        ours, theirs = self.known[first], self.known[second]
        diffs = np.where(
            ours,
            self.to_missing[self.donors[second], self.slots[first]],
            np.where(
                theirs,
                self.from_missing[self.donors[first], self.slots[second]],
                self.between_missing[self.donors[first], self.donors[second]],
            ),
        )
        if (both := ours & theirs).any():
            diffs[both] = self.function(self.cells[first[both]], self.cells[second[both]])
        return diffs
