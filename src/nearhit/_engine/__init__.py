"""Every Relief score is a weighted sum of per-feature diffs over pairs of rows.

    table ─▶ metric ─▶ screen ─▶ settle ─▶ a rule's weights ─▶ sums

`Engine` finds neighbours or distances for a block of query rows, and adds up the diffs of weighted
pairs. It does so by one of three routes with the same results: NumPy alone, compiled kernels, or
those of `_cuda` on a GPU.
"""
