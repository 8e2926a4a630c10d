"""Grow a tree from the top, and send rows down it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearhit._data.table import Table
from nearhit._relief.learners import lookahead
from nearhit._relief.learners.base import weighted
from nearhit._relief.learners.conditions import Condition
from nearhit._relief.learners.gains import Gain, RowSums, best_gains
from nearhit._relief.learners.splits import Split, Splitter
from nearhit._relief.scoring.problem import Problem

_GREEDY_PROPOSALS = 3


@dataclass
class Node:
    """A tree is a flat list of these, parents first, so that no depth meets a recursion limit.

    size       its training rows, by their weights; one with a missing value above counts in part
    value      the classes' shares, or the mean
    impurity   Gini's, or the variance
    share      of the rows for which the condition is decided, those for which it holds
    children   the places of the nodes where it holds, and where it does not
    """

    depth: int
    size: float
    value: np.ndarray
    impurity: float
    condition: Condition | None = None
    score: float = 0.0
    share: float = 0.0
    children: tuple[int, ...] = ()


@dataclass(frozen=True)
class Limits:
    depth: float
    to_split: int
    in_leaf: int
    n_features: int


@dataclass(frozen=True)
class Grower:
    """The scores rank a node's features, and the pairs behind them score its cuts.

    If `is_combined`, information gain proposes splits too, and a look ahead chooses among all.
    """

    problem: Problem
    outcomes: np.ndarray
    row_weights: np.ndarray
    limits: Limits
    is_combined: bool
    construct: bool
    rng: np.random.Generator

    @property
    def n_classes(self) -> int:
        classes = self.problem.target.classes
        return 0 if classes is None else len(classes)

    def grow(self) -> list[Node]:
        table = self.problem.table
        rows = np.flatnonzero(self.row_weights)
        weights = self.row_weights[rows]
        nodes, waiting = [self._node(0, rows, weights)], [(0, rows, weights)]
        while waiting:
            place, rows, weights = waiting.pop()
            node = nodes[place]
            # A row is a neighbour in full or not at all, so it speaks only where most of it went.
            if (split := self._split(node, rows[weights > self.row_weights[rows] / 2])) is None:
                continue
            sides = split.condition.holds(table, rows)
            node.condition, node.score = split.condition, split.score
            node.share = float(weights[sides == 1].sum() / weights[sides == sides].sum())
            node.children = (len(nodes), len(nodes) + 1)
            for part in _parts(node, sides, rows, weights):
                waiting.append((len(nodes), *part))
                nodes.append(self._node(node.depth + 1, *part))
            if self.is_combined and node.impurity:
                left = sum(child.size * child.impurity for child in nodes[-2:])
                node.score = max(node.score, 1 - left / (node.size * node.impurity))
        return nodes

    def _node(self, depth: int, rows: np.ndarray, weights: np.ndarray) -> Node:
        outcomes, size = self.outcomes[rows], float(weights.sum())
        if self.n_classes:
            shares = np.bincount(outcomes, weights, self.n_classes) / size
            return Node(depth, size, shares, float(1 - shares @ shares))
        mean = (weights * outcomes).sum() / size
        variance = (weights * (outcomes - mean) ** 2).sum() / size
        return Node(depth, size, np.array([mean]), float(variance))

    def _split(self, node: Node, rows: np.ndarray) -> Split | None:
        limits, outcomes = self.limits, self.outcomes[rows]
        too_few = len(rows) < max(limits.to_split, 2 * limits.in_leaf)
        if node.depth >= limits.depth or too_few or np.ptp(outcomes) == 0:
            return None
        part = self.problem.take(rows).rescaled()
        if not self.n_classes:
            part = part.with_target(part.target.with_numbers(outcomes))
        scores, contrast = part.pairs()
        ranking = np.argsort(-(part.scores() if part.wrappers else scores), kind="stable")
        ranking = ranking[~part.adjustments.is_id[ranking]]
        if limits.n_features < len(ranking):
            ranking = ranking[np.sort(self.rng.choice(len(ranking), limits.n_features, False))]
        weights = self.row_weights[rows]
        contrast = weighted(contrast, weights)
        splitter = Splitter(part.table, outcomes, self.n_classes, contrast, limits.in_leaf)
        if not self.is_combined:
            return splitter.best(ranking, self.construct)
        sums = RowSums.of(outcomes, weights, bool(self.n_classes))
        greedy = best_gains(part.table, ranking, sums, limits.in_leaf, _GREEDY_PROPOSALS)
        proposed: list[Gain | Split] = [*greedy, *splitter.proposals(ranking, self.construct)]
        if not (conditions := list(dict.fromkeys(each.condition for each in proposed))):
            return None
        sides = np.array([condition.holds(part.table, slice(None)) for condition in conditions])
        n_levels = int(min(lookahead.MOST_LEVELS, limits.depth - node.depth))
        best = lookahead.best_ahead(sides, sums, n_levels)
        return Split(contrast.of_sides(sides[best]), conditions[best])


def smoothed(nodes: list[Node], smoothing: float) -> np.ndarray:
    """Each node's prediction, as if it had so many more rows that follow its parent's."""
    values = np.array([node.value for node in nodes])
    for place, node in enumerate(nodes):
        for child in node.children:
            values[child] += (
                (values[place] - values[child]) * smoothing / (nodes[child].size + smoothing)
            )
    return values


def descend(nodes: list[Node], table: Table) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each leaf that is reached, with its rows and how much of each arrives."""
    waiting = [(0, np.arange(table.n_rows), np.ones(table.n_rows))]
    while waiting:
        place, rows, weights = waiting.pop()
        node = nodes[place]
        if node.condition is None:
            yield place, rows, weights
        elif len(rows):
            parts = _parts(node, node.condition.holds(table, rows), rows, weights)
            waiting += [(child, *part) for child, part in zip(node.children, parts, strict=True)]


def _parts(
    node: Node, sides: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A row for which the condition is open goes both ways, in the shares of the others."""
    chances = np.where(sides == sides, sides, node.share)
    for part in (weights * chances, weights * (1 - chances)):
        yield rows[part > 0], part[part > 0]
