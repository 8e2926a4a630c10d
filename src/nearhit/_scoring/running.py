"""Run a rule on an engine: for all rows, for a sample with its errors, or row by row."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nearhit._core.backend import Engine
from nearhit._core.blocks import Pairs
from nearhit._core.workers import split
from nearhit._scoring.rules.rule import Rule, Sums, reciprocal

# Far finer than the scores' accuracy. It makes equal scores equal, whichever backend gave them.
_DECIMALS = 13
_SUMS_AT_ONCE = 2**21
_NOTHING = Sums(np.zeros(1), np.zeros(1), 0)


class Estimate(NamedTuple):
    scores: np.ndarray
    standard_errors: np.ndarray
    sums: Sums


def run(engine: Engine, rule: Rule, rows: np.ndarray | None = None) -> Estimate:
    """Scores from some query rows, or from all, taken as exact."""
    rule.calibrate(engine, math.inf)
    total = _NOTHING
    for part in rule.search(engine, lambda block: block_sums(engine, rule, block), rows):
        total = total.plus(part)
    scores = _scores(rule, total)
    return Estimate(scores, np.zeros_like(scores), total)


def run_sample(
    engine: Engine, rule: Rule, rows: np.ndarray, population: int, deadline: float
) -> Estimate:
    """Scores from as many of the rows, which are in random order, as there is time for."""
    rule.calibrate(engine, halfway_to(deadline))
    parts = rule.search(engine, lambda block: sample_sums(engine, rule, block), rows)
    return estimate_from(rule, parts, population, deadline)


def halfway_to(deadline: float) -> float:
    return deadline - (deadline - time.monotonic()) / 2 if deadline < math.inf else deadline


def sample_sums(engine: Engine, rule: Rule, block: Any) -> tuple[Sums, Any]:
    """A block's sums, and the products from which their errors follow."""
    if not rule.is_additive:
        return block_sums(engine, rule, block), np.nan
    most = _SUMS_AT_ONCE / (rule.n_slots * engine.metric.table.n_features)
    parts = split(np.arange(len(block.rows)), most)
    blocks = map(block.of_rows, parts) if len(parts) > 1 else [block]
    return add_up(with_products(rule, *block_sums_by_row(engine, rule, part)) for part in blocks)


def add_up(parts: Iterable[tuple[Sums, Any]]) -> tuple[Sums, Any]:
    total, products = _NOTHING, 0
    for sums, more in parts:
        total, products = total.plus(sums), products + more
    return total, products


def with_products(rule: Rule, diffs: np.ndarray, weights: np.ndarray) -> tuple[Sums, Any]:
    """Weights matter to the errors only where they divide the diffs."""
    both = diffs
    if rule.target_diff is not None:
        both = np.concatenate([diffs, np.broadcast_to(weights[:, :, None], diffs.shape)], axis=1)
    sums = Sums(diffs.sum(axis=0), weights.sum(axis=0), len(diffs))
    return sums, np.einsum("isf,itf->stf", both, both)


def estimate_from(
    rule: Rule, parts: Iterable[tuple[Sums, Any]], population: int, deadline: float
) -> Estimate:
    total, products = _NOTHING, 0
    for part, part_products in parts:
        total, products = total.plus(part), products + part_products
        if time.monotonic() >= deadline and total.n_rows > 1:
            break
    scores, unseen = _scores(rule, total), max(0, 1 - total.n_rows / population)
    if not unseen or not rule.is_additive or total.n_rows < 2:
        return Estimate(scores, np.full_like(scores, np.nan if unseen else 0), total)
    return Estimate(scores, np.sqrt(unseen * _variances(rule, total, products)), total)


def run_by_row(engine: Engine, rule: Rule, rows: np.ndarray | None = None) -> np.ndarray:
    """Each row's term, such that their mean is the score; NaN for a row that did not ask."""
    rule.calibrate(engine, math.inf)
    table, total = engine.metric.table, _NOTHING
    diffs, queried = (
        np.zeros((table.n_rows, rule.n_slots, table.n_features)),
        np.zeros(table.n_rows, bool),
    )
    parts: Iterator[tuple[np.ndarray, ...]]
    parts = rule.search(
        engine, lambda block: (block.rows, *block_sums_by_row(engine, rule, block)), rows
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


def block_sums(engine: Engine, rule: Rule, block: Any) -> Sums:
    return pair_sums(engine, rule, rule.weigh(block, engine), len(block.rows))


def pair_sums(engine: Engine, rule: Rule, batches: Iterable[Pairs], n_rows: int) -> Sums:
    shape = (rule.n_slots, engine.metric.table.n_features)
    total = Sums(np.zeros(shape), np.zeros(rule.n_slots), n_rows)
    for pairs in batches:
        total.diffs[:] += engine.sums(pairs, rule.n_slots)
        if rule.target_diff is not None:
            total.weights[:] += np.bincount(pairs.slots, pairs.weights, rule.n_slots)
    return total


def block_sums_by_row(engine: Engine, rule: Rule, block: Any) -> tuple[np.ndarray, np.ndarray]:
    """Rows × slots × features, and rows × slots."""
    distinct, places, repeats = np.unique(block.rows, return_inverse=True, return_counts=True)
    count = len(distinct) * rule.n_slots
    diffs, weights = np.zeros((count, engine.metric.table.n_features)), np.zeros(count)
    for pairs in rule.weigh(block, engine):
        place = np.searchsorted(distinct, pairs.first)
        pairs = pairs._replace(
            slots=place * rule.n_slots + pairs.slots, weights=pairs.weights / repeats[place]
        )
        diffs += engine.sums(pairs, count)
        if rule.target_diff is not None:
            weights += np.bincount(pairs.slots, pairs.weights, count)
    shape = (len(distinct), rule.n_slots)
    return diffs.reshape(*shape, -1)[places], weights.reshape(shape)[places]


def _variances(rule: Rule, total: Sums, products: Any) -> np.ndarray:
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
