"""The estimator that says which features matter."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.selector import Ranking
from nearhit._runtime.workers import Verbose
from nearhit._search import cautions
from nearhit._search.base import StudySelector
from nearhit._search.directions import Direction
from nearhit._search.needs import require_memory_to_search
from nearhit._search.results import feature_results, pair_results
from nearhit._search.search import search
from nearhit._search.study import Study, open_workers
from nearhit._utils import options
from nearhit._utils.types import Categorical, Features, Labels, RandomState


@documented
@dataclass(eq=False, repr=False)
class SelectRelevant(StudySelector):
    """Keep the features that matter, alone or together with others, with p-values.

    Four searches test each feature: alone, in each pair, in small sets that Relief's neighbours
    propose, and by Relief's contrast. Each pays for every test that it could have made, so they
    share one scale, and no permutations are needed. Only the order of a feature's numbers counts.

    Parameters
    ----------
    alpha : float, default=0.05
        The error rate to allow.
    control : {"fwer", "fdr"}, default="fwer"
        What `alpha` bounds: the chance of keeping any irrelevant feature, or their expected share
        among those kept.
    pairs : {"auto", "all", "none"} or None, default="auto"
        "all" tests every pair. So does "auto", up to about a minute's work for one thread; beyond
        that it takes the features that are strongest alone, and warns. "none" and None test no
        pair.
    {dependence}
    {task}
    categorical_features : "auto", "all", or list of names or indices, default="auto"
        Columns of numbers to take as categories, also covariates by name. One of few values
        needs no declaring.
    random_state : int, generator or None, default=0
        Seeds the rows that the neighbour search draws from a long table.
    n_jobs : int or None, default=None
        Threads; -1 is one for each core. The results are the same for any number.
    device : {"cpu", "dask"}, default="cpu"
        "dask" scans the pairs on the cluster of the open Dask client, as is done for a Dask array
        or data frame in any case. The table must fit this machine.
    verbose : bool or "auto", default=False
        Show progress on standard error. "auto" shows that of slow steps only.

    Attributes
    ----------
    results_ : pandas.DataFrame
        A row for each feature, best first, indexed by its position: `name`, `p`, `fwer_p`, `q`,
        the `search` that found it and its `partners` there, the share of the target that it
        explains (`effect`), its `direction` in words, its trend's `sign` and `trend_p`, `score`,
        whether it is `selected`, and whether it was `tested` at all, as an ID or a constant is not.
        It is `confounded` if it would pass in independent rows, but can't be told from a common
        trend or from chance differences between groups.
    pairs_ : pandas.DataFrame
        The pairs that interact, strongest first: `first`, `second`, `p`, `fwer_p` and `effect`.
        Only those with `fwer_p` up to `alpha` are listed.
    pvalues_ : ndarray of shape (n_features,)
        Each feature's p-value over all searches, not corrected for the number of features.
    fwer_pvalues_ : ndarray of shape (n_features,)
        Holm's family-wise p-values.
    qvalues_ : ndarray of shape (n_features,)
        Benjamini-Hochberg q-values.
    n_repeated_rows_ : int
        How many rows add no evidence, as repeats of others that can't be chance.
    n_features_in_pairs_ : int
        Among how many distinct features pairs were sought.
    is_id_ : ndarray of shape (n_features,)
        Which features were left out as IDs.
    {fitted}

    See Also
    --------
    PairFeatures : Adds the pairs that interact as columns.
    SelectSignificant : Tests the scores of one Relief method, by permutations.

    Notes
    -----
    A feature's score is -log10 of its p-value, but goes on where that is rounded to 0 or 1.

    Examples
    --------
    {xor}
    >>> selector = nearhit.SelectRelevant().fit(X, y)
    >>> selector.get_support(indices=True)
    array([1, 4])
    >>> selector.pairs_[["first", "second"]]
      first second
    0    x1     x4
    """

    alpha: float = 0.05
    _: KW_ONLY
    control: str = "fwer"
    pairs: str | None = "auto"
    dependence: str | None = "auto"
    task: str = "auto"
    categorical_features: Categorical = "auto"
    random_state: RandomState = 0
    n_jobs: int | None = None
    device: str = "cpu"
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
        """Test the features.

        Parameters
        ----------
        X : array, table, sparse matrix or Genotypes, of shape (n_rows, n_features)
            Numbers, text, categories, dates and missing values, with no encoding needed.
        y : array-like of shape (n_rows,)
            Classes or numbers. Times to an event are a structured array, as scikit-survival has
            them: whether the event happened, and the time.
        covariates : array-like or table of shape (n_rows, n_covariates), optional
            Features are tested for what they add to these. Rows that lack one are left out.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label need not be independent, as one patient's visits are not.
        time : array-like of shape (n_rows,), optional
            Numbers or dates that give the order of a series, or the periods of a panel.
        """
        self._checked_options()
        with open_workers(self.n_jobs, self.verbose, self.device, X, y) as workers:
            self._fit_study(self._study(X, y, covariates, groups, workers, time), X)
        return self

    def _fit_study(self, study: Study, X: Features) -> dict[int, Direction]:
        """Returns the records behind the features' directions."""
        alpha, pairs = self._checked_options()
        columns = study.columns
        cautions.warn_of_ids(study)
        study.require_features()
        require_memory_to_search(study.response, study.workers)
        cautions.warn_of_few_groups(study, alpha)
        findings = search(study, pairs, alpha, self._seed())

        is_clear = findings.searches["alone"].values > np.log(len(columns) / alpha)
        is_clear[list(study.structure_columns)] = False  # groups explain much, and leak nothing
        cautions.warn_of_leaks(columns, findings.alone.share, is_clear)
        results, directions, confounded = feature_results(study, findings, alpha)
        results = results.assign(
            tested=columns.place[results.index] >= 0, confounded=confounded[results.index]
        )
        interacting = pair_results(columns, findings.interactions)
        self._note_results(study, X, results, interacting, findings.interactions.n_searched)
        return directions

    def _note_results(
        self, study: Study, X: Features, results: pd.DataFrame, pairs: pd.DataFrame, n_paired: int
    ) -> None:
        self._note_study(study, X)
        by_position = results.sort_index()
        self.pvalues_, self.fwer_pvalues_, self.qvalues_, scores = (
            by_position[["p", "fwer_p", "q", "score"]].to_numpy().T.copy()
        )
        is_excluded = ~by_position["tested"].to_numpy()
        self._keep(Ranking(scores, np.array(results.index), study.table.is_nominal, is_excluded))
        self.results_, self.pairs_ = results.copy(), pairs
        selected = self.get_support()[self.top_features_]
        self.results_.insert(results.columns.get_loc("tested"), "selected", selected)
        self.n_repeated_rows_ = study.n_repeated_rows
        self.n_features_in_pairs_ = n_paired

    def _checked_options(self) -> tuple[float, str | None]:
        options.choice("control", self.control, ("fwer", "fdr"))
        pairs = "none" if self.pairs is None else self.pairs
        options.choice("pairs", pairs, ("auto", "all", "none"))
        return options.share("alpha", self.alpha), None if pairs == "none" else pairs

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return (self.qvalues_ if self.control == "fdr" else self.fwer_pvalues_) <= self.alpha
