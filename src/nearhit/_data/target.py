"""The target, as classes or as numbers."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nearhit._data.containers import Piece, Pieces, missing_cells, read_target
from nearhit._data.encoding import encode, factorize
from nearhit._data.outliers import clip_outliers
from nearhit._utils.messages import Message, Wording
from nearhit._utils.types import Labels

Task = Literal["classification", "regression"]

MOST_AUTOMATIC_CLASSES = 10


@dataclass(frozen=True)
class Target:
    """`values` are indices into `classes`, or, without classes, (number - low) / span.

    is_robust     far outliers among numbers are clipped
    ramp          two shares of the range between which the diff of numbers rises
    all_classes   those of the whole table, where these rows are a part that lacks some
    """

    values: np.ndarray
    classes: np.ndarray | None = None
    low: float = 0.0
    span: float = 1.0
    is_robust: bool = False
    ramp: tuple[float, float] = (0.0, 1.0)
    all_classes: np.ndarray | None = None

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def counts(self) -> np.ndarray:
        """Rows in each class."""
        return np.bincount(self.values, minlength=0 if self.classes is None else len(self.classes))

    def take(self, rows: np.ndarray) -> "Target":
        """Some rows, without the classes that they lack."""
        if self.classes is None:
            return replace(self, values=self.values[rows])
        present, values = np.unique(self.values[rows], return_inverse=True)
        every = self.classes if self.all_classes is None else self.all_classes
        return replace(self, values=values, classes=self.classes[present], all_classes=every)

    def with_numbers(self, numbers: np.ndarray) -> "Target":
        """Other numbers, which must vary, on their own range."""
        numbers = clip_outliers(numbers) if self.is_robust else numbers
        low, span = float(numbers.min()), float(np.ptp(numbers))
        return replace(self, values=(numbers - low) / span, low=low, span=span)


def infer_task(y: Labels) -> Task:
    """Text, Booleans, categories and a few whole numbers are classes; the rest is regression."""
    piece = read_target(y)
    if piece.is_nominal:
        return "classification"
    known = piece.values[~missing_cells(piece)]
    few = _are_whole(known) and len(np.unique(known)) <= MOST_AUTOMATIC_CLASSES
    return "classification" if few else "regression"


def prepare_target(y: Labels, n_rows: int, task: str, *, is_declared: bool = True) -> Target:
    """Unless the user has declared the task, whole numbers that look measured are no classes."""
    piece = read_target(y)
    check_target(piece, n_rows)
    task = infer_task(y) if task == "auto" else task
    return _classes(piece, is_declared) if task == "classification" else _numbers(piece)


def check_target(piece: Piece, n_rows: int) -> None:
    if len(piece.values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but y has {len(piece.values)}. Give one target for each row."
        )
    if piece.values.dtype.names:
        raise ValueError(
            f"y has the fields {piece.values.dtype.names}, as a time to an event has, but a scorer "
            "takes classes or numbers. Use SelectRelevant, or give one of the fields."
        )
    if n_missing := int(missing_cells(piece).sum()):
        raise ValueError(
            f"y has {n_missing} missing value(s) (NaN or None). Drop those rows first."
        )
    if piece.values.dtype.kind == "c":
        raise ValueError("Complex data not supported: y is complex. Give classes or real numbers.")
    if piece.values.dtype.kind == "f" and np.isinf(piece.values).any():
        fault = " has an infinite value. Drop that row, or give it a finite target."
        raise ValueError(Message(Wording("y", "The target"), fault))


def _are_whole(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    return kind in "iu" or (kind == "f" and bool((values == np.floor(values)).all()))


def _not_classes(fault: str) -> ValueError:
    remedy = Wording(
        "Use RReliefF for regression, or turn the labels into text",
        "Use --method rrelieff for regression, or --task classification",
    )
    start = f"The target {fault}, but this method needs classes. "
    return ValueError(Message(start, remedy, " if they are classes."))


def _classes(piece: Piece, is_declared: bool) -> Target:
    cells = piece.values[:, 0]
    if not piece.is_nominal and not _are_whole(cells):
        raise _not_classes("is continuous")
    classes, labels = factorize(cells)
    is_guess = not (piece.is_nominal or is_declared) and len(classes) > MOST_AUTOMATIC_CLASSES
    if is_guess and np.median(np.bincount(labels)) <= 2:
        raise _not_classes(f"has {len(classes):,} different numbers, most in one or two rows")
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
        remedy = Wording("ReliefF", "--task classification, with a --method")
        fault = "The target holds labels, but regression needs numbers. Use "
        raise ValueError(Message(fault, remedy, " for classes."))
    table = encode(Pieces(len(piece.values), 1, ["y"], [piece._replace(is_nominal=False)]))
    if table.span[0] == 0:
        raise ValueError(
            "The target is constant, so there is nothing to explain. Give a target that varies."
        )
    scaled = (table.numbers[:, 0].astype(np.float64) - table.low[0]) / table.span[0]
    unit = float(table.unit[0])
    low = float(table.origin[0]) + float(table.low[0]) * unit
    return Target(scaled, low=low, span=float(table.span[0]) * unit)
