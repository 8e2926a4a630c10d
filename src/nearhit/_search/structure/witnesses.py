"""The features that would pass if the rows were independent, and so are at risk if they are not."""

from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns, look_up
from nearhit._stats.curves import left_by
from nearhit._stats.null_model import NullModel

_MOST_SCREENED, _MOST_WITNESSES, _FEWEST_WITNESSES = 1000, 48, 8
_MOST_CELLS = 2**22


class Witnesses(NamedTuple):
    """`ranks` are rows × witnesses, as the covariates leave them."""

    places: np.ndarray
    ranks: np.ndarray

    @property
    def persistence(self) -> float:
        """The second largest correlation from row to row. One feature may have filed the rows."""
        products = np.einsum("ij,ij->j", self.ranks[1:], self.ranks[:-1])
        correlations = products / np.maximum((self.ranks**2).sum(axis=0), 1e-9)
        return float(np.sort(correlations)[:-1].max(initial=0))

    @classmethod
    def of(cls, columns: Columns, null: NullModel) -> "Witnesses":
        def ranks(places: np.ndarray) -> np.ndarray:
            levels = columns[places]
            return left_by(null.design, look_up(levels.midranks, levels.codes).T)

        most = int(np.clip(_MOST_CELLS // columns.n_rows, _FEWEST_WITNESSES, _MOST_WITNESSES))
        places = np.arange(0, len(columns), 1 + len(columns) // _MOST_SCREENED)
        if len(places) > most:
            parts = map(ranks, columns.blocks(places))
            fits = [
                ((null.fit.residuals.T @ p) ** 2).sum(0) / ((p**2).sum(0) + 1e-6) for p in parts
            ]
            places = places[np.argsort(-np.concatenate(fits).round(6), kind="stable")[:most]]
        return cls(places, ranks(places))
