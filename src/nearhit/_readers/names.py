"""Column names: those that a file gives, and those that an option asks for."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from nearhit._readers.remarks import Remarks, refusal
from nearhit._utils.messages import Option, did_you_mean, listing

ROW_LABELS = ""  # stands for an unnamed first column that labels the rows


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def folded(name: str) -> str:
    return clean(name).casefold()


def split_names(values: Iterable[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def find_names(values: Iterable[str], names: list[str], option: str, hint: str = "") -> list[str]:
    """A name that holds a comma is given whole, with a flag of its own."""
    wanted = [name for v in values for name in ([v] if v in names else split_names([v]))]
    return [find_name(name, names, option, hint) for name in wanted]


def find_name(wanted: str, names: Collection[str], option: str, hint: str = "") -> str:
    if wanted in names:
        return wanted
    if (wanted := clean(wanted)) in names:
        return wanted
    if len(twins := [name for name in names if folded(name) == folded(wanted)]) == 1:
        return twins[0]
    hint = did_you_mean(wanted, names, hint or f"It has {listing([*map(repr, names)], 8)}.")
    raise refusal(Option(option), f" names {wanted!r}, which is no column of the file. {hint}")


def unique_names(names: list[str], remarks: Remarks) -> list[str]:
    if pd.Index(names, object).is_unique:
        return names
    taken, seen, unique, renamed = set(names), Counter[str](), [], []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += new in taken
        if new != name:
            renamed.append(f"{name!r} as {new!r}")
        seen[name] += 1
        taken.add(new)
        unique.append(new)
    if renamed:
        remarks.warn(f"Repeated column names were kept apart: {listing(renamed)}.")
    return unique
