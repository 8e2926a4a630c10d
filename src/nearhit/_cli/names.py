"""From the names that a flag gives to the file's columns."""

from collections.abc import Sequence

from nearhit._utils.messages import did_you_mean, listing


def split_names(values: Sequence[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def find_names(values: Sequence[str], names: list[str], flag: str, hint: str) -> list[str]:
    """A name that holds a comma is given whole, with a flag of its own."""
    wanted = [name for v in values for name in ([v] if v in names else split_names([v]))]
    return [find_name(name, names, flag, hint) for name in wanted]


def find_name(wanted: str, names: list[str], flag: str, hint: str) -> str:
    from nearhit._readers.cells import clean

    if (wanted := clean(wanted)) in names:
        return wanted
    if len(twins := [name for name in names if name.casefold() == wanted.casefold()]) == 1:
        return twins[0]
    hint = hint.strip() or f"It has {listing([repr(name) for name in names], 8)}."
    hint = did_you_mean(wanted, names, hint)
    raise ValueError(f"{flag} names {wanted!r}, which is no column of the file. {hint}")
