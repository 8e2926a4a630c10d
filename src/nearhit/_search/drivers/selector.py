"""The estimator that keeps the features that add to all the others."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.selector import Ranking
from nearhit._runtime.workers import Verbose
from nearhit._search.base import StudySelector
from nearhit._search.drivers.results import Drivers
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import open_workers
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Categorical, Features, Labels, RandomState


@documented
@dataclass(eq=False, repr=False)
class SelectDrivers(StudySelector):
    """Keep the drivers: the features that add to all the others, alone or only together.

    Where the data can't tell which of some features matters, one is kept, and the others are named
    as its stand-ins.

    Parameters
    ----------
    alpha : float, default=0.05
        The chance to allow that any driver is false, with all its stand-ins.
    pairs : {"auto", "all", "none"} or None, default="auto"
        Which pairs are scanned for what has no effect alone, as for `SelectRelevant`.
    {dependence}
    {task}
    categorical_features : "auto", "all", or list of names or indices, default="auto"
        Columns of numbers to take as categories, also covariates by name.
    random_state : int, generator or None, default=0
        Seeds the rows that the neighbour search draws from a long table.
    n_jobs : int or None, default=None
        Threads; -1 is one for each core. The results are the same for any number.
    verbose : bool or "auto", default=False
        Show progress on standard error. "auto" shows that of slow steps only.

    Attributes
    ----------
    drivers_ : pandas.DataFrame
        A row for each driver, as in `Findings.drivers`.
    effects_ : pandas.DataFrame
        Their adjusted effects, as in `Findings.effects`.
    results_ : pandas.DataFrame
        A row for each feature, with its `role`, as in `Findings.features`.
    top_features_ : ndarray of shape (n_selected,)
        The drivers' indices, strongest first.
    feature_importances_ : ndarray of shape (n_features,)
        The share of the target that each driver adds to the others; 0 for any other feature.
    is_categorical_ : ndarray of shape (n_features,)
        Which features were taken as nominal.
    is_id_ : ndarray of shape (n_features,)
        Which features were left out as IDs.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, if the target has any.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    See Also
    --------
    SelectRelevant : Keeps every feature that is related to the target, redundant or not.
    SelectMinimal : Keeps a few that predict well, with no error rate.

    Examples
    --------
    {xor}
    >>> nearhit.SelectDrivers().fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    alpha: float = 0.05
    _: KW_ONLY
    pairs: str | None = "auto"
    dependence: str | None = "auto"
    task: str = "auto"
    categorical_features: Categorical = "auto"
    random_state: RandomState = 0
    n_jobs: int | None = None
    verbose: Verbose = False
    results_: pd.DataFrame = field(init=False)

    def fit(
        self,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
        time: Labels | None = None,
    ) -> Self:
        """Find the drivers.

        Parameters
        ----------
        X, y, covariates, groups, time
            As for `SelectRelevant.fit`.
        """
        related = SelectRelevant(**self.get_params())
        related._checked_options()
        for data in (X, y, covariates, groups, time):
            refuse_dask(data, "SelectDrivers")
        with open_workers(self.n_jobs, self.verbose) as workers:
            related._fit_study(study := self._study(X, y, covariates, groups, workers, time), X)
            found = Drivers.of(study, related)
        self._note_study(study, X)
        shares, order = np.zeros(self.n_features_in_), np.array(found.table.index, np.intp)
        shares[order] = found.table["share"]
        self._keep(Ranking(shares, order, study.table.is_nominal, study.columns.place < 0))
        self.drivers_, self.effects_ = found.table, found.effects
        self.results_ = related.results_.join(found.roles)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.top_features_)
