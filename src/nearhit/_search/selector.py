"""The estimator that says which features matter."""

from dataclasses import KW_ONLY, dataclass, field
from operator import methodcaller
from typing import ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearhit._data.containers import check_alignment
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.relief import RReliefF
from nearhit._relief.estimators.scorer import posed_anywhere
from nearhit._relief.estimators.selector import Ranking, Selector
from nearhit._runtime.memory import TooLargeError
from nearhit._runtime.workers import Verbose
from nearhit._search import cautions
from nearhit._search.preparing import find_ids, prepare_tests
from nearhit._search.response import read_groups, read_outcome
from nearhit._search.results import feature_results, pair_results
from nearhit._search.search import search
from nearhit._stats.covariates import read_covariates
from nearhit._utils import options
from nearhit._utils.lazy import is_dask, stand_in
from nearhit._utils.types import Categorical, Features, Labels, RandomState

T = TypeVar("T")


def _gathered(data: T) -> T:
    return methodcaller("compute")(data) if is_dask(data) else data


@documented
@dataclass(eq=False, repr=False)
class SelectRelevant(Selector):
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
    pairs : {"auto", "all"} or None, default="auto"
        "all" tests every pair. So does "auto", up to about a minute's work for one thread; beyond
        that it takes the features that are strongest alone, and warns. None tests no pair.
    {task}
    categorical_features : "auto", "all", or list of names or indices, default="auto"
        Columns of numbers to take as categories. One of few values needs no declaring.
    random_state : int, generator or None, default=0
        Seeds the rows that the neighbour search draws from a long table.
    n_jobs : int or None, default=None
        Threads; -1 is one for each core. The results are the same for any number.
    device : {"cpu", "dask"}, default="cpu"
        "dask" scans the pairs on the cluster of the open Dask client, as is done for a Dask array
        or data frame in any case. The table must fit this machine and each worker.
    verbose : bool or "auto", default=False
        Show progress on standard error. "auto" shows that of slow steps only.

    Attributes
    ----------
    results_ : pandas.DataFrame
        A row for each feature, best first, indexed by its position: `name`, `p`, `fwer_p`, `q`,
        the `search` that found it and its `partners` there, the share of the target that it
        explains (`effect`), its `direction` in words, its trend's `sign` and `trend_p`, `score`,
        and whether it is `selected`.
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
        How many rows were left out, as repeats of others that can't be chance.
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
    task: str = "auto"
    categorical_features: Categorical = "auto"
    random_state: RandomState = 0
    n_jobs: int | None = None
    device: str = "cpu"
    verbose: Verbose = False
    results_: pd.DataFrame = field(init=False)

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"covariates": True, "groups": True}

    def fit(
        self,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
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
        """
        alpha, seed = options.share("alpha", self.alpha), self._checked_seed()
        for name, by_row in {"y": y, "covariates": covariates, "groups": groups}.items():
            check_alignment(X, by_row, name)
        outcome = read_outcome(_gathered(y), self.task)
        n_rows = len(outcome.target.values)
        adjusting = None if covariates is None else read_covariates(_gathered(covariates), n_rows)
        group_codes = None if groups is None else read_groups(_gathered(groups), n_rows)
        with posed_anywhere(self._scorer(), X, np.arange(float(n_rows))) as problem:
            table = problem.table
            if not table.n_rows:
                raise TooLargeError(
                    "SelectRelevant needs the whole table on this machine and on each worker. Give "
                    "them more memory, or give fewer rows or features."
                )
            is_id = find_ids(table)
            cautions.warn_of_ids(table, is_id)
            columns, response, n_repeats = prepare_tests(
                problem, is_id, outcome, adjusting, group_codes
            )
            if not len(columns):
                raise ValueError("No feature varies, IDs aside. Give X a column that does.")
            if group_codes is not None:
                cautions.warn_of_few_groups(group_codes, len(columns), alpha)
            findings = search(problem, columns, response, self.pairs, alpha, seed)

        is_clear = findings.searches["alone"].values > np.log(len(columns) / alpha)
        ranked = np.argsort(-findings.alone.evidence)
        if groups is None and (label := cautions.likely_groups(columns, response, ranked)) >= 0:
            cautions.warn_of_groups(table, int(columns.features[label]))
            is_clear[label] = False  # which is why it explains so much
        cautions.warn_of_leaks(columns, findings.alone.share, is_clear)
        results = feature_results(columns, response, findings, alpha)
        self._note_columns(stand_in(X))
        self.n_features_in_, self.is_id_ = table.n_features, is_id
        self.pvalues_, self.fwer_pvalues_, self.qvalues_, scores = (
            results.sort_index()[["p", "fwer_p", "q", "score"]].to_numpy().T.copy()
        )
        self._keep(Ranking(scores, np.array(results.index), table.is_nominal, columns.place < 0))
        self.results_ = results.assign(selected=self.get_support()[self.top_features_])
        self.pairs_ = pair_results(columns, findings.interactions)
        self.n_repeated_rows_ = n_repeats
        self.n_features_in_pairs_ = findings.interactions.n_searched
        self.__dict__.pop("classes_", None)
        if outcome.target.classes is not None:
            self.classes_ = outcome.target.classes
        return self

    def _checked_seed(self) -> int:
        options.choice("control", self.control, ("fwer", "fdr"))
        options.choice("task", self.task, ("auto", "classification", "regression"))
        options.choice("device", self.device, ("cpu", "dask"))
        if self.pairs is not None and not (
            isinstance(self.pairs, str) and self.pairs in ("auto", "all")
        ):
            raise options.refuse("pairs", self.pairs, "'auto', 'all' or None")
        return int(options.generator(self.random_state).integers(2**62))

    def _scorer(self) -> RReliefF:
        """One that poses the table as it is, and opens the threads or the cluster."""
        return RReliefF(
            categorical_features=self.categorical_features,
            scale="range",
            ramp=False,
            n_jobs=self.n_jobs,
            device=self.device,
            verbose=self.verbose,
        )

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return (self.qvalues_ if self.control == "fdr" else self.fwer_pvalues_) <= self.alpha
