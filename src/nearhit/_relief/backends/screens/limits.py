"""Guess how far each row's k nearest lie, from its distances to a random sample of each group.

A candidate list that starts from such a limit takes a third of the pushes. A guess that is too low
only leaves the list short, which is noticed, and the row is then scanned in full.
"""

import numpy as np
from scipy.special import bdtrc

from nearhit._relief.backends.screens.panels import PanelScreen
from nearhit._relief.kernels.candidates import NO_LIMIT
from nearhit._runtime.workers import Workers

_SHORT_ROWS = 0.012  # the share of rows for which a guess may be too low
_DIFFS_PER_PUSH = 1200  # as many take as long as one push that is accepted
_LARGEST_SAMPLE = 4096
_CELLS_PER_TILE = 2**17


def guess_limits(
    screen: PanelScreen, k: int, limits: np.ndarray, rows: tuple[int, int], workers: Workers
) -> None:
    """Lower `limits`, which is groups × positions, for a block of these, where that pays."""
    layout, slack, rng = screen.layout, screen.slack, np.random.default_rng(0)
    counts, ranks = np.array([_plan(screen, size, k) for size in layout.sizes.tolist()]).T
    if not counts.any():
        return
    positions = np.concatenate(
        [
            part.start + np.sort(rng.choice(part.stop - part.start, count, replace=False))
            for part, count in zip(layout.parts, counts, strict=True)
        ]
    )
    estimate, ends = screen.from_rows(layout.order[positions]), np.cumsum(counts)
    width = max(_CELLS_PER_TILE // len(positions) // 64, 4) * 64

    def guess(start: int) -> None:
        stop = min(start + width, rows[1])
        tile, own = (
            estimate((start, stop)),
            np.flatnonzero((positions >= start) & (positions < stop)),
        )
        tile[own, positions[own] - start] = NO_LIMIT
        for group in np.flatnonzero(counts).tolist():
            rank, end = int(ranks[group]), ends[group]
            guessed = _at_rank(tile[end - counts[group] : end, : stop - start], rank)
            limits[group, start:stop] = np.minimum(guessed, NO_LIMIT - slack) + slack

    for _ in workers.map(guess, range(*rows, width)):
        pass


def _at_rank(sample: np.ndarray, rank: int) -> np.ndarray:
    """Each column's distance at a rank. Only the least of each few rows counts, which raises it."""
    n_lanes = min(6 * rank, len(sample))
    if n_lanes < rank:
        return np.full(sample.shape[1], NO_LIMIT)
    whole = len(sample) - len(sample) % n_lanes
    least = sample[:whole].reshape(-1, n_lanes, sample.shape[1]).min(axis=0)
    rest = sample[whole:]
    np.minimum(least[: len(rest)], rest, out=least[: len(rest)])
    return np.sort(least.T.copy())[:, rank - 1]


def _plan(screen: PanelScreen, size: int, k: int) -> tuple[int, int]:
    """How many of a group's rows to sample, and at which rank among them to put the limit."""
    if size < 16 * k:
        return 0, 0
    n_groups = len(screen.layout.sizes)
    counts = np.minimum(size // 2 ** np.arange(2, 8), _LARGEST_SAMPLE // n_groups)
    counts = np.append(counts[counts >= k], size)
    # A guess is too low if as many as its rank of the true k nearest were sampled.
    risks = bdtrc(np.arange(k + 1), k, counts[:, None] / size)
    ranks = (risks <= _SHORT_ROWS / n_groups).argmax(axis=1) + 1
    within = np.minimum(ranks * size / counts, size)
    within[-1], counts[-1] = size, 0  # no sample
    pushes = 2 * k * (1 + np.log(np.maximum(within / (2 * k), 1)))
    best = np.argmin(pushes * _DIFFS_PER_PUSH + counts * (screen.diffs_per_pair + 12))
    return int(counts[best]), int(ranks[best])
