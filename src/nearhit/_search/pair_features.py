"""The pairs that interact, as columns for a model that can't find them."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import ClassVar, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearhit._data.containers import (
    Pieces,
    as_array,
    as_frame,
    check_dimensions,
    read_features,
)
from nearhit._data.encoding import encode
from nearhit._data.genotypes import Genotypes
from nearhit._data.levels import FEW_VALUES, MOST_BINS
from nearhit._data.new_rows import encode_like, without_rows
from nearhit._data.ranks import quantile_bins
from nearhit._data.sparse import SparseColumns
from nearhit._data.table import Table
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.selector import Estimator
from nearhit._search.directions import shown
from nearhit._search.selector import SelectRelevant
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Features, Labels

_N_BINS = 20
_QUANTILES = np.linspace(0, 1, _N_BINS + 1)
_QUARTILES = slice(5, -1, 5)


class _Coding(NamedTuple):
    """One feature's commonest values, or else its quantiles, with a name for each indicator."""

    values: np.ndarray
    is_continuous: bool
    names: list[str]

    @classmethod
    def of(cls, table: Table, feature: int, name: str) -> "_Coding":
        cells, known = table.column(feature)
        values, counts = np.unique(cells[known], return_counts=True)
        if not table.is_nominal[feature] and len(values) > FEW_VALUES:
            starts = np.searchsorted(quantile_bins(counts, _N_BINS), np.arange(_N_BINS + 1))
            quantiles = values[np.maximum(starts - 1, 0)].astype(np.float64)
            return cls(quantiles, True, [f"{name} in quarter {q}" for q in range(1, 5)])
        values = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_BINS]])
        labels = table.decode(feature, values).tolist()
        return cls(values, False, [f"{name} is {shown(label)}" for label in labels])

    def indicators(self, cells: np.ndarray) -> np.ndarray:
        if not self.is_continuous:
            return cells[:, None] == self.values
        quarters = np.where(cells == cells, np.searchsorted(self.values[_QUARTILES], cells), -1)
        return quarters[:, None] == np.arange(4)

    def centred_ranks(self, cells: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.interp(cells, self.values, 2 * _QUANTILES - 1))


@documented
@dataclass(eq=False, repr=False)
class PairFeatures(TransformerMixin, Estimator):
    """Add columns for each pair of features that interacts, so that any model can use it.

    A pair gets a 0/1 column for each combination of its two features' values. Numbers are cut into
    quarters, and two numbers also get the product of their centred ranks. A missing value, and a
    category that is not among a feature's seven commonest, give zeros.

    Parameters
    ----------
    estimator : SelectRelevant or None, default=None
        Finds the pairs, at its `alpha`. None is `SelectRelevant()`.

    Attributes
    ----------
    estimator_ : SelectRelevant
        A fitted copy.
    pairs_ : pandas.DataFrame
        Its significant pairs.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    See Also
    --------
    SelectRelevant : The test of the pairs, and of the features.

    Examples
    --------
    {xor}
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(nearhit.PairFeatures(), LogisticRegression())
    >>> model.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.85
    True
    """

    estimator: SelectRelevant | None = None
    pairs_: pd.DataFrame = field(init=False)

    __metadata_request__fit: ClassVar[dict[str, bool]] = {
        "covariates": True,
        "groups": True,
        "time": True,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
        time: Labels | None = None,
    ) -> Self:
        """Find the pairs. The arguments are those of `SelectRelevant.fit`."""
        if not isinstance(self.estimator, SelectRelevant | None):
            raise options.refuse("estimator", self.estimator, "a SelectRelevant, or None")
        refuse_dask(X, "PairFeatures")
        found = clone(self.estimator or SelectRelevant()).fit(X, y, covariates, groups, time)
        names = pd.Index(found.results_["name"].sort_index())
        positions = names.get_indexer(found.pairs_[["first", "second"]].to_numpy().ravel())
        features, places = np.unique(positions, return_inverse=True)
        self._table, self._codings = None, []
        if len(features):
            table = encode(_read_columns(X, features), found.is_categorical_[features])
            self._codings = [_Coding.of(table, f, name) for f, name in enumerate(names[features])]
            self._table = without_rows(table)
        self._features, self._places = features, places.reshape(-1, 2).tolist()
        self._note_columns(X)
        self.estimator_, self.pairs_, self.n_features_in_ = found, found.pairs_, len(names)
        return self

    def transform(self, X: Features) -> Features:
        """X with the new columns after its own. Data frames and sparse matrices stay such."""
        check_is_fitted(self)
        refuse_dask(X, "PairFeatures")
        frame = as_frame(X)
        is_compact = sparse.issparse(X) or isinstance(X, Genotypes | SparseColumns)
        if frame is None and not is_compact:
            X = as_array(X, "X")
        shape = attrgetter("shape")(X if frame is None else frame)
        check_dimensions(len(shape))
        self._check_columns(X)
        added = self._added(X, shape[0])
        names = self.get_feature_names_out()
        if isinstance(X, pd.DataFrame):
            return pd.concat([X, pd.DataFrame(added, X.index)], axis=1).set_axis(names, axis=1)
        if frame is not None:
            new = zip(names[self.n_features_in_ :], added.T, strict=True)
            backend = frame.implementation
            series = [nw.new_series(name, cells, backend=backend) for name, cells in new]
            return frame.with_columns(*series).to_native()
        cells = X.matrix if isinstance(X, SparseColumns) else X
        if sparse.issparse(cells):
            return sparse.hstack([cells, sparse.csr_array(added)], format="csr")
        cells = np.asarray(cells)
        return np.hstack([cells if cells.dtype.kind in "biuf" else cells.astype(object), added])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The features' names, and then those of the new columns."""
        check_is_fitted(self)
        self.estimator_.get_feature_names_out(input_features)  # checks them
        own = self.estimator_.results_["name"].sort_index()
        names = list(own if input_features is None else np.asarray(input_features))
        for places in self._places:
            first, second = (self._codings[place] for place in places)
            names += [f"{ours} & {theirs}" for ours in first.names for theirs in second.names]
            if first.is_continuous and second.is_continuous:
                names.append(" * ".join(own.iloc[self._features[places]]))
        return np.array(names, object)

    def _added(self, X: Features, n_rows: int) -> np.ndarray:
        columns = [np.zeros((n_rows, 0), np.float32)]
        if self._table is None:
            return columns[0]
        table = encode_like(self._table, _read_columns(X, self._features), clip=False)
        cells = table.storage.cells(np.arange(table.n_features))
        for places in self._places:
            (first, ours), (second, theirs) = ((self._codings[p], cells[:, p]) for p in places)
            both = first.indicators(ours)[:, :, None] & second.indicators(theirs)[:, None]
            columns.append(both.reshape(n_rows, len(first.names) * len(second.names)))
            if first.is_continuous and second.is_continuous:
                columns.append((first.centred_ranks(ours) * second.centred_ranks(theirs))[:, None])
        return np.hstack(columns, dtype=np.float32)


def _read_columns(X: Features, features: np.ndarray) -> Pieces:
    if isinstance(X, SparseColumns):
        X = X.matrix
    if sparse.issparse(X):
        return read_features(sparse.csc_array(X)[:, features].toarray())
    if isinstance(X, pd.DataFrame):
        return read_features(X.iloc[:, features])
    if (frame := as_frame(X)) is not None:
        return read_features(frame[:, features].to_native())
    return read_features((X if isinstance(X, Genotypes) else as_array(X, "X"))[:, features])
