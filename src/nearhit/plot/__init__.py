"""Plots of scores. Each returns Matplotlib axes, and needs `pip install "nearhit[plot]"`."""

from nearhit.plot._by_position import by_position
from nearhit.plot._ranking import ranking

__all__ = ["by_position", "ranking"]
