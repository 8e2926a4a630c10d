"""One-feature scores to set beside Relief's, and measures of problems and of rankings."""

from nearhit.metrics._myopic import gain_ratio, myopic_relieff, neg_split_mse

__all__ = ["gain_ratio", "myopic_relieff", "neg_split_mse"]
