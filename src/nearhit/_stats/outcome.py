"""The target of a test: classes, numbers, or times to an event."""

from typing import NamedTuple

import numpy as np

from nearhit._data.containers import read_target
from nearhit._data.target import MOST_AUTOMATIC_CLASSES, Target, prepare_target
from nearhit._utils.messages import Message, Wording
from nearhit._utils.types import Labels


class Outcome(NamedTuple):
    """With `events`, the target holds the times."""

    target: Target
    events: np.ndarray | None = None

    @property
    def varies(self) -> bool:
        return bool(np.ptp(self.target.values) > 0 and (self.events is None or self.events.any()))

    def take(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.target.take(rows), None if self.events is None else self.events[rows])


def read_outcome(y: Labels, task: str) -> Outcome:
    if not (isinstance(y, np.ndarray) and y.dtype.names):
        if (n_rows := len(read_target(y).values)) < 2:
            raise ValueError(f"y has {n_rows} sample(s), but a test needs at least 2.")
        return Outcome(_unless_an_id(prepare_target(y, n_rows, task)))
    fields = [y[name] for name in y.dtype.names]
    if y.ndim != 1 or len(fields) != 2 or fields[0].dtype != bool:
        raise ValueError(
            f"y has the fields {y.dtype}. For times to an event give two, as scikit-survival "
            "does: first a Boolean for whether the event happened, then the time."
        )
    if not fields[0].any():
        fault = " has no events: every time is censored. Give rows in which the event happened."
        raise ValueError(Message(Wording("y", "The column of --event"), fault))
    if read_target(fields[1]).is_nominal:
        raise ValueError("The times to the event are not numbers. Give each as a number.")
    return Outcome(prepare_target(fields[1], len(y), "regression"), fields[0])


def _unless_an_id(target: Target) -> Target:
    n_classes, n_rows = 0 if target.classes is None else len(target.classes), len(target.values)
    if n_classes > MOST_AUTOMATIC_CLASSES and (target.counts == 1).sum() > n_rows / 2:
        fault = f"The target has {n_classes:,} classes in {n_rows:,} rows, as an ID would. "
        remedy = Wording(
            "Give the column to explain as y", "Name the column to explain in --target"
        )
        raise ValueError(Message(fault, remedy, "."))
    return target
