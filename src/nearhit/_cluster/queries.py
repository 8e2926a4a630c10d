"""What one scoring asks of a cluster, whichever way the table lies there."""

import math
from typing import NamedTuple

import numpy as np

from nearhit._scoring.rules.rule import Rule


class Query(NamedTuple):
    """`rows` are a sample in random order, or None for all. The deadline is the client's."""

    rule: Rule
    rows: np.ndarray | None
    deadline: float
    with_errors: bool

    @property
    def query_rows(self) -> np.ndarray:
        return np.arange(len(self.rule.groups)) if self.rows is None else self.rows

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def population(self) -> int:
        """The rows that the scores stand for. If no more than those that ask, errors are 0."""
        return len(self.rule.groups) if self.with_errors else 1
