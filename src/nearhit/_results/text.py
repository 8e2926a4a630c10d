"""Tables of text, for a terminal, a pipe or a notebook."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from nearhit._utils.text import printable, shorten

NOT_TESTED = "not tested"
_SMALLEST_P = 1e-300


class TextTable(NamedTuple):
    """`numbers` are the titles of the columns to align right. `is_weak` is by row, or empty."""

    titles: list[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[str] = ()
    is_weak: Sequence[bool] = ()

    def lines(self, widest: int | None = None) -> list[str]:
        """rich's own tables would take minutes for a genome's rows, and would cut numbers short."""
        columns = []
        for place, (title, *rest) in enumerate(zip(self.titles, *self.rows, strict=True), start=1):
            cells = [cell if cell.isprintable() else printable(cell) for cell in (title, *rest)]
            if widest and place < len(self.titles):
                cells = [shorten(cell, widest) for cell in cells]
            lengths = [*map(cell_len, cells)]
            width, pad = max(lengths), str.rjust if title in self.numbers else str.ljust
            columns.append(
                [pad(c, width + len(c) - n) for c, n in zip(cells, lengths, strict=True)]
            )
        return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]

    def show(self, console: Console) -> None:
        """In lines that fit, with the weak rows in grey."""
        for row, line in enumerate(self.lines(console.width // 3), start=-1):
            style = "bold" if row < 0 else "dim" if self.is_weak and self.is_weak[row] else ""
            console.print(Text(line, style), no_wrap=True, overflow="ellipsis")


def as_p(p: float) -> str:
    return f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def permutation_verdict(fitted: Any) -> str:
    return f"{count_passed(fitted)} ({fitted.n_permutations_:,} permutations)"


def count_passed(fitted: Any, things: str = "features") -> str:
    """Of a selector that tests."""
    rate = "false discovery rate" if fitted.control == "fdr" else "family-wise error rate"
    return (
        f"{fitted.get_support().sum():,} of {fitted.n_features_in_:,} {things} are significant "
        f"at a {rate} of {100 * fitted.alpha:g}%"
    )
