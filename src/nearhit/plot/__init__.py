"""Plots of scores. Each returns Matplotlib axes, and needs `pip install "nearhit[plot]"`.

Examples
--------
>>> import nearhit
>>> X, y = nearhit.datasets.make_parity(100, n_important=2, n_random=3, random_state=0)
>>> axes = nearhit.plot.ranking(nearhit.ReliefF().fit(X, y))
>>> len(axes.patches)
5
"""

from nearhit.plot._by_position import by_position
from nearhit.plot._effect import effect
from nearhit.plot._forest import forest
from nearhit.plot._manhattan import manhattan
from nearhit.plot._pairs import interactions, pair
from nearhit.plot._qq import qq
from nearhit.plot._ranking import ranking
from nearhit.plot._rows import history, row_scores
from nearhit.plot._selection import selection
from nearhit.plot._tree import tree

__all__ = [
    "by_position",
    "effect",
    "forest",
    "history",
    "interactions",
    "manhattan",
    "pair",
    "qq",
    "ranking",
    "row_scores",
    "selection",
    "tree",
]
