"""Labels that differ only in their capitals or a closing full stop."""

import unicodedata

import numpy as np

from nearhit._data.text.column import TextColumn
from nearhit._utils.remarks import Remarks, option_with, quoted

_MOST_LABELS = 1000
_INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"})


def merge_spellings(column: TextColumn, remarks: Remarks) -> None:
    """Give a word its commonest spelling. Others stay apart, as the genotypes Aa and AA must."""
    cells, counts = column.cells, column.counts
    if len(cells) > _MOST_LABELS:
        return
    groups: dict[str, list[int]] = {}
    for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        key = unicodedata.normalize("NFKC", cells[place]).casefold().rstrip(".")
        groups.setdefault(key, []).append(place)
    merged, apart = [], []
    for key, places in groups.items():
        common = cells[places[0]]
        if not (twins := [place for place in places if cells[place] != common]):
            continue
        pair = f"{quoted(common)}, {quoted(cells[twins[0]])}"
        spellings = {cells[place].rstrip(".") for place in places}
        is_word = len(set(filter(str.isalpha, key))) > 2 or key in ("no", "off", "ill", "all")
        is_plain = all(s in (s.lower(), s.upper(), s.title(), s.capitalize()) for s in spellings)
        if key and (len(spellings) == 1 or (is_word and is_plain) or set(groups) in _INITIALS):
            merged.append(pair)
            for place in twins:
                cells[place] = common
        elif (2 if is_word else 4) * counts[twins[-1]] <= counts[places[0]]:
            apart.append(pair)
    if merged:
        remarks.warn_of_column(
            "Spellings of one word count as one category in ",
            column.name,
            merged[0],
            ". To keep them apart, give ",
            option_with("categorical", column.name),
            ".",
        )
    if apart:
        start = "Labels that differ only in capitals count as two categories in "
        remarks.warn_of_column(start, column.name, apart[0], ". If they are one, correct it.")
