"""What `select` chose."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearhit._io.loading.dataset import Dataset, pass_on
from nearhit._io.reading import Reading
from nearhit._io.writers.files import write_result
from nearhit._io.writers.tables import check_format, write_columns
from nearhit._results.result import OutputPath
from nearhit._utils.messages import Option, listing
from nearhit._utils.notes import Notes
from nearhit._utils.remarks import counted, refusal
from nearhit._utils.text import printable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection:
    """What `select` chose.

    Attributes
    ----------
    names : list of str
        The chosen features, in the table's order.
    selector : estimator
        The fitted selector. `nearhit.plot.selection` draws the steps of a `SelectMinimal`.
    notes : list of str
        What was assumed and dropped, with any warnings, and the steps of a `SelectMinimal`.

    Examples
    --------
    >>> import nearhit
    >>> nearhit.select("examples/subscribers.csv", keep=1).names
    ['months']
    """

    names: list[str]
    selector: Any
    notes: list[str]
    _data: Dataset
    _reading: Reading
    _max_bytes: int

    def write(self, path: OutputPath = None) -> None:
        """Write the chosen columns and the target, with their values unchanged.

        The suffix sets the format, as for the command's `--output`. The default is standard output.
        """
        check_output(output := None if path is None else Path(path).expanduser())
        data, notes = self._data, Notes()
        if not self.names:
            fault = "No feature passed, so nothing was written. Use "
            raise refusal(fault, Option("keep"), " N for the best N.")
        if _is_list(output):
            if not data.is_genome:
                raise ValueError("A .snplist names a genome's variants. For a table, write a .csv.")
            write_result("".join(f"{name}\n" for name in self.names), output)
            notes.add(f"wrote the names of {counted(len(self.names), 'variant')}")
            return
        names = [*self.names, *data.beside, data.target]
        reading = self._reading.in_full(names)
        pass_on(write_columns(reading, names, output, self._max_bytes), notes)
        rows = counted(len(reading.table), "row")
        also = ", those without a target too" * reading.table[data.target].hasnans
        notes.add(f"wrote {listing(names[:-1], 10)}, and the target; {rows}{also}")

    def __repr__(self) -> str:
        return "\n".join(
            map(printable, [*self.notes, f"chosen: {listing(self.names, 50) or 'none'}"])
        )


def check_output(path: Path | None) -> None:
    if not _is_list(path):
        check_format(path)


def _is_list(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".snplist"
