"""Plots of scores. Each returns Matplotlib axes, and needs `pip install "nearhit[plot]"`."""

from nearhit.plot._by_position import by_position
from nearhit.plot._manhattan import manhattan
from nearhit.plot._pairs import interactions, pair
from nearhit.plot._ranking import ranking
from nearhit.plot._rows import history, row_scores
from nearhit.plot._selection import selection
from nearhit.plot._tree import tree

__all__ = [
    "by_position",
    "history",
    "interactions",
    "manhattan",
    "pair",
    "ranking",
    "row_scores",
    "selection",
    "tree",
]
