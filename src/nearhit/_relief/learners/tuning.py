"""Tune a search by leaving one row out: the features' weights, then k or the bandwidth."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np

from nearhit._relief.core.blocks import Neighbors, Pairs
from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._relief.scoring.prediction import Search, Vote
from nearhit._relief.scoring.running import SumDiffs
from nearhit._runtime.workers import Workers
from nearhit._utils import options

_MOST_ROWS_LEFT_OUT = 2000  # in one search, so that time grows with the rows and not their square
_COUNTS = (1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 128)
_BANDWIDTHS = 2.0 ** np.arange(2, -8, -0.5)  # of the mean distance to the neighbours
_SMALL_ERROR = 0.1  # in all rows together, where one wrong class costs 2

_NEIGHBORS = 64
_STEPS, _STEP_SIZE = 20, 0.4
_EVEN_SHARE = 0.2  # of the first weights, so that a feature that Relief missed can still rise
_PRIOR_SPREAD = 1 / 3  # of a weight's logarithm about its start
_DOUBT = 0.02  # the share of a vote that goes to all classes alike, which bounds a row's loss
_FIRST_DISTANCE = 4.0  # the mean, to the neighbours
_FLAT = 0.1  # nats: a lesser slope takes a shorter step


def check_count(n_neighbors: object) -> int | None:
    """None for "auto"."""
    if isinstance(n_neighbors, str) and n_neighbors == "auto":
        return None
    if not options.is_whole(n_neighbors):
        raise options.refuse("n_neighbors", n_neighbors, "a whole number of at least 1, or 'auto'")
    return options.count("n_neighbors", n_neighbors)


def best_vote(search: Search, k: int | None, is_uniform: bool, workers: Workers) -> Vote:
    """The k, or the bandwidth, with the least squared error. One search serves them all.

    A kernel takes the most neighbours, since its bandwidth decides how many count. The far ones
    still tell apart the rows on which the near ones all agree.
    """
    if k is not None and (is_uniform or k == 1):
        return Vote(k)
    search, n_classes = _samples(search)[0], search.n_classes
    counts = sorted({min(count, len(search.outcomes) - 1) for count in _COUNTS}, reverse=True)
    votes = [Vote(k := k or counts[0])]
    if is_uniform:
        votes = [Vote(count) for count in counts]
    elif reach := _mean_distance(search, k, workers):
        votes += [Vote(k, bandwidth) for bandwidth in (reach * _BANDWIDTHS).tolist()]
    if not n_classes:
        numbers = search.outcomes - search.outcomes.min()
        search = replace(search, outcomes=numbers / numbers.max())

    def reduce(found: Neighbors) -> list[float]:
        ours, errors = search.outcomes[found.rows, None], []
        ours = ours == np.arange(n_classes) if n_classes else ours
        for count, alike in groupby(votes, lambda vote: vote.k):
            near, shares = Vote(count).voters(found)
            for vote in alike:
                errors.append(np.square(search.tally(near, vote.fade(near, shares)) - ours).sum())
        return errors

    errors = np.sum(list(search.map(reduce, k, "distances", workers)), axis=0)
    # The smoothest of the best, or classes that lie apart would get probabilities of 0 and 1.
    limit = errors.min() * (1 + 1e-9) + (_SMALL_ERROR if n_classes else 10.0**-DECIMALS)
    return votes[int(np.argmax(errors <= limit))]


def refined(search: Search, target: np.ndarray, workers: Workers) -> np.ndarray:
    """Weights, near the search's own, under which the neighbours predict the target better.

    This is neighbourhood components analysis with a weight for each feature, by Adam's steps. A
    weight's logarithm has a normal prior about a line in that of its start. Only the line's level
    and slope are free, so a few rows can sharpen Relief's ranking but hardly overturn it.
    """
    is_used = search.weights > 0
    start = np.log(search.weights[is_used])
    start -= np.average(start, weights=search.weights[is_used])

    def weights(point: np.ndarray) -> np.ndarray:
        found = np.zeros(len(is_used))
        found[is_used] = np.exp(point[0] + (1 + point[1] / 2) * start + point[2:])
        return found

    samples = _samples(replace(search, metric=replace(search.metric, p=1.0), outcomes=target))
    point, mean, square = np.zeros((3, len(start) + 2))
    if not (reach := _mean_distance(samples[0].reweighted(weights(point)), _NEIGHBORS, workers)):
        return search.weights
    point[0] = math.log(_FIRST_DISTANCE / reach)
    for step in range(1, _STEPS + 1):
        sample = samples[step % len(samples)].reweighted(weights(point))
        slopes = (_slopes(sample, workers) * sample.weights)[is_used]
        slopes = np.r_[slopes.sum(), slopes @ start / 2, slopes + point[2:] / _PRIOR_SPREAD**2]
        mean += (slopes - mean) / min(step, 2)
        square += (slopes**2 - square) / min(step, 10)
        point -= _STEP_SIZE * min(1, 2 - 2 * (step - 1) / _STEPS) * mean / (np.sqrt(square) + _FLAT)
    found = weights(point)
    found = (found / found.max()) ** search.metric.p
    return found / found.sum()


def with_even_share(weights: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Where `refined` starts."""
    weights = weights * is_used
    even = is_used / is_used.sum()
    return (1 - _EVEN_SHARE) * weights / (weights.sum() or 1) + _EVEN_SHARE * even


def _slopes(search: Search, workers: Workers) -> np.ndarray:
    """Of the negative log-likelihood of all rows, by each weight. Like a score, they sum diffs."""
    vote, n_classes = Vote(_NEIGHBORS, 1.0), search.n_classes

    def reduce(found: Neighbors, sum_diffs: SumDiffs) -> tuple[np.ndarray, float]:
        near, shares = vote.voters(found)
        shares, lists = vote.fade(near, shares), near.lists
        ours, theirs = search.outcomes[near.rows], search.outcomes[near.members]
        theirs = theirs == ours[lists] if n_classes else theirs
        means = np.bincount(lists, shares * theirs, len(ours))
        pulls = 1 / (means + _DOUBT / n_classes) if n_classes else ours - means
        weights = pulls[lists] * shares * (theirs - means[lists])
        pairs = Pairs(near.queries, near.members, np.zeros_like(near.members), weights)
        return sum_diffs(pairs, 1)[0], float(pulls @ pulls)

    sums, squares = zip(*search.map_with_sums(reduce, vote.k, workers), strict=True)
    n_queries = len(search.query_rows)
    variance = 1 if n_classes else sum(squares) / n_queries + 10.0**-DECIMALS
    return np.sum(sums, axis=0) / variance * len(search.outcomes) / n_queries


def _mean_distance(search: Search, k: int, workers: Workers) -> float:
    def reduce(found: Neighbors) -> float:
        near, shares = Vote(k).voters(found)
        return float(shares @ near.distances)

    total = sum(search.map(reduce, k, "distances", workers))
    return round(total / len(search.query_rows), DECIMALS)


def _samples(search: Search) -> list[Search]:
    """The rows dealt out in the order of their values, so that their given order has no say."""
    if (count := math.ceil(len(search.outcomes) / _MOST_ROWS_LEFT_OUT)) == 1:
        return [search]
    order = search.rows_by_value()
    return [replace(search, query_rows=np.sort(order[start::count])) for start in range(count)]
