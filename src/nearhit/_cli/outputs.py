"""Where a command's result goes: the terminal, a pipe, a file or a picture."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from cyclopts import Parameter

from nearhit._cli.messages import tell, with_flags
from nearhit._io.writers.files import (
    as_csv,
    as_text_cell,
    check_outputs,
    format_of,
    whole_file,
    write_result,
)
from nearhit._utils.extras import require
from nearhit._utils.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Output = Annotated[Path | None, Parameter(alias="-o", metavar="FILE")]
Image = Annotated[Path | None, Parameter(metavar="FILE")]
Top = Annotated[int | None, Parameter(metavar="N")]
_IMAGES = ("png", "svg", "pdf", "jpg", "jpeg")
_LONGEST_TRAIT = 60


def checked_output(sources: list[Path], output: Path | None, **images: Path | None) -> Path | None:
    """Refuse before any work. None is standard output, and the keywords are the flags' names."""
    output = None if str(output) == "-" else output
    check_outputs(sources, output=output, **images)
    for flag, path in images.items():
        if path is not None:
            if path.suffix[1:].lower() not in _IMAGES:
                remedy = "End it in .png, .svg, .pdf or .jpg."
                raise ValueError(f"--{flag} {path} names no image. {remedy}")
            start_plotting()
    return output


def by_trait(
    found: Any, sources: list[Path], **paths: Path | None
) -> Iterator[tuple[Any, dict[str, Path | None]]]:
    """Each result with its files. Of several traits, each has its name in them: found.LDL.csv."""
    if not isinstance(found, dict):
        yield found, paths
        return
    plain = [re.sub(r"[^\w.+-]", "_", name)[:_LONGEST_TRAIT] for name in found]
    if len({name.casefold() for name in plain}) < len(plain):
        plain = [f"{number}.{name}" for number, name in enumerate(plain, start=1)]
    for name, result in zip(plain, found.values(), strict=True):
        own = {key: path and path.with_stem(f"{path.stem}.{name}") for key, path in paths.items()}
        check_outputs(sources, **own)
        yield result, own


@dataclass(frozen=True)
class Destination:
    path: Path | None
    format: str
    top: int | None

    @classmethod
    def of(cls, path: Path | None, format: str | None, top: int | None = None) -> Self:
        if top is not None and top < 1:
            raise ValueError(f"--top is {top}. Give a whole number of at least 1.")
        return cls(path, format or format_of(path), top)

    @property
    def is_terminal(self) -> bool:
        return self.path is None and self.format == "table" and sys.stdout.isatty()

    def write(self, result: Any) -> None:
        if self.is_terminal and hasattr(result, "_show"):
            n_shown, n_rows = result._show(self.top)
            if self.top is None and n_shown < n_rows:
                tell(f"the best {n_shown} of {n_rows:,}; --top or --output gives more")
            return
        method = {"table": "to_text", "csv": "to_csv", "json": "to_json"}[self.format]
        write_result(getattr(with_flags(result), method)(top=self.top), self.path)

    def write_traits(self, results: dict[str, Any]) -> None:
        """To standard output: tables in turn, JSON as a list, or one CSV with a `target` column."""
        if self.format == "json":
            texts = (with_flags(each).to_json(top=self.top) for each in results.values())
            write_result("[\n" + ",\n".join(map(str.rstrip, texts)) + "\n]\n", None)
        elif self.format == "csv":
            records = (
                record | {"target": as_text_cell(name)}
                for name, result in results.items()
                for record in result._csv_records(self.top)
            )
            write_result(as_csv(records), None)
        else:
            for place, (name, result) in enumerate(results.items()):
                write_result("\n" * bool(place) + f"{printable(name)}\n", None)
                self.write(result)


def start_plotting() -> None:
    require("matplotlib", extra="plot", purpose="Plotting").use("agg")


def save_plot(draw: "Callable[[], Axes]", path: Path | None) -> None:
    from nearhit._results.page import plot_bytes

    if path is not None:
        image = plot_bytes(draw, path.suffix[1:].lower())
        with whole_file(path) as file:
            file.write(image)
