"""Times to an event: which rows had it, and whether the times can be used."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from nearhit._data.text.spellings import as_text
from nearhit._io.names import folded, split_names
from nearhit._io.settings import Values, as_texts
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import counted, quoted, refusal

_HAPPENED, _CENSORED = {"1", "true", "yes"}, {"0", "false", "no"}
_BEYOND_CHANCE = 1e-3
_EVENT, _VALUE = Option("event"), Option("event_value")


def as_events(cells: pd.Series, codes: pd.Series | None, wanted: Values | None) -> pd.Series:
    """Where the event happened. `codes` are those behind the labels of a statistics file."""
    if n_missing := int(cells.isna().sum()):
        fault = f" names {cells.name!r}, which is missing in {counted(n_missing, 'row')}. "
        raise refusal(_EVENT, fault, "Say for each whether the event happened, or remove them.")
    labels = _spelled(cells)
    spellings = [labels] if codes is None else [labels, _spelled(codes)]
    values = listing(sorted(quoted(as_text(each)) for each in cells.unique()))
    if wanted is not None:
        held = set().union(*spellings)
        given = [_spelling(text) for text in as_texts(wanted)]
        words = [w for text in given for w in ([text] if text in held else split_names([text]))]
        if lacking := [word for word in words or [""] if word not in held]:
            fault = (
                f" is {lacking[0]!r}, but {cells.name!r} holds only {values}. Give one of those."
            )
            raise refusal(_VALUE, fault)
        return next((each for each in spellings if set(words) <= set(each)), labels).isin(words)
    for each in spellings:
        if each.isin(_HAPPENED | _CENSORED).all():
            return each.isin(_HAPPENED)
    if set(labels) == {"1", "2"}:  # as R's survival package has them
        return labels == "2"
    fault = f" names {cells.name!r}, which holds {values}. Name the one that is the event with "
    raise refusal(_EVENT, fault, _VALUE, ". The others then count as censored.")


def check_times(times: pd.Series, status: pd.Series) -> None:
    """Rows without a time are dropped, which is sound only if their status is not the reason."""
    if times.dtype.kind not in "iufm":
        fault = f"{times.name!r} holds no numbers or durations, but with "
        raise refusal(fault, _EVENT, " the target is a time. Give the time from the start.")
    if n_negative := int((times < times * 0).sum()):
        raise refusal(
            f"{times.name!r} is negative in {counted(n_negative, 'row')}, but it is the time to "
            "an event. Give every time as at least 0, and mark those that are censored in ",
            _EVENT,
            ".",
        )
    counts = pd.crosstab(status.astype(object).to_numpy(), times.isna().to_numpy())
    if min(counts.shape) < 2:
        return
    untimed = counts[True] / counts.sum(axis=1)
    worst = untimed.idxmax()
    is_whole_status = untimed[worst] == 1 and counts.loc[worst, True] > 1
    if is_whole_status or chi2_contingency(np.asarray(counts)).pvalue < _BEYOND_CHANCE:
        raise refusal(
            f"{times.name!r} is missing in {untimed[worst]:.0%} of the rows where {status.name!r} "
            f"is {as_text(worst)}, so dropping those rows would bias the result. Give each row a "
            "time: that of its event, or if it is censored, the last at which it was seen."
        )


def _spelled(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map({cell: _spelling(as_text(cell)) for cell in cells.unique()})


def _spelling(text: str) -> str:
    return folded(text).removesuffix(".0")
