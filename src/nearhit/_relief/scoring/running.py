"""Run a rule on a backend: for all rows, for a sample with its errors, or row by row."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Distances, Neighbors, Pairs
from nearhit._relief.scoring.idle_rows import busy_rows
from nearhit._relief.scoring.rules.rule import Rule, Sums, reciprocal
from nearhit._runtime.workers import split

# Far finer than the scores' accuracy. It makes equal scores equal, whichever backend gave them.
_DECIMALS = 13
_SUMS_AT_ONCE = 2**21
_NOTHING = Sums(np.zeros(1), np.zeros(1), 0)


SumDiffs = Callable[[Pairs, int], np.ndarray]  # a backend's `sums`
Products = np.ndarray | float  # of the rows' sums with each other, from which errors follow
Part = tuple[Sums, Products]


class Query(NamedTuple):
    """`rows` are a sample in random order, or None for all. The deadline is on `monotonic`."""

    rule: Rule
    rows: np.ndarray | None
    deadline: float
    with_errors: bool

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(len(self.rule.groups)) if self.rows is None else self.rows

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def population(self) -> int:
        """The rows that the scores stand for. If no more than the query rows, errors are 0."""
        return len(self.rule.groups) if self.with_errors else 1


class Estimate(NamedTuple):
    scores: np.ndarray
    standard_errors: np.ndarray
    sums: Sums


def run(backend: Backend, rule: Rule, rows: np.ndarray | None = None) -> Estimate:
    """Scores from some query rows, or from all, taken as exact."""
    rule.calibrate(backend, math.inf)
    total = _NOTHING
    if rows is None and (rows := busy_rows(backend.metric, rule, backend.workers)) is not None:
        total = nothing_from(len(backend.layout.candidates) - len(rows))
    for part in rule.search(backend)(lambda block: block_sums(backend.sums, rule, block), rows):
        total = total.plus(part)
    scores = _scores(rule, total)
    return Estimate(scores, np.zeros_like(scores), total)


def nothing_from(n_rows: int) -> Sums:
    return _NOTHING._replace(n_rows=n_rows)


def run_query(backend: Backend, query: Query) -> Estimate:
    rule, rows = query.rule, query.rows
    if rows is None or not (query.is_timed or query.with_errors):
        return run(backend, rule, rows)
    return run_sample(backend, rule, rows, len(rule.groups), query.deadline)


def run_sample(
    backend: Backend, rule: Rule, rows: np.ndarray, population: int, deadline: float
) -> Estimate:
    """Scores from as many of the rows, which are in random order, as there is time for."""
    rule.calibrate(backend, halfway_to(deadline))
    parts = rule.search(backend)(lambda block: sample_sums(backend, rule, block), rows)
    return estimate_from(rule, parts, population, deadline)


def halfway_to(deadline: float) -> float:
    return deadline - (deadline - time.monotonic()) / 2 if deadline < math.inf else deadline


def sample_sums(backend: Backend, rule: Rule, block: Distances | Neighbors) -> Part:
    """A block's sums, and the products from which their errors follow."""
    if not rule.is_additive:
        return block_sums(backend.sums, rule, block), np.nan
    most = _SUMS_AT_ONCE / (rule.n_slots * backend.metric.table.n_features)
    parts = split(np.arange(len(block.rows)), most)
    blocks = (block.of_rows(part) if len(parts) > 1 else block for part in parts)
    return add_up(
        with_products(rule, *block_sums_by_row(backend.sums, rule, part)) for part in blocks
    )


def add_up(parts: Iterable[Part]) -> Part:
    total = _NOTHING
    products: Products = 0.0
    for sums, more in parts:
        total, products = total.plus(sums), products + more
    return total, products


def with_products(rule: Rule, diffs: np.ndarray, weights: np.ndarray) -> Part:
    """Weights matter to the errors only where they divide the diffs."""
    both = diffs
    if rule.target_diff is not None:
        both = np.concatenate([diffs, np.broadcast_to(weights[:, :, None], diffs.shape)], axis=1)
    sums = Sums(diffs.sum(axis=0), weights.sum(axis=0), len(diffs))
    return sums, np.einsum("isf,itf->stf", both, both)


def estimate_from(rule: Rule, parts: Iterable[Part], population: int, deadline: float) -> Estimate:
    total = _NOTHING
    products: Products = 0.0
    for part, part_products in parts:
        total, products = total.plus(part), products + part_products
        if time.monotonic() >= deadline and total.n_rows > 1:
            break
    scores, unseen = _scores(rule, total), max(0, 1 - total.n_rows / population)
    if not unseen or not rule.is_additive or total.n_rows < 2:
        return Estimate(scores, np.full_like(scores, np.nan if unseen else 0), total)
    return Estimate(scores, np.sqrt(unseen * _variances(rule, total, products)), total)


def run_by_row(backend: Backend, rule: Rule, rows: np.ndarray | None = None) -> np.ndarray:
    """Each row's term, such that their mean is the score; NaN for a row that was no query row."""
    rule.calibrate(backend, math.inf)
    table, total = backend.metric.table, _NOTHING
    diffs, queried = (
        np.zeros((table.n_rows, rule.n_slots, table.n_features)),
        np.zeros(table.n_rows, bool),
    )
    parts: Iterator[tuple[np.ndarray, ...]]
    parts = rule.search(backend)(
        lambda block: (block.rows, *block_sums_by_row(backend.sums, rule, block)), rows
    )
    for block_rows, block_diffs, weights in parts:
        np.add.at(diffs, block_rows, block_diffs)
        queried[block_rows] = True
        total = total.plus(Sums(np.zeros(1), weights.sum(axis=0), len(block_rows)))
    terms = np.einsum("s,isf->if", rule.coefficients(total) * queried.sum(), diffs)
    terms[~queried] = np.nan
    return terms


def _scores(rule: Rule, sums: Sums) -> np.ndarray:
    return np.round(rule.scores(sums), _DECIMALS) + 0.0  # adding 0 drops the sign of a zero


def block_sums(sum_diffs: SumDiffs, rule: Rule, block: Distances | Neighbors) -> Sums:
    return pair_sums(sum_diffs, rule, rule.weigh(block), len(block.rows))


def pair_sums(sum_diffs: SumDiffs, rule: Rule, batches: Iterable[Pairs], n_rows: int) -> Sums:
    diffs, weights = np.zeros(1), np.zeros(rule.n_slots)
    for pairs in batches:
        diffs = diffs + sum_diffs(pairs, rule.n_slots)
        if rule.target_diff is not None:
            weights += np.bincount(pairs.slots, pairs.weights, rule.n_slots)
    return Sums(diffs, weights, n_rows)


def block_sums_by_row(
    sum_diffs: SumDiffs, rule: Rule, block: Distances | Neighbors
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × slots × features, and rows × slots."""
    distinct, places, repeats = np.unique(block.rows, return_inverse=True, return_counts=True)
    count = len(distinct) * rule.n_slots
    diffs, weights = np.zeros(1), np.zeros(count)
    for pairs in rule.weigh(block):
        place = np.searchsorted(distinct, pairs.first)
        pairs = pairs._replace(
            slots=place * rule.n_slots + pairs.slots, weights=pairs.weights / repeats[place]
        )
        diffs = diffs + sum_diffs(pairs, count)
        if rule.target_diff is not None:
            weights += np.bincount(pairs.slots, pairs.weights, count)
    shape = (len(distinct), rule.n_slots)
    return diffs.reshape(*shape, -1)[places], weights.reshape(shape)[places]


def _variances(rule: Rule, total: Sums, products: Products) -> np.ndarray:
    """The delta method, over each row's sums of diffs and of weights."""
    sums = total.diffs
    gradient = np.broadcast_to(rule.coefficients(total)[:, None], sums.shape)
    if rule.target_diff is not None:
        by_weights = -gradient * sums * reciprocal(total.weights, total.n_rows)[:, None]
        gradient = np.concatenate([gradient, by_weights])
        sums = np.concatenate([sums, np.broadcast_to(total.weights[:, None], sums.shape)])
    squares = np.einsum("sf,stf,tf->f", gradient, products, gradient)
    centred = squares - np.einsum("sf,sf->f", gradient, sums) ** 2 / total.n_rows
    return np.maximum(centred, 0) * total.n_rows / (total.n_rows - 1)
