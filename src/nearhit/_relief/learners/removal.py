"""The orders in which features leave, and how well 1-NN does along them."""

from dataclasses import dataclass

import numpy as np

from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._relief.scoring.prediction import Search, Vote, distance_weights
from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.subsets import as_each_leaves, as_features_join
from nearhit._runtime.workers import Workers


@dataclass(frozen=True)
class Path:
    """Size s keeps `best_first[:s]`. Their weights are the first s of `weights`, or `by_size`'s."""

    best_first: np.ndarray
    weights: np.ndarray
    by_size: list[np.ndarray] | None = None

    @classmethod
    def unweighted(cls, best_first: np.ndarray) -> "Path":
        return cls(best_first, np.ones(len(best_first)))

    def subset(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        weights = self.weights[:size] if self.by_size is None else self.by_size[size - 1]
        return self.best_first[:size], weights

    def predictions(self, search: Search, workers: Workers) -> np.ndarray:
        """Sizes × query rows."""
        if self.by_size is None:
            return as_features_join(search.select(self.best_first, self.weights), workers)
        # New weights change every term, so no distance carries over.
        subsets = map(self.subset, range(1, len(self.best_first) + 1))
        return np.array(
            [search.select(*subset).predictions(Vote(1), workers) for subset in subsets]
        )


def goodness(predictions: np.ndarray, truth: np.ndarray, n_classes: int) -> np.ndarray:
    """The accuracy, or R², of each row of predictions."""
    if n_classes:
        return (predictions == truth).mean(axis=-1)
    errors = np.square(predictions - truth).mean(axis=-1)
    return np.round(1 - errors / truth.var(), DECIMALS) if np.ptp(truth) else (errors == 0) * 1.0


def by_relief(problem: Problem) -> Path:
    scores = _scores(problem)
    order = _best_first(scores)
    return Path(order, distance_weights(scores[order]))


def by_relief_again(problem: Problem) -> Path:
    kept, gone, all_weights = np.arange(problem.n_features), [], []
    while len(kept):
        scores = _scores(problem.select(kept))
        all_weights.append((kept, distance_weights(scores)))
        worst = _best_first(scores)[-1]
        gone.append(kept[worst])
        kept = np.delete(kept, worst)
    order = np.array(gone[::-1])
    by_size = [w[np.searchsorted(held, order[: len(held)])] for held, w in reversed(all_weights)]
    return Path(order, by_size[-1], by_size)


def by_leaving_out(search: Search, workers: Workers) -> Path:
    kept, gone = np.arange(search.table.n_features), []
    while len(kept) > 1:
        predictions = as_each_leaves(search.select(kept, np.ones(len(kept))), workers)
        spare = _best_first(-goodness(predictions, search.outcomes, search.n_classes))[-1]
        gone.append(kept[spare])
        kept = np.delete(kept, spare)
    return Path.unweighted(np.array([*kept, *reversed(gone)]))


def by_single_features(search: Search, workers: Workers) -> Path:
    alone = np.arange(search.table.n_features)[:, None]
    predictions = np.vstack(
        [as_features_join(search.select(f, np.ones(1)), workers) for f in alone]
    )
    return Path.unweighted(_best_first(goodness(predictions, search.outcomes, search.n_classes)))


def _scores(problem: Problem) -> np.ndarray:
    """IDs leave first."""
    return np.where(problem.adjustments.is_id, -np.inf, problem.scores())


def _best_first(scores: np.ndarray) -> np.ndarray:
    """Of features that tie, the later column is last, and so leaves first."""
    return np.argsort(-scores, kind="stable")
