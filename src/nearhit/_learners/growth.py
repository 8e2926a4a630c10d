"""Grow a tree from the top, and send rows down it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearhit._core.workers import Workers
from nearhit._data.table import Table
from nearhit._estimators.scorer import Problem, Scorer, ScoringSelector
from nearhit._learners.base import for_classes
from nearhit._learners.conditions import Condition
from nearhit._learners.parts import take_rows
from nearhit._learners.splits import Split, Splitter
from nearhit._scoring.contrast import find_contrast, on_own_ranges


@dataclass
class Node:
    """A tree is a flat list of these, parents first, so that no depth meets a recursion limit.

    size       its training rows; one with a missing value above counts in part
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
    """`scorer` ranks the features, and the pairs of `pairing`, mostly the same, score the cuts."""

    scorer: ScoringSelector
    pairing: Scorer
    problem: Problem
    outcomes: np.ndarray
    limits: Limits
    construct: bool
    rng: np.random.Generator

    @property
    def n_classes(self) -> int:
        classes = self.problem.target.classes
        return 0 if classes is None else len(classes)

    def grow(self, workers: Workers) -> list[Node]:
        table = self.problem.metric.table
        rows, weights = np.arange(table.n_rows), np.ones(table.n_rows)
        nodes, waiting = [self._node(0, rows, weights)], [(0, rows, weights)]
        while waiting:
            place, rows, weights = waiting.pop()
            node = nodes[place]
            # Relief has no row weights, so a row speaks only where most of it went.
            if (split := self._split(node, rows[weights > 0.5], workers)) is None:
                continue
            sides = split.condition.holds(table, rows)
            node.condition, node.score = split.condition, split.score
            node.share = float(weights[sides == 1].sum() / weights[sides == sides].sum())
            node.children = (len(nodes), len(nodes) + 1)
            for part in _parts(node, sides, rows, weights):
                waiting.append((len(nodes), *part))
                nodes.append(self._node(node.depth + 1, *part))
        return nodes

    def _node(self, depth: int, rows: np.ndarray, weights: np.ndarray) -> Node:
        outcomes, size = self.outcomes[rows], float(weights.sum())
        if self.n_classes:
            shares = np.bincount(outcomes, weights, self.n_classes) / size
            return Node(depth, size, shares, float(1 - shares @ shares))
        mean = (weights * outcomes).sum() / size
        variance = (weights * (outcomes - mean) ** 2).sum() / size
        return Node(depth, size, np.array([mean]), float(variance))

    def _split(self, node: Node, rows: np.ndarray, workers: Workers) -> Split | None:
        limits, outcomes = self.limits, self.outcomes[rows]
        too_few = len(rows) < max(limits.to_split, 2 * limits.in_leaf)
        if node.depth >= limits.depth or too_few or np.ptp(outcomes) == 0:
            return None
        part = on_own_ranges(take_rows(self.problem, rows))
        if not self.n_classes:
            scaled = (outcomes - outcomes.min()) / np.ptp(outcomes)
            part = replace(part, target=replace(part.target, values=scaled))
        targets = self.problem.target, part.target
        scores, contrast = find_contrast(for_classes(self.pairing, *targets), part, workers)
        if self.scorer is not self.pairing:
            scores = for_classes(self.scorer, *targets)._score(part, workers)
        ranking = np.argsort(-scores, kind="stable")
        if limits.n_features < len(ranking):
            ranking = ranking[np.sort(self.rng.choice(len(ranking), limits.n_features, False))]
        splitter = Splitter(part.metric.table, outcomes, self.n_classes, contrast, limits.in_leaf)
        return splitter.best(ranking, self.construct)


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
