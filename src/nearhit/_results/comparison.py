"""What `compare` found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit._results.result import TabularResult
from nearhit._results.text import TextTable
from nearhit.plot import selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(TabularResult):
    """What `compare` found. It shows itself in a notebook.

    Attributes
    ----------
    procedures : pandas.DataFrame
        Each one's `name`, its `score` on the test folds, that score's `standard_error`, and the
        mean number of `features` that it kept.
    measure : str
        What the scores are: "accuracy" or "r2".
    curves : dict
        By the name of each procedure that removes features, its scores with 1, 2, 3, ... features.
    notes : list of str
        What was assumed and dropped, with any warnings.

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.datasets.make_parity(60, n_important=2, n_random=1, random_state=0)
    >>> import pandas as pd
    >>> nearhit.compare(pd.DataFrame(X), y, folds=2, quick=True).measure
    'accuracy'
    """

    procedures: pd.DataFrame
    curves: dict[str, np.ndarray]
    method: str
    task: str
    n_rows: int
    folds: int

    @property
    def measure(self) -> str:
        return "accuracy" if self.task == "classification" else "r2"

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores as features leave."""
        ax = selection(self.curves, ax=ax)
        ax.set_ylabel(f"{'Accuracy' if self.measure == 'accuracy' else 'R²'} on the test folds")
        return ax

    def _csv_records(self, top: int | None) -> list[dict[str, Any]]:
        return self.procedures[:top].to_dict("records")

    def _as_json(self, top: int | None) -> dict[str, Any]:
        about = {"method": self.method, "task": self.task, "target": self.target}
        sizes = {"rows": self.n_rows, "folds": self.folds, "measure": self.measure}
        return about | sizes | {"procedures": self._csv_records(top)}

    def _tables(self, top: int | None) -> list[TextTable]:
        measure, shape = ("accuracy", ".1%") if self.measure == "accuracy" else ("R²", ".3f")
        rows = [
            [name, f"{score:{shape}}", f"{error:{shape}}", f"{size:.1f}"]
            for name, score, error, size in self.procedures[:top].itertuples(index=False)
        ]
        numbers = [measure, "std. error", "features"]
        return [TextTable(["procedure", *numbers], rows, numbers)]
