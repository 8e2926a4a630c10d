"""What every backend shares: the metric, blocks of rows, and the backend's protocol.

Every Relief score is a weighted sum of per-feature diffs over pairs of rows.
"""
