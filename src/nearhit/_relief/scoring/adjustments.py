"""What the default scale and ramp do to a table, decided from its profile."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nearhit._data.plain_columns import MANY_VALUES
from nearhit._data.profile import Profile
from nearhit._data.storage import Bounds
from nearhit._data.table import Table
from nearhit._relief.scoring.near_copies import AddUp, find_likeness, shared
from nearhit._utils.types import Ramp

_FEW_VALUES = MANY_VALUES // 2
_MOST_NUMBERINGS = 3  # more are likelier ranks than IDs


@dataclass(frozen=True)
class Adjustments:
    """The arrays are by feature.

    low, high    the stored bounds to which a feature is clipped, or NaN. An ID becomes constant.
    copy_of      the first feature with the same cells, which for most is the feature itself
    is_compared  whether a feature may be a copy of another
    likeness     features × features, above 0 for near copies; None if there are none
    """

    low: np.ndarray
    high: np.ndarray
    is_id: np.ndarray
    copy_of: np.ndarray
    is_compared: np.ndarray
    is_nominal: np.ndarray
    likeness: np.ndarray | None = None
    ramp: Ramp = False
    is_ramp_auto: bool = False
    clips_target: bool = False

    @classmethod
    def none(cls, n_features: int) -> "Adjustments":
        unbounded, nothing = np.full(n_features, np.nan), np.zeros(n_features, bool)
        return cls(unbounded, unbounded, nothing, np.arange(n_features), nothing, nothing)

    @classmethod
    def robust(cls, table: Table, profile: Profile, exempt: Collection[int]) -> "Adjustments":
        """`exempt` features have a diff or a ramp of their own, and stay as they are."""
        is_free = np.ones(table.n_features, bool)
        is_free[list(exempt)] = False
        n_numberings = np.count_nonzero(profile.is_numbering & is_free)
        are_ids = n_numberings <= min(_MOST_NUMBERINGS, table.n_features / 2)
        is_id = is_free & (profile.is_id | (profile.is_numbering & are_ids))
        least = table.by_feature(table.low, 0)
        low, high = (
            np.where(is_id, least, np.where(is_free, ends, np.nan))
            for ends in (profile.low, profile.high)
        )
        may_be_copies = is_free & ~is_id & (profile.n_values > 1)
        copy_of = _find_copies(table, profile.hashes, may_be_copies)
        return cls(low, high, is_id, copy_of, may_be_copies, table.is_nominal)

    @property
    def bounds(self) -> Bounds:
        features = np.flatnonzero(self.low == self.low)
        return Bounds(features, self.low[features], self.high[features])

    @property
    def is_clipped(self) -> np.ndarray:
        return (self.low == self.low) & ~self.is_id

    def select(self, features: np.ndarray) -> "Adjustments":
        return replace(
            self,
            low=self.low[features],
            high=self.high[features],
            is_id=self.is_id[features],
            copy_of=_first_equal(self.copy_of[features]),
            is_compared=self.is_compared[features],
            is_nominal=self.is_nominal[features],
            likeness=None if self.likeness is None else self.likeness[np.ix_(features, features)],
        )

    def with_near_copies(
        self, table: Table, n_rows: int, add_up: AddUp | None = None
    ) -> "Adjustments":
        """Those of the table on its final scale. `add_up` reaches rows that lie elsewhere."""
        return replace(self, likeness=find_likeness(table, n_rows, self.is_compared, add_up))

    def in_distance(self, weights: np.ndarray) -> np.ndarray:
        """The weights that decide who is near, for the scores."""
        once = self.counted_once(weights)
        return once if self.likeness is None else shared(once, self.likeness, self.is_nominal)

    def counted_once(self, weights: np.ndarray) -> np.ndarray:
        """The weights with IDs left out, and each set of copies counted once, at its heaviest."""
        heaviest = np.zeros(len(weights))
        np.maximum.at(heaviest, self.copy_of, weights)
        return heaviest * ~self.is_id


def needs_ramp(table: Table, n_values: np.ndarray) -> bool:
    """Whether some columns' steps are so much finer than others' that those would hardly count."""
    coarsest = n_values[n_values > 1].min(initial=MANY_VALUES)
    return bool(coarsest <= _FEW_VALUES and n_values[table.numeric].max(initial=0) >= 2 * coarsest)


def _first_equal(keys: np.ndarray) -> np.ndarray:
    _, firsts, sets = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[sets]


def _find_copies(table: Table, hashes: np.ndarray, may_be_copies: np.ndarray) -> np.ndarray:
    copy_of, features = np.arange(table.n_features), np.flatnonzero(may_be_copies)
    copy_of[features] = features[_first_equal(hashes[features])]
    if table.originals:  # equal codes may stand for other categories
        firsts: dict[tuple[int, str], int] = {}
        for feature in np.flatnonzero(np.bincount(copy_of)[copy_of] > 1).tolist():
            labels = repr(np.asarray(table.originals.get(feature)).tolist())
            copy_of[feature] = firsts.setdefault((copy_of[feature], labels), feature)
    return copy_of
