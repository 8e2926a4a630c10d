"""Where blocks run. Results come back in order, so no score depends on the number of threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from nearhit._core.progress import show_progress

T = TypeVar("T")


def split(items: Any, most: float) -> list[Any]:
    """Consecutive slices of nearly equal length, none longer than `most` (or than 1)."""
    count = -(-len(items) // max(1, int(most)))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def in_blocks(items: Any, size: int) -> list[Any]:
    """Consecutive slices of one length, but for the last."""
    return [items[start : start + size] for start in range(0, len(items), size)]


class Workers:
    """A context for one job. Its threads end with it, which keeps a later fork safe."""

    def __init__(self, n_threads: int = 1, verbose: bool = False, device: str = "cpu") -> None:
        if device == "cuda":
            from nearhit._backends.cuda.device import require_gpu

            require_gpu()
        self.n_threads, self.verbose, self.device = n_threads, verbose, device
        self._pool = ThreadPoolExecutor(n_threads) if n_threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=kind is None, cancel_futures=True)

    def serial(self) -> "Workers":
        """The same device with no threads, for a task that itself runs in one."""
        return Workers(device=self.device)

    def quiet(self) -> "Workers":
        """The same threads, for the inner steps of a job that shows its own progress."""
        inner = self.serial()
        inner.n_threads, inner._pool = self.n_threads, self._pool
        return inner

    def say(self, message: str) -> None:
        if self.verbose:
            print(f"nearhit: {message}", file=sys.stderr)

    @contextmanager
    def stage(self, title: str | None, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function that advances the stage's progress."""
        if self.verbose and title and total:
            with show_progress(title, total) as advance:
                yield advance
        else:
            yield lambda _: None

    def map(
        self, function: Callable[[Any], T], tasks: Sequence[Any], title: str | None = None
    ) -> Iterator[T]:
        """Tasks must be short, since Ctrl-C is felt between them, and must not call `map`."""
        with self.stage(title, len(tasks)) as advance:
            threaded = self._pool is not None and len(tasks) > 1
            for result in self._in_threads(function, tasks) if threaded else map(function, tasks):
                advance(1)
                yield result

    def stream(self, function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
        """`map` for tasks too many to list. They start in order."""
        return map(function, tasks) if self._pool is None else self._in_threads(function, tasks)

    def _in_threads(self, function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
        assert self._pool is not None
        pending: deque[Future[T]] = deque()
        try:
            for task in tasks:
                pending.append(self._pool.submit(function, task))
                if len(pending) > 2 * self.n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
