"""The target, the covariates and the groups: what every feature is tested against."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from nearhit._data.containers import missing_cells, read_target
from nearhit._data.encoding import factorize
from nearhit._data.levels import indicators
from nearhit._data.table import Table
from nearhit._data.target import Target, prepare_target
from nearhit._stats.covariates import covariate_basis
from nearhit._stats.evidence import Test
from nearhit._stats.families import Cox, Linear, Logistic, Model, standardized
from nearhit._stats.null_model import Null
from nearhit._stats.tables import ClassCounts, ResidualSums, Tabulator
from nearhit._utils.messages import Message, Option, Wording
from nearhit._utils.types import Labels

MOST_CLASSES = 16
FEWEST_GROUPS = 10
_LEAST_LEFT_OF_CLASSES = 0.02  # of the variance, after the covariates
_LEAST_LEFT_OF_NUMBERS = 1e-6


class Outcome(NamedTuple):
    """With `events`, the target holds the times."""

    target: Target
    events: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.target.take(rows), None if self.events is None else self.events[rows])


def read_outcome(y: Labels, task: str) -> Outcome:
    if not (isinstance(y, np.ndarray) and y.dtype.names):
        if (n_rows := len(read_target(y).values)) < 2:
            raise ValueError(f"y has {n_rows} sample(s), but a test needs at least 2.")
        return Outcome(prepare_target(y, n_rows, task))
    fields = [y[name] for name in y.dtype.names]
    if y.ndim != 1 or len(fields) != 2 or fields[0].dtype != bool:
        raise ValueError(
            f"y has the fields {y.dtype}. For times to an event give two, as scikit-survival "
            "does: first a Boolean for whether the event happened, then the time."
        )
    if not fields[0].any():
        fault = " has no events: every time is censored. Give rows in which the event happened."
        raise ValueError(Message(Wording("y", "The column of --event"), fault))
    if read_target(fields[1]).is_nominal:
        raise ValueError("The times to the event are not numbers. Give each as a number.")
    return Outcome(prepare_target(fields[1], len(y), "regression"), fields[0])


def read_groups(groups: Labels, n_rows: int) -> np.ndarray:
    def refuse(fault: str) -> ValueError:
        return ValueError(Message(Option("groups"), fault))

    try:
        piece = read_target(groups)
    except ValueError:
        raise refuse(" must be one column, with a label for each row.") from None
    if len(piece.values) != n_rows:
        raise refuse(f" has {len(piece.values)} rows, but y has {n_rows}. Give each row a group.")
    if n_missing := int(missing_cells(piece).sum()):
        raise refuse(f" has {n_missing} missing value(s). Give each such row a group of its own.")
    labels, codes = factorize(piece.values[:, 0])
    if len(labels) < FEWEST_GROUPS:
        fault = f" has {len(labels)} group(s), and a test across groups needs {FEWEST_GROUPS}. "
        remedy = ("To adjust for so few, give the column in ", Option("covariates"), ".")
        raise ValueError(Message(Option("groups"), fault, *remedy))
    return codes


def normal_scores(values: np.ndarray) -> np.ndarray:
    return special.ndtri((stats.rankdata(values) - 0.5) / len(values))


@dataclass(frozen=True)
class Response:
    """`null` has the covariates alone.

    own_scale   the target as it is, on which effects may add although they don't in the model
    labels      for classes, of which the rarest may be pooled
    """

    outcome: Outcome
    null: Null
    own_scale: Model | None
    labels: np.ndarray | None

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        covariates: Table | None = None,
        groups: np.ndarray | None = None,
        is_genome: bool = False,
    ) -> "Response":
        values, labels = outcome.target.values, None
        basis = (
            np.ones((len(values), 1))
            if covariates is None
            else covariate_basis(covariates, is_genome)
        )
        if covariates is not None and outcome.target.classes is None:
            _refuse_the_target_itself(covariates, values)
        model: Model
        if outcome.events is not None:
            model, own_scale = Cox(values, outcome.events), None
        elif outcome.target.classes is not None:
            labels = _pooled(values)
            model = Logistic(labels)
            own_scale = Linear(model.values)
        else:
            own_scale = Linear(((values - values.mean()) / values.std())[:, None])
            model = Linear(_scores_to_test(own_scale.values[:, 0], basis)[:, None])
        null = Null(model, basis, groups)
        if isinstance(model, Logistic) and covariates is not None:
            left = (null.fit.residuals**2).mean(axis=0).sum() / model.values.var(axis=0).sum()
            _require_variance(left, _LEAST_LEFT_OF_CLASSES)
        return cls(outcome, null, own_scale, labels)

    @property
    def is_plain(self) -> bool:
        """Whether rows are exchangeable, so that a table is the test, and no mere screen."""
        null = self.null
        return null.design.shape[1] == 1 and null.groups is None and self.outcome.events is None

    @cached_property
    def tabulator(self) -> Tabulator:
        return self.tabulator_for(self.null)

    def tabulator_for(self, null: Null) -> Tabulator:
        n_rows, n_columns = null.design.shape
        residuals = standardized(null.fit.residuals, n_rows - n_columns)
        if self.labels is not None and n_columns == 1:
            return ClassCounts(residuals, self.labels)
        return ResidualSums(residuals)

    def test_within(self, strata: np.ndarray, bins: np.ndarray) -> Test:
        """Whether a feature's bins differ within the strata that other features make."""
        strata = np.unique(strata, return_inverse=True)[1]
        n_strata, width = int(strata.max()) + 1, int(bins.max()) + 1
        if self.is_plain:
            tables = self.tabulator.tabulate((strata * width + bins)[None], n_strata * width)
            return self.tabulator.test(tables.reshape(-1, n_strata, width))
        own, basis = indicators(bins), self.null.design
        if n_strata * own.shape[1] > self.null.most_columns:
            return Test(np.zeros(()), np.zeros(()))
        # Otherwise a feature that follows a covariate would stand in for it within each stratum.
        own -= basis @ (basis.T @ own) / len(basis)
        within = (strata[:, None] == np.arange(n_strata))[:, :, None] * own[:, None]
        return self.null.beside(indicators(strata)).test(within.reshape(len(basis), -1))


def _pooled(labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    if len(counts) <= MOST_CLASSES:
        return labels
    return np.maximum(MOST_CLASSES - 1 - np.argsort(-counts, kind="stable").argsort(), 0)[labels]


def _scores_to_test(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Normal scores of the target, or of its residuals if the covariates fit its own scale best."""
    scores = normal_scores(values)
    scores = (scores - scores.mean()) / scores.std()
    if basis.shape[1] == 1:
        return scores
    own, ranked = (each - basis @ (basis.T @ each) / len(basis) for each in (values, scores))
    _require_variance(min(own.var(), ranked.var()), _LEAST_LEFT_OF_NUMBERS)
    # Ranks of residuals would break ties by the covariates, and by nothing else.
    has_ties = np.unique(values, return_counts=True)[1].max() > 0.1 * len(values)
    return scores if has_ties or ranked.var() < own.var() else normal_scores(own.round(9))


def _refuse_the_target_itself(covariates: Table, values: np.ndarray) -> None:
    """On another scale, which a spline would follow only nearly."""
    ranks = stats.rankdata(values)
    for covariate in covariates.numeric.tolist():
        own = stats.rankdata(covariates.column(covariate).values)
        if (own == ranks).all() or (own == len(ranks) + 1 - ranks).all():
            raise _determined()


def _require_variance(left: float, least: float) -> None:
    if left < least:
        raise _determined()


def _determined() -> ValueError:
    fault = " determine the target, so nothing is left for a feature to explain. Leave out "
    remedy = "the covariate that is the target, or is computed from it."
    return ValueError(Message("The columns in ", Option("covariates"), fault, remedy))
