"""A column of text by its distinct cells, of which there are often few."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import as_text, clean
from nearhit._utils.messages import Wording
from nearhit._utils.remarks import option_with, quoted

DECIMAL_OPTION = Wording("decimal='.' or ','", "--decimal point or comma")
DATE_ORDER_OPTION = Wording("date_order='dmy' or 'mdy'", "--date-order dmy or mdy")
# What to give, where there is no file and so no option of a reader.
_IN_MEMORY = {
    "categorical": "it the dtype 'category'",
    "numeric": "it to pandas.to_numeric or to_datetime with errors='coerce'",
    "date_order": "it to pandas.to_datetime with a format",
}


@dataclass
class TextColumn:
    """`codes` index the `originals` and their clean `cells`. A missing value has a count of 0."""

    name: str
    originals: list[object]
    cells: list[str]
    codes: np.ndarray
    counts: np.ndarray
    rows: pd.Index
    row_word: str
    is_from_file: bool = True
    unit: str = ""  # that was taken off the cells

    @classmethod
    def of(cls, column: pd.Series, missing: Collection[str], row_word: str) -> "TextColumn":
        codes, uniques = column.array.factorize()
        originals = np.asarray(uniques, object).tolist()
        cells = [clean(cell if isinstance(cell, str) else as_text(cell)) for cell in originals]
        counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
        counts[[cell in missing for cell in cells]] = 0
        return cls(str(column.name), originals, cells, codes, counts, column.index, row_word)

    def remedy(self, option: str) -> str | Wording:
        """What to give, for the effect that a reader's option has on this column."""
        if not self.is_from_file:
            return _IN_MEMORY[option]
        return DATE_ORDER_OPTION if option == "date_order" else option_with(option, self.name)

    def known(self, most: int | None = None) -> list[str]:
        return [cell for cell, n in zip(self.cells[:most], self.counts, strict=False) if n]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """A value for each row, from one for each distinct cell."""
        places = np.where(np.append(self.counts, 0)[self.codes] > 0, self.codes, -1)
        return pd.api.extensions.take(values, places, allow_fill=True)

    def example(self, among: np.ndarray) -> str:
        """The first of some cells, with its row."""
        first, more = among.argmax(), self.counts[among].sum() - 1
        row = f"{self.row_word} {self.rows[(self.codes == first).argmax()]}"
        cell = quoted(clean(as_text(self.originals[first])))
        return f"{cell} in {row}" + (f", and {more:,} more" if more else "")
