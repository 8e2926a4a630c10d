"""Progress on standard error: a bar on a terminal or in a notebook, and lines in a log."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

_SLOW = 5  # seconds
_LONGEST_SILENCE = 60


@contextmanager
def show_progress(title: str, total: int, only_if_slow: bool) -> Iterator[Callable[[int], None]]:
    if only_if_slow:
        yield _Log(title, total, _SLOW).advance
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total)
            yield lambda steps: bar.advance(task, steps)
    else:
        yield _Log(title, total, 0).advance


class _Log:
    """A line for each tenth, if `pause` seconds have passed, and at least one a minute."""

    def __init__(self, title: str, total: int, pause: float) -> None:
        self.title, self.total, self.pause = title, total, pause
        self.done = self.tenths = self.first_steps = 0
        self.first_time = self.last_line = 0.0

    def advance(self, steps: int) -> None:
        now, self.done = monotonic(), self.done + steps
        if not self.first_steps:  # these may wait for the compiler, so the clock starts after them
            self.first_steps, self.first_time, self.last_line = self.done, now, now
        tenths, silence = 10 * self.done // self.total, now - self.last_line
        is_first_of_slow = self.last_line == self.first_time and silence >= _SLOW
        is_due = tenths > self.tenths and silence >= self.pause
        if not (is_due or is_first_of_slow or silence >= _LONGEST_SILENCE):
            return
        self.last_line, self.tenths = now, tenths
        line = f"nearhit: {self.title} {100 * self.done // self.total}%"
        if self.first_steps < self.done < self.total:
            pace = (now - self.first_time) / (self.done - self.first_steps)
            line += f", about {timedelta(seconds=math.ceil(pace * (self.total - self.done)))} left"
        print(line, file=sys.stderr, flush=True)
