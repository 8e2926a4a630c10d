"""Scores over a sliding window, and the rows at which they changed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from scipy.stats import t as student
from sklearn.utils import Tags

from nearhit._data.containers import (
    Pieces,
    check_alignment,
    read_features,
    read_target,
    require_plain,
)
from nearhit._data.table import Table
from nearhit._data.target import check_target
from nearhit._data.window import as_cells, as_table
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.meta import resolve, scorer_for
from nearhit._relief.estimators.scorer import ScoringSelector, pose_here, workers_for
from nearhit._relief.estimators.selector import Ranking, Selector
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.workers import Workers
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Features, Labels, RandomState

_NAME = "StreamingRelief"
_LOOKS_PER_WINDOW = 4
_FALSE_ALARM = 1e-5  # for one look, over all features
_SUSPICIOUS = 3.5  # standard deviations
_ROUGH_SPLITS, _FINE_SPLITS = 6, 40
_FALSE_NAME = 0.01  # that a change also names a feature that stayed as it was
_STUCK = 0.95  # the share of one value at which a column is as good as constant


@documented
@dataclass(eq=False, repr=False)
class StreamingRelief(Selector):
    """Score a stream over a sliding window, and notice when what matters changes (§6.2).

    Four times a window, the scores of the last window are compared with those of the one before,
    on common ranges. A difference far beyond what random splits of the same rows give is a change.
    So is a feature that matters in one window, and is constant or missing in the other.
    Memory holds two windows of rows and a bounded history.

    Parameters
    ----------
    {estimator}
    window : int, default=500
        How many of the latest rows are scored.
    {selection}
    max_history : int, default=1000
        How many of the latest looks `history_` keeps.
    random_state : int, generator or None, default=0
        Seeds the random splits.

    Attributes
    ----------
    changes_ : list of int
        The row numbers, from 0, near which the context changed. Each is right to within a window.
    changed_features_ : list of lists of str
        For each change, the names of the features that changed, the clearest first.
    history_ : pandas.DataFrame
        The scores at each look, indexed by the number of rows seen by then.
    n_rows_seen_ : int
        The length of the stream so far.
    {fitted}

    See Also
    --------
    ReliefF : Scores one fixed table.

    Notes
    -----
    A change has a chance below 1e-5 over all features, and is placed in the middle of the later
    window. A second change within about a window of it can be missed. So can a slow drift, or a
    change in a class of only a dozen rows a window. How the stream is cut into batches changes
    nothing, and new categories, classes and ranges may come at any time. All text is nominal.

    While the window's target does not vary, the scores stay as they were: 0 at the start.

    References
    ----------
    {paper}

    Examples
    --------
    {xor}
    >>> stream = nearhit.StreamingRelief(window=200, n_features_to_select=2)
    >>> stream.partial_fit(X[:150], y[:150]).partial_fit(X[150:], y[150:]).get_support(indices=True)
    array([1, 4])
    """

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    window: int = 500
    n_features_to_select: float | None = None
    threshold: float | None = None
    max_history: int = 1000
    random_state: RandomState = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    @property
    def history_(self) -> pd.DataFrame:
        looks, names = self._stream.history, self._names()
        return pd.DataFrame(
            np.reshape([scores for _, scores in looks], (len(looks), len(names))),
            pd.Index([seen for seen, _ in looks], int, name="rows"),
            names,
        )

    def _names(self) -> Sequence[str]:
        return self._stream.names or [f"x{f}" for f in range(self.n_features_in_)]

    def fit(self, X: Features, y: Labels) -> Self:
        """Start a new stream with these rows, in order."""
        require_plain(X, _NAME)
        # A whole stream that can't be scored is an error.
        pose_here(scorer_for(self.estimator, y, _NAME), X, y, Workers())
        return self._feed(X, y, None)

    def partial_fit(self, X: Features, y: Labels) -> Self:
        """Add rows to the stream. How it is cut into batches changes no result."""
        require_plain(X, _NAME)
        refuse_dask(y, _NAME)
        return self._feed(X, y, getattr(self, "_stream", None))

    def _feed(self, X: Features, y: Labels, stream: "_Stream | None") -> Self:
        window, source = options.count("window", self.window, least=8), read_features(X)
        self._count_to_keep(source.n_features)
        check_alignment(X, y)
        target = read_target(y)
        check_target(target, source.n_rows)
        if stream is None:
            history = options.count("max_history", self.max_history)
            stream = _Stream(source, history, options.generator(self.random_state))
            is_new = True
        else:
            self._check_columns(X)
            stream, is_new = stream.copy(), False  # a batch that fails must leave no trace
        cells, is_nominal = as_cells(source)
        labels, has_labels = as_cells(Pieces(source.n_rows, 1, None, [target]))
        stream.is_nominal = stream.is_nominal | is_nominal
        stream.has_labels |= bool(has_labels[0])

        step, start = window // _LOOKS_PER_WINDOW, 0
        with workers_for(resolve(self.estimator, "classification"), _NAME) as workers:
            while start < len(cells):
                stop = start + step - stream.seen % step
                stream.append(cells[start:stop], labels[start:stop, 0], 2 * window)
                stream.score(self.estimator, window, workers.quiet())
                if stream.seen % step == 0:
                    stream.history.append((stream.seen, stream.ranking.scores))
                    stream.look(self.estimator, window, workers.quiet())
                start = stop

        if is_new:
            self._note_columns(X)
        self._stream, self.n_features_in_ = stream, source.n_features
        self.changes_, self.n_rows_seen_ = list(stream.changes), stream.seen
        names = self._names()
        self.changed_features_ = [[names[f] for f in each] for each in stream.changed]
        self._keep(stream.ranking)
        if stream.classes is not None:
            self.classes_ = stream.classes
        return self


class _Stream:
    def __init__(self, source: Pieces, max_history: int, rng: np.random.Generator) -> None:
        self.names, self.seed = source.names, int(rng.integers(2**62))
        self.cells, self.labels = np.empty((0, source.n_features)), np.empty(0)
        self.is_nominal = none = np.zeros(source.n_features, bool)
        self.has_labels = False
        self.ranking = Ranking(none * 0.0, np.arange(source.n_features), none, none)
        self.classes: np.ndarray | None = None
        self.history: deque[tuple[int, np.ndarray]] = deque(maxlen=max_history)
        self.changes: tuple[int, ...] = ()
        self.changed: tuple[tuple[int, ...], ...] = ()
        self.seen = self.steady_since = self.measured_at = 0
        self.noise = np.zeros(source.n_features)

    def copy(self) -> "_Stream":
        other = object.__new__(_Stream)
        other.__dict__ = self.__dict__ | {"history": self.history.copy()}
        return other

    def append(self, cells: np.ndarray, labels: np.ndarray, most: int) -> None:
        self.cells = np.concatenate([self.cells, cells])[-most:]
        self.labels = np.concatenate([self.labels, labels])[-most:]
        self.seen += len(cells)

    def _problem(self, estimator: object, count: int, workers: Workers) -> Problem | None:
        labels = self.labels[-count:]
        if (labels == labels[0]).all():
            return None
        X = as_table(self.cells[-count:], self.is_nominal, self.names)
        y = pd.Categorical(labels) if self.has_labels else labels
        return pose_here(scorer_for(estimator, y, _NAME), X, y, workers)

    def score(self, estimator: object, window: int, workers: Workers) -> None:
        if (problem := self._problem(estimator, window, workers)) is not None:
            self.ranking, self.classes = (
                Ranking.of(problem, problem.scores()),
                problem.target.classes,
            )

    def look(self, estimator: object, window: int, workers: Workers) -> None:
        """Compare two halves of the rows since the last change, each at least half a window."""
        half = min(window, (self.seen - self.steady_since) // 2)
        if half < window // 2 or (problem := self._problem(estimator, 2 * half, workers)) is None:
            return
        rng = np.random.default_rng([self.seed, self.seen])

        def halves(rows: np.ndarray) -> np.ndarray:
            return np.array([problem.take(part).scores() for part in np.split(rows, 2)])

        def measure_noise(n_splits: int) -> None:
            differences = [np.diff(halves(rng.permutation(2 * half)).T) for _ in range(n_splits)]
            self.noise = np.sqrt(np.mean(np.square(differences), axis=0))[:, 0] + 1e-9
            self.measured_at = self.seen

        scores = halves(np.arange(2 * half))
        observed, level = np.ptp(scores, axis=0), _FALSE_ALARM / (2 * problem.n_features)
        # The noise is measured roughly once a window, and finely when that suggests a change.
        if self.seen - self.measured_at >= window or self.measured_at <= self.steady_since:
            measure_noise(_ROUGH_SPLITS)
        stuck = _chances_of_sticking(problem.table, scores)
        if (observed > _SUSPICIOUS * self.noise).any() or (stuck < level).any():
            measure_noise(_FINE_SPLITS)
            matters = scores.max(axis=0) >= np.minimum(2 * self.noise, scores.max())
            chances = student.sf(observed / self.noise, _FINE_SPLITS)
            chances = np.minimum(chances, np.where(matters, stuck, 1))
            if (chances < level).any():
                order = np.argsort(chances, kind="stable")
                named = order[chances[order] < level * _FALSE_NAME / _FALSE_ALARM]
                self.changes, self.steady_since = (*self.changes, self.seen - half // 2), self.seen
                self.changed = (*self.changed, tuple(named.tolist()))


def _chances_of_sticking(table: Table, scores: np.ndarray) -> np.ndarray:
    """Fisher's p-value for a column that is stuck in one half, and scores in the other; else 1.

    Its score falls only to 0, which in a noisy window is too little to show.
    """
    cells = table.unpacked().dense.cells(np.arange(table.n_features))
    halves, half = np.split(np.nan_to_num(cells, nan=np.inf), 2), table.n_rows // 2
    chances = np.ones(table.n_features)
    for ours, theirs, their_scores in zip(halves, halves[::-1], scores[::-1], strict=True):
        value = np.sort(ours, axis=0)[half // 2]  # one that most rows hold is the median
        here, there = (ours == value).sum(axis=0), (theirs == value).sum(axis=0)
        tested = (here >= _STUCK * half) & (here > there) & (their_scores > 0)
        chances[tested] = hypergeom.sf(here[tested] - 1, 2 * half, (here + there)[tested], half)
    return chances
