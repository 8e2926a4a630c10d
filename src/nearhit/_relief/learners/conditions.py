"""The conditions of trees and rules: whether they hold for a row, and how they read."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearhit._data.table import Table
from nearhit._relief.scoring.contrast import DECIMALS

_MOST_CATEGORIES_SHOWN = 12


@dataclass(frozen=True)
class Quantity:
    """One numeric feature as it is stored; or a sum or product of several, in the user's units."""

    features: tuple[int, ...]
    operator: str = "+"

    def values(self, table: Table, rows: np.ndarray | slice) -> np.ndarray:
        places = table.place[list(self.features)]
        if len(places) == 1:
            return table.numbers[rows, places[0]].astype(np.float64)
        terms = [
            table.origin[j] + table.unit[j] * table.numbers[rows, j].astype(np.float64)
            for j in places
        ]
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.sum(terms, axis=0) if self.operator == "+" else np.prod(terms, axis=0)
        return np.clip(values, -1e300, 1e300)

    def name(self, table: Table) -> str:
        return f" {self.operator} ".join(name_of(table, feature) for feature in self.features)

    def between(self, table: Table, below: float, above: float) -> tuple[float, str]:
        """A cut that parts two values, and its text. It is as round as its place allows."""
        feature, origin, unit = self.features[0], 0.0, 1.0
        if len(self.features) == 1:
            origin, unit = (float(a[table.place[feature]]) for a in (table.origin, table.unit))
        low, high = origin + unit * below, origin + unit * above
        shown = _round_time(low, high) if table.is_time(feature) else _round_between(low, high)
        cut = (shown - origin) / unit
        if not below <= cut < above:
            middle = below / 2 + above / 2
            cut = middle if middle < above else below
        if table.is_time(feature):
            moment = table.decode(feature, np.array([cut]))
            if moment.dtype.kind == "M":
                return cut, str(np.datetime_as_string(moment, unit="auto")[0])
            return cut, str(moment.astype("timedelta64[us]").tolist()[0])
        return cut, repr(shown).removesuffix(".0")


@dataclass(frozen=True)
class Cut:
    quantity: Quantity
    cut: float
    shown: str
    is_below: bool = True

    @property
    def features(self) -> tuple[int, ...]:
        return self.quantity.features

    def holds(self, table: Table, rows: np.ndarray | slice) -> np.ndarray:
        """1 or 0 for each row, or NaN where a missing value leaves it open."""
        values = self.quantity.values(table, rows)
        return np.where(values == values, (values <= self.cut) == self.is_below, np.nan)

    def negated(self) -> "Cut":
        return Cut(self.quantity, self.cut, self.shown, not self.is_below)

    def text(self, table: Table) -> str:
        return f"{self.quantity.name(table)} {'<=' if self.is_below else '>'} {self.shown}"


@dataclass(frozen=True)
class OneOf:
    """A category in neither set leaves the condition open, like a missing value."""

    feature: int
    inside: tuple[int, ...]
    outside: tuple[int, ...]

    @classmethod
    def parting(cls, feature: int, some: np.ndarray, others: np.ndarray) -> "OneOf":
        """The smaller of two sets of codes is inside."""
        sets = [tuple(np.unique(codes).tolist()) for codes in (some, others)]
        return cls(feature, *sorted(sets, key=lambda codes: (len(codes), codes)))

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature,)

    def holds(self, table: Table, rows: np.ndarray | slice) -> np.ndarray:
        place = table.place[self.feature]
        answers = np.full(max(table.n_codes[place], *self.inside, *self.outside) + 2, np.nan)
        answers[list(self.inside)], answers[list(self.outside)] = 1, 0
        return answers[table.codes[rows, place]]

    def negated(self) -> "OneOf":
        return OneOf(self.feature, self.outside, self.inside)

    def text(self, table: Table) -> str:
        is_listed = len(self.inside) <= len(self.outside) or (
            len(self.outside) > 1 and len(self.inside) <= _MOST_CATEGORIES_SHOWN
        )
        codes = np.array(self.inside if is_listed else self.outside)
        shown = [plain_text(value) for value in table.decode(self.feature, codes)]
        name = name_of(table, self.feature)
        if len(shown) == 1:
            return f"{name} {'=' if is_listed else '!='} {shown[0]}"
        return f"{name} {'in' if is_listed else 'not in'} {{{', '.join(shown)}}}"


@dataclass(frozen=True)
class Joined:
    """A conjunction or a disjunction."""

    parts: tuple[Cut | OneOf, ...]
    word: str = "and"

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(feature for part in self.parts for feature in part.features)

    def holds(self, table: Table, rows: np.ndarray | slice) -> np.ndarray:
        answers = np.array([part.holds(table, rows) for part in self.parts])
        deciding = float(self.word == "or")
        otherwise = np.where(np.isnan(answers).any(axis=0), np.nan, 1 - deciding)
        return np.where((answers == deciding).any(axis=0), deciding, otherwise)

    def negated(self) -> "Joined":
        parts = tuple(part.negated() for part in self.parts)
        return Joined(parts, "or" if self.word == "and" else "and")

    def text(self, table: Table) -> str:
        return f" {self.word} ".join(part.text(table) for part in self.parts)


Condition = Cut | OneOf | Joined


def name_of(table: Table, feature: int) -> str:
    return plain_text(table.name(feature))


def plain_text(value: Any) -> str:
    """A user's value on one line. Text that would not show as it is gets quotes and escapes."""
    text = str(value)
    return text if text.isprintable() and text == text.strip() != "" else repr(text)


def rows_text(count: float) -> str:
    shown = f"{count:.1g}" if count < 0.1 else f"{count:.1f}".removesuffix(".0")
    return f"{shown} row{'' if shown == '1' else 's'}"


def share_text(share: float) -> str:
    """A percentage that reads as all, or as none, only if it is."""
    share = round(share, DECIMALS)
    digits = 0
    while 0 < share < 1 and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{share:.{digits}%}"


def number_texts(numbers: list[float]) -> list[str]:
    """With six digits, or as many more as keep whole parts whole and different numbers apart."""
    sizes = np.abs(numbers)
    # Means that differ only by the rounding of their sums are the same number.
    distinct = len({f"{number:.15g}" for number in numbers})
    digits = 6
    while digits < 15 and len({f"{number:.{digits}g}" for number in numbers}) < distinct:
        digits += 1
    whole = np.where(sizes < 1e15, np.log10(sizes + 1).astype(int) + 1, 0)
    return [f"{n:.{max(digits, least)}g}" for n, least in zip(numbers, whole, strict=True)]


def _round_time(low: float, high: float) -> float:
    """Whole days, hours or minutes, if the middle half of an interval of seconds has any."""
    middle = (low + high) / 2
    for step in (86400, 3600, 60):
        if abs(round(middle / step) * step - middle) <= (high - low) / 4:
            return float(round(middle / step) * step)
    return _round_between(low, high)


def _round_between(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of an interval."""
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    if slack > 0:
        coarsest = -math.floor(math.log10(slack)) - 2
        for digits in range(max(coarsest, -307), coarsest + 4):
            if abs(round(middle, digits) - middle) <= slack:
                return round(middle, digits) + 0.0
    return middle
