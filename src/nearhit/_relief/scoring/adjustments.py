"""What the default scale and ramp do to a table, decided from its profile."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nearhit._data.plain_columns import MANY_VALUES
from nearhit._data.profile import Profile
from nearhit._data.storage import Bounds
from nearhit._data.table import Table
from nearhit._utils.types import Ramp

_FEW_VALUES = MANY_VALUES // 2
_MOST_NUMBERINGS = 3  # more are likelier ranks than IDs


@dataclass(frozen=True)
class Adjustments:
    """The arrays are by feature.

    low, high   the stored bounds to which a feature is clipped, or NaN. An ID becomes constant.
    copy_of     the first feature with the same cells, which for most is the feature itself
    """

    low: np.ndarray
    high: np.ndarray
    is_id: np.ndarray
    copy_of: np.ndarray
    ramp: Ramp = False
    is_ramp_auto: bool = False
    clips_target: bool = False

    @classmethod
    def none(cls, n_features: int) -> "Adjustments":
        unbounded = np.full(n_features, np.nan)
        return cls(unbounded, unbounded, np.zeros(n_features, bool), np.arange(n_features))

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
        return cls(low, high, is_id, _find_copies(table, profile.hashes, may_be_copies))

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
        )

    def in_distance(self, weights: np.ndarray) -> np.ndarray:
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
