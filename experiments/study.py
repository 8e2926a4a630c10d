"""What an item works with: seeded runs that survive an interruption, and its part of the page."""

import json
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

FIGURES = "reproduction"
AGREES, DIFFERS = "agrees", "**differs**"


class Journal:
    """Finished runs with their CPU seconds, one JSON line each."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.runs: dict[str, tuple[Any, float]] = {}
        if path is not None and path.exists():
            written = path.read_bytes()
            whole = written[: written.rfind(b"\n") + 1]  # an interruption may have cut a line
            with path.open("r+b") as file:
                file.truncate(len(whole))
            for key, value, seconds in map(json.loads, whole.splitlines()):
                self.runs[key] = value, seconds

    def recall(self, key: str, compute: Callable[[], ArrayLike]) -> tuple[Any, float]:
        if key not in self.runs:
            start = time.process_time()
            value = np.asarray(compute(), np.float64).tolist()
            self.runs[key] = value, time.process_time() - start
            if self.path is not None:
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps([key, *self.runs[key]]) + "\n")
        return self.runs[key]


class Study:
    """One item's measurements, verdicts and text. With no `docs` folder, no figure is saved."""

    def __init__(
        self,
        journal: Journal | None = None,
        *,
        data: Path | None = None,
        docs: Path | None = None,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.journal, self.data, self.docs, self.report = journal or Journal(), data, docs, report
        self.blocks: list[str] = []
        self.verdicts: dict[str, bool] = {}
        self.missing: list[str] = []
        self.seconds: dict[str, float] = {}

    def repeat(self, name: str, runs: int, function: Callable[..., Any], *args: Any) -> np.ndarray:
        """Stack `function(rng, *args)` over runs. A run's seed comes from its name and number."""
        results = []
        for run in range(runs):
            key = f"{name}, run {run + 1}"
            self.report(f"{key} of {runs}")
            rng = np.random.default_rng([zlib.crc32(name.encode()), run])
            value, self.seconds[key] = self.journal.recall(
                key, lambda rng=rng: function(rng, *args)
            )
            results.append(value)
        return np.array(results)

    def judge(self, name: str, agrees: Any) -> str:
        self.verdicts[name] = bool(agrees)
        return AGREES if agrees else DIFFERS

    def compare(
        self, name: str, paper: float, runs: np.ndarray, tolerance: float, digits: int = 3
    ) -> list[str]:
        """The cells of paper, ours and verdict."""
        agrees = abs(runs.mean() - paper) <= tolerance
        return [f"{paper:.{digits}f}", spread(runs, digits), self.judge(name, agrees)]

    def say(self, text: str) -> None:
        self.blocks.append("\n".join(line.strip() for line in text.strip().splitlines()))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        padded = [[*row, *[""] * (len(header) - len(row))] for row in rows]
        lines = [header, ["---"] * len(header), *padded]
        self.blocks.append("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines))

    def claims(self, *claims: tuple[str, str, Any]) -> None:
        """A table of what the paper says, what we found, and whether that bears it out."""
        rows = [(says, ours, self.judge(says, holds)) for says, ours, holds in claims]
        self.table(["The paper says", "Ours", "Verdict"], rows)

    @contextmanager
    def figure(self, name: str, caption: str, panels: int = 1) -> Iterator[Any]:
        figure = Figure(figsize=(2 + 3.6 * panels, 3.5), layout="constrained")
        yield figure.subplots(1, panels)
        for axes in figure.axes:
            if axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize="small")
        if self.docs is not None:
            (self.docs / FIGURES).mkdir(exist_ok=True)
            figure.savefig(self.docs / FIGURES / f"{name}.png", dpi=90)
        self.blocks.append(f"![{caption}]({FIGURES}/{name}.png)")


def spread(runs: np.ndarray, digits: int = 3) -> str:
    """The mean, and the standard deviation if there are several runs."""
    mean = f"{round(runs.mean(), digits) + 0:.{digits}f}"
    return f"{mean} ± {runs.std(ddof=1):.{digits}f}" if len(runs) > 1 else mean


def curve(axes: Any, xs: ArrayLike, runs: np.ndarray, label: str, **style: Any) -> None:
    """Draw the mean of runs × points, in a band of one standard deviation."""
    mean = runs.mean(axis=0)
    (line,) = axes.plot(xs, mean, marker=".", label=label, **style)
    if len(runs) > 1:
        sd = runs.std(axis=0, ddof=1)
        axes.fill_between(xs, mean - sd, mean + sd, color=line.get_color(), alpha=0.15, lw=0)
    axes.grid(True, alpha=0.3)


def ends(runs: np.ndarray) -> str:
    """The first and last point of a curve."""
    return f"{spread(runs[:, 0])} to {spread(runs[:, -1])}"
