"""What a call says about its data: how to read it, and what each column is for."""

import os
import sys
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from time import monotonic
from typing import Any, Self

from nearhit._io.settings import Filters, Settings, as_texts, checked, parse_na, parse_size
from nearhit._utils.messages import Option, did_you_mean
from nearhit._utils.options import choice
from nearhit._utils.remarks import refusal

DESIGN_OPTIONS = ("covariates", "covar_name", "groups", "time", "event", "event_value", "counts")
_COMPUTED = {"max_bytes", "ignored", "categorical", "all_categorical", "filters", "on_variant"}
READING_OPTIONS = (
    *("task", "categorical_features", "ignore", "max_size", "keep_people", *Filters._fields),
    *(field.name for field in fields(Settings) if field.name not in {*_COMPUTED, "target"}),
)
_LONGEST_SILENCE = 15  # seconds


@dataclass(frozen=True)
class Request:
    """`target` and the `DESIGN_OPTIONS` are columns' names, or their values."""

    settings: Settings
    task: str
    target: Any = None
    covariates: Any = None
    covar_name: Any = None
    groups: Any = None
    time: Any = None
    event: Any = None
    event_value: Any = None
    counts: Any = None

    @classmethod
    def of(cls, target: Any, options: dict[str, Any], verbose: object = False) -> Self:
        known = [*READING_OPTIONS, *DESIGN_OPTIONS]
        if unknown := next((name for name in options if name not in known), None):
            hint = did_you_mean(unknown, known, "The manual lists them.")
            raise TypeError(f"{unknown!r} is no option. {hint}")
        given = {name: value for name, value in options.items() if value is not None}
        design = {name: given.pop(name) for name in DESIGN_OPTIONS if name in given}
        task = choice("task", given.pop("task", "auto"), ("auto", "classification", "regression"))
        if "event_value" in design and "event" not in design:
            raise refusal(
                Option("event_value"), " needs a column. Name it in ", Option("event"), "."
            )
        return cls(_settings(target, given, verbose), task, target, **design)


def is_name(value: object) -> bool:
    return isinstance(value, str | int | os.PathLike)


def covariate_files(covariates: Collection[Any]) -> list[Path]:
    paths = (Path(str(each)).expanduser() for each in covariates)
    # Path.is_file would fail on a list of columns that is too long for a file's name.
    return [*filter(os.path.isfile, paths)]


def _settings(target: Any, given: dict[str, Any], verbose: object) -> Settings:
    categorical = given.pop("categorical_features", "auto")
    categorical = [] if is_name(categorical) and categorical == "auto" else as_texts(categorical)
    if given.get("additive") and categorical == ["all"]:
        both = Option("additive"), " and ", Option("categorical", "all")
        raise refusal(*both, " contradict each other. Give one.")
    if "keep_people" in given:
        given["keep"] = given.pop("keep_people")
    settings = Settings(
        target=str(target) if is_name(target) else None,
        filters=Filters(*(given.pop(name, None) for name in Filters._fields)),
        on_variant=_VariantsRead().advance if verbose else None,
        max_bytes=parse_size(given.pop("max_size", "2GB")),
        na=parse_na(given.pop("na", None)),
        numeric=as_texts(given.pop("numeric", None)),
        ignored=as_texts(given.pop("ignore", None)),
        categorical=categorical,
        additive=given.pop("additive", False) or categorical == ["none"],
        all_categorical=categorical == ["all"],
        **given,
    )
    return checked(settings)


class _VariantsRead:
    """Progress as a count, since a VCF does not say how many are to come."""

    def __init__(self) -> None:
        self._count, self._last_line = 0, monotonic()

    def advance(self) -> None:
        self._count += 1
        if (now := monotonic()) - self._last_line >= _LONGEST_SILENCE:
            self._last_line = now
            print(f"nearhit: variants read: {self._count:,}", file=sys.stderr, flush=True)
