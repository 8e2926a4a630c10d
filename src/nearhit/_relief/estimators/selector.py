"""Choosing columns by their scores, for any container."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted, validate_data

from nearhit._data.compact import CompactColumns
from nearhit._data.containers import as_array, as_frame, for_scikit_learn, is_pandas, pandas_names
from nearhit._data.genotypes import Genotypes
from nearhit._data.sparse import is_sparse
from nearhit._migration import migrate, stamp
from nearhit._relief.scoring.problem import Problem
from nearhit._utils import options
from nearhit._utils.lazy import is_dask, stand_in
from nearhit._utils.messages import Option, listing, warn
from nearhit._utils.types import Features

if TYPE_CHECKING:
    import pandas as pd

_KEPT_BY_DEFAULT = 10
_ROWS_DISPLAYED = 10


class Ranking(NamedTuple):
    """An excluded feature, which is an ID or has no values, is never selected."""

    scores: np.ndarray
    order: np.ndarray
    is_nominal: np.ndarray
    is_excluded: np.ndarray

    @classmethod
    def of(cls, problem: Problem, scores: np.ndarray) -> "Ranking":
        table = problem.metric.table
        is_excluded = problem.adjustments.is_id | (table.missing == problem.n_rows)
        # The 0 of a constant column would otherwise beat the negative scores.
        order = np.lexsort((-scores, ~table.varies, is_excluded))
        return cls(scores, order, table.is_nominal, is_excluded)


def _other_labels(X: Any) -> list[object] | None:
    """Those of a pandas table whose columns are not named by text."""
    return list(X.columns) if is_pandas(X) and pandas_names(X) is None else None


class Estimator(BaseEstimator):
    """What selectors and learners share: they need a target, and take text and missing values."""

    _column_labels: list[object] | None = None

    def set_params(self, **params: object) -> Self:
        """Set options, also those of an estimator within, such as `estimator__n_neighbors`."""
        nested = [name for name in params if name.startswith("estimator__")]
        if nested and params.get("estimator", getattr(self, "estimator", "")) is None:
            raise ValueError(
                f"{nested[0]} needs a scorer, but estimator is None, which leaves the choice "
                "to the target. Give estimator=ReliefF(), or RReliefF() for numbers."
            )
        return super().set_params(**params)

    def _note_columns(self, X: Features) -> None:
        """scikit-learn keeps the columns' names only if they are text."""
        validate_data(self, for_scikit_learn(X), skip_check_array=True)
        self._column_labels = _other_labels(X)

    def _check_columns(self, X: Features) -> None:
        validate_data(self, for_scikit_learn(X), reset=False, skip_check_array=True)
        fitted, given = self._column_labels, _other_labels(X)
        if fitted and given and fitted != given and not set(fitted).isdisjoint(given):
            raise ValueError(
                f"X has the columns {listing(list(map(repr, given)))}, but in fit it had "
                f"{listing(list(map(repr, fitted)))}. Give the same columns in the same order."
            )

    def __getstate__(self) -> dict[str, Any]:
        return stamp(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate(state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


class Selector(SelectorMixin, Estimator):
    """`fit` stores `feature_importances_`; the rest of a scikit-learn selector follows."""

    n_features_to_select: float | None
    threshold: float | None
    _container: str | None = None
    _described: Mapping[str, np.ndarray] = MappingProxyType({})  # further columns of `results_`

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "feature_importances_")

    def _record(self, X: Features, problem: Problem, scores: np.ndarray) -> None:
        """Only a fit that succeeds changes the estimator."""
        self._note_columns(X)
        self.n_features_in_ = problem.n_features
        self._keep(Ranking.of(problem, scores))
        keys = ("chromosome", "position") if isinstance(X, Genotypes) else ()
        places = {key: cast(Genotypes, X).variants[key].to_numpy() for key in keys}
        self._described = {"missing": problem.table.missing, **places}

    def _keep(self, ranking: Ranking) -> None:
        self.__dict__.pop("results_", None)
        self.feature_importances_, self.top_features_ = ranking.scores, ranking.order
        self.is_categorical_, self._is_excluded = ranking.is_nominal, ranking.is_excluded

    @cached_property
    def results_(self) -> "pd.DataFrame":
        """A row for each feature, best first, indexed by its position."""
        import pandas as pd

        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        names = (
            [f"x{feature}" for feature in range(self.n_features_in_)] if names is None else names
        )
        return pd.DataFrame({"name": names, **self._result_columns()}).sort_values("rank")

    def _result_columns(self) -> dict[str, np.ndarray]:
        further = dict(self._described)
        return {
            "kind": np.where(self.is_categorical_, "nominal", "numeric"),
            **({"missing": further.pop("missing")} if further else {}),
            "score": self.feature_importances_,
            "rank": self.top_features_.argsort() + 1,
            **further,
        }

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """IPython's hook: a notebook shows the leading results below the options."""
        if not self.__sklearn_is_fitted__():
            below = {"text/plain": "", "text/html": ""}
        else:
            rows, n_more = self.results_.head(_ROWS_DISPLAYED), len(self.results_) - _ROWS_DISPLAYED
            more = f"and {n_more:,} more rows in results_" * (n_more > 0)
            style = {"index": False, "float_format": "{:.3g}".format}
            below = {
                "text/plain": f"\n{rows.to_string(**style)}\n{more}".rstrip(),
                "text/html": f"{rows.to_html(**style)}<p>{more}</p>",
            }
        bundle = {"text/plain": repr(self) + below["text/plain"]}
        if get_config()["display"] == "diagram":
            bundle["text/html"] = estimator_html_repr(self) + below["text/html"]
        return bundle

    def _count_to_keep(self, n_features: int) -> int:
        wanted = self.n_features_to_select
        if self.threshold is not None and not options.is_number(self.threshold):
            raise options.refuse("threshold", self.threshold, "the lowest score to keep, or None")
        if wanted is None:
            return _KEPT_BY_DEFAULT if self.threshold is None else n_features
        return options.portion("n_features_to_select", wanted, n_features)

    def _check_selection(self, n_features: int) -> None:
        if self._count_to_keep(n_features) > n_features and self.n_features_to_select is not None:
            warn(
                Option("n_features_to_select"),
                f" is {self.n_features_to_select}, but there are only {n_features} features, so "
                "all may be kept. Ask for fewer.",
            )

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.top_features_[: self._count_to_keep(self.n_features_in_)]] = True
        if self.threshold is not None:
            mask &= self.feature_importances_ >= self.threshold
        return mask & ~self._is_excluded

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that `transform` returns: "default", "pandas" or "polars"."""
        super().set_output(transform=transform)
        self._container = transform or self._container
        return self

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        return clone.set_output(transform=self._container) if self._container else clone

    def transform(self, X: Any) -> Any:
        """Keep the selected columns. Data frames, sparse matrices and genotypes stay such."""
        columns = self.get_support(indices=True)
        if is_dask(X):
            if (self._container or get_config()["transform_output"]) != "default":
                raise ValueError("set_output would gather a Dask collection. Set it to 'default'.")
            self.transform(stand_in(X))  # checks the columns
            return X.iloc[:, columns.tolist()] if hasattr(X, "columns") else X[:, columns]
        stays = is_pandas(X) or sparse.issparse(X) or isinstance(X, CompactColumns)
        frame = None if stays else as_frame(X)
        if frame is None and not stays:
            X = as_array(X, "X")
        is_records = isinstance(X, np.ndarray) and X.dtype.names is not None
        if len(X.shape) + is_records != 2:
            raise ValueError(
                f"X must be a table of rows and columns, but has shape {X.shape}. Reshape your "
                "data: for a single row, use X.reshape(1, -1)."
            )
        width = len(X.dtype.names) if is_records else X.shape[1]
        if not is_records:
            self._check_columns(X)
        if width != self.n_features_in_:
            raise ValueError(f"X has {width} features, but {self.n_features_in_} were fitted.")
        if len(columns) == 0:
            warn(
                "No feature was selected, so no column is left. Loosen the selection to keep some."
            )
        if is_records:
            return X[[X.dtype.names[column] for column in columns]]
        if isinstance(X, np.ndarray):
            return X[:, columns]
        if sparse.issparse(X):
            return X[:, columns] if X.format in ("csr", "csc") else X.tocsr()[:, columns]
        if isinstance(X, CompactColumns):
            return self._convert(X[:, columns])
        return self._convert(X.iloc[:, columns] if frame is None else frame[:, columns].to_native())

    def inverse_transform(self, X: Features) -> np.ndarray | sparse.sparray:
        """Put the selected columns back in their places, with zeros in the others."""
        if sparse.issparse(X):
            return super().inverse_transform(X)
        columns, cells = self.get_support(indices=True), as_array(X, "X")
        if cells.ndim != 2 or cells.shape[1] != len(columns):
            raise ValueError(
                f"X has shape {cells.shape}. Give the {len(columns)} selected columns."
            )
        whole = np.zeros((len(cells), self.n_features_in_), cells.dtype)
        whole[:, columns] = cells
        return whole

    def _convert(self, selected: Any) -> Any:
        """scikit-learn would take a frame to another library through an array of objects."""
        container = self._container or get_config()["transform_output"]
        if isinstance(selected, Genotypes) and container != "default":
            selected = selected.to_pandas()
            if container == "polars":  # whose categories must be text
                selected = selected.astype(np.float32)
        if container == "pandas" and not is_pandas(selected):
            return as_frame(selected).to_pandas()
        if container == "polars":
            if is_sparse(selected):
                raise ValueError("polars has no sparse columns. Give set_output another container.")
            return as_frame(selected).to_polars()
        return selected
