"""Which column is the target, which are features, and which of those are categories."""

from typing import NamedTuple

import pandas as pd

from nearhit._data.target import infer_task
from nearhit._io.genomes.genetics import has_people
from nearhit._io.loading.request import Request
from nearhit._io.names import find_name, find_names
from nearhit._io.reading import Reading, whole_if_possible
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, counted, refusal

_MOST_WITHOUT_TARGET = {"text": 0.5, "numbers": 0.8}  # in a last column that nobody has named
TARGET = Option("target")


class Roles(NamedTuple):
    """`nominal` are categories whatever they hold."""

    target: str
    features: list[str]
    nominal: set[str]
    counts: str | None = None


def assign_roles(reading: Reading, request: Request) -> Roles:
    names, settings = reading.names, request.settings
    hint = "" if reading.has_header else "The file has no header, so give a column's number."
    keyword = next(iter(settings.categorical)) if len(settings.categorical) == 1 else None
    if settings.additive and keyword != "none" and not (reading.genotypes or has_people(reading)):
        fault = " is for PLINK's and GAMETES' genotypes, but the file has none."
        raise refusal(Option("additive"), fault)
    ids = [] if reading.ids is None else list(reading.ids.columns)
    ignored = set(find_names(settings.ignored, names + ids, "ignore", hint))
    counts = None
    if request.counts not in (None, False) and (request.counts != "none" or "none" in names):
        ignored.add(counts := find_name(str(request.counts), names, "counts", hint))
    if reading.target is not None:
        target = reading.target
    elif request.target is not None:
        target = find_name(str(request.target), names, "target", hint)
    else:
        target = next((name for name in reversed(names) if name not in ignored), names[-1])
    if target in ignored:
        raise names_the_target("counts" if target == counts else "ignore", target)
    features = [name for name in names if name != target and name not in ignored]
    if not features:
        raise ValueError("No column is left beside the target. Give at least one feature.")
    if keyword in ("all", "none") and keyword not in names:
        nominal = set(features if keyword == "all" else ())
        nominal.difference_update(find_names(settings.numeric, names + ids, "numeric"))
    else:
        nominal = {*find_names(settings.categorical, names, "categorical", hint)}
        nominal.update(() if settings.additive else reading.genotypes)
    return Roles(target, features, nominal, counts)


def names_the_target(option: str, target: str) -> ValueError:
    return refusal(Option(option), f" names the target, {target!r}. Choose another ", TARGET, ".")


def as_target(
    column: pd.Series,
    reading: Reading,
    roles: Roles,
    request: Request,
    task: str | None,
    remarks: Remarks,
) -> tuple[pd.Series, str]:
    """The target's known values, and the task. `task` is the one that a method insists on."""
    task = task or (None if request.task == "auto" else request.task)
    _check_target(column, request.target is not None or bool(reading.target), remarks)
    y = whole_if_possible(column.dropna())
    if (roles.target in roles.nominal and task is None) or request.task == "classification":
        y = y.astype("category")
        task = task or "classification"
    return y, task or (reading.task if reading.target else None) or infer_task(y)


def _check_target(y: pd.Series, is_named: bool, remarks: Remarks) -> None:
    known = (
        f"{counted(y.count(), 'row')} of {len(y):,} {'has' if y.count() == 1 else 'have'} a value"
    )
    most = _MOST_WITHOUT_TARGET["text" if y.dtype.kind == "O" else "numbers"]
    if y.count() < 2:
        fault = f"{known} in {y.name!r}, but Relief compares rows. Give more rows, or another "
        remarks.refuse(fault, TARGET, ".")
    elif not is_named and y.isna().mean() > most:
        fault = f"The last column, {y.name!r}, would be the target, but only {known} in it. "
        remarks.refuse(fault, "Name the target with ", TARGET, ", even if it is this one.")
    elif y.nunique() == 1:
        fault = f"The target, {y.name!r}, has only one value, so there is nothing to explain. "
        remarks.refuse(fault, "Choose another ", TARGET, ".")
