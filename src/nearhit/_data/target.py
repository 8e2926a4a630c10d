"""The target, as classes or as numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nearhit._data.containers import Piece, Source, missing_cells, read_target
from nearhit._data.encoding import encode, factorize

Task = Literal["classification", "regression"]

MOST_AUTOMATIC_CLASSES = 10


@dataclass(frozen=True)
class Target:
    """`values` are indices into `classes`, or, without classes, (number - low) / span."""

    values: np.ndarray
    classes: np.ndarray | None = None
    low: float = 0.0
    span: float = 1.0

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def counts(self) -> np.ndarray:
        """Rows in each class."""
        return np.bincount(self.values, minlength=0 if self.classes is None else len(self.classes))


def infer_task(y: Any) -> Task:
    """Text, Booleans, categories and a few whole numbers are classes; the rest is regression."""
    piece = read_target(y)
    if piece.is_nominal:
        return "classification"
    known = piece.values[~missing_cells(piece)]
    few = _are_whole(known) and len(np.unique(known)) <= MOST_AUTOMATIC_CLASSES
    return "classification" if few else "regression"


def prepare_target(y: Any, n_rows: int, task: str) -> Target:
    piece = read_target(y)
    check_target(piece, n_rows)
    task = infer_task(y) if task == "auto" else task
    return _classes(piece) if task == "classification" else _numbers(piece)


def check_target(piece: Piece, n_rows: int) -> None:
    if len(piece.values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but y has {len(piece.values)}. Give one target for each row."
        )
    if n_missing := int(missing_cells(piece).sum()):
        raise ValueError(
            f"y has {n_missing} missing value(s) (NaN or None). Drop those rows first."
        )
    if piece.values.dtype.kind == "c":
        raise ValueError("Complex data not supported: y is complex. Give classes or real numbers.")
    if piece.values.dtype.kind == "f" and np.isinf(piece.values).any():
        raise ValueError("y has an infinite value. Drop that row, or give it a finite target.")


def _are_whole(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    return kind in "iu" or (kind == "f" and bool((values == np.floor(values)).all()))


def _classes(piece: Piece) -> Target:
    cells = piece.values[:, 0]
    if not piece.is_nominal and not _are_whole(cells):
        raise ValueError(
            "The target is continuous, but this method needs classes. Use RReliefF for "
            "regression, or turn the labels into text if they are classes."
        )
    classes, labels = factorize(cells)
    if len(classes) < 2:
        raise ValueError(
            f"The target has only one class, {classes.tolist()[0]!r}, so there is nothing to "
            "tell apart. Give rows of at least two classes."
        )
    return Target(labels, classes)


def _numbers(piece: Piece) -> Target:
    if piece.values.dtype.kind == "b":
        piece = piece._replace(values=piece.values.view(np.int8))
    if piece.values.dtype.kind not in "iufmM":
        raise ValueError(
            "The target holds labels, but regression needs numbers. Use ReliefF for classes."
        )
    table = encode(Source(len(piece.values), 1, ["y"], [piece._replace(is_nominal=False)]))
    if table.span[0] == 0:
        raise ValueError(
            "The target is constant, so there is nothing to explain. Give a target that varies."
        )
    scaled = (table.numbers[:, 0].astype(np.float64) - table.low[0]) / table.span[0]
    unit = float(table.unit[0])
    low = float(table.origin[0]) + float(table.low[0]) * unit
    return Target(scaled, low=low, span=float(table.span[0]) * unit)
