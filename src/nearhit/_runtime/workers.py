"""Where blocks run. Results come back in order, so no score depends on the number of threads."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeVar

import numpy as np

from nearhit._runtime.progress import show_progress

if TYPE_CHECKING:
    from nearhit._runtime.cluster import Cluster

T = TypeVar("T")
Value = TypeVar("Value")
Task = TypeVar("Task")
S = TypeVar("S", np.ndarray, range, list)

Shortcut = Literal["tree", "counts", "means", "lists", "bytes", "idle"]
Verbose = bool | Literal["auto"]


class Forced(NamedTuple):
    """For tests and benchmarks: choices that are otherwise made by estimated cost."""

    backend: Literal["numpy", "compiled"] | None = None
    shortcuts: tuple[Shortcut, ...] | None = None


_THREAD_NAME = "nearhit"
_FORCED = ContextVar("forced", default=Forced())  # noqa: B039


@contextmanager
def _forcing(choices: Forced) -> Iterator[None]:
    token = _FORCED.set(choices)
    try:
        yield
    finally:
        _FORCED.reset(token)


def forced() -> Forced:
    return _FORCED.get()


def forced_backend(name: Literal["numpy", "compiled"]) -> AbstractContextManager[None]:
    """Jobs that start within this take one backend wherever it can serve."""
    return _forcing(forced()._replace(backend=name))


def forced_shortcuts(*names: Shortcut) -> AbstractContextManager[None]:
    """Jobs that start within this take these shortcuts wherever they can serve, and no others."""
    return _forcing(forced()._replace(shortcuts=names))


def split(items: S, most: float) -> list[S]:
    """Consecutive slices of nearly equal length, none longer than `most` (or than 1)."""
    count = -(-len(items) // max(1, int(most)))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def in_blocks(items: np.ndarray, size: int) -> list[np.ndarray]:
    """Consecutive slices of one length, but for the last."""
    return [items[start : start + size] for start in range(0, len(items), size)]


class Workers:
    """A context for one job. Its threads end with it, which keeps a later fork safe."""

    def __init__(self, n_threads: int = 1, verbose: Verbose = False, device: str = "cpu") -> None:
        self.n_threads, self.verbose, self.device = n_threads, verbose, device
        self.forced = forced()
        self.cluster: Cluster | None = None
        self._most_pending = 2 * n_threads + 1
        self._pool = ThreadPoolExecutor(n_threads, _THREAD_NAME) if n_threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=kind is None, cancel_futures=True)

    def use_at_most(self, n_threads: int) -> None:
        """From now on. The pool keeps its threads, and is given fewer tasks at a time."""
        if n_threads < self.n_threads:
            self.n_threads, self._most_pending = max(n_threads, 1), max(n_threads, 1)

    def serial(self) -> Self:
        """The same device with no threads, for a task that runs in one or on a cluster."""
        inner = self.quiet()
        inner.n_threads, inner._pool, inner.cluster = 1, None, None
        return inner

    def quiet(self) -> Self:
        """The same threads, for the inner steps of a job that shows its own progress."""
        inner = copy(self)
        inner.verbose = False
        return inner

    def takes_shortcut(self, name: Shortcut, pays: bool) -> bool:
        return pays if self.forced.shortcuts is None else name in self.forced.shortcuts

    def say(self, message: str) -> None:
        if self.verbose is True:
            print(f"nearhit: {message}", file=sys.stderr)

    @contextmanager
    def stage(self, title: str | None, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function that advances the stage's progress."""
        if self.verbose and title and total:
            with show_progress(title, total, only_if_slow=self.verbose == "auto") as advance:
                yield advance
        else:
            yield lambda _: None

    def map(
        self, function: Callable[[Task], T], tasks: Sequence[Task], title: str | None = None
    ) -> Iterator[T]:
        """Tasks must be short, since Ctrl-C is felt between them.

        Within a task that runs in a thread, `map` takes no more threads.
        """
        with self.stage(title, len(tasks)) as advance:
            is_nested = threading.current_thread().name.startswith(_THREAD_NAME)
            threaded = self.n_threads > 1 and len(tasks) > 1 and not is_nested
            for result in self._in_threads(function, tasks) if threaded else map(function, tasks):
                advance(1)
                yield result

    def spread(
        self, function: Callable[[Value, Task], T], value: Value, tasks: Sequence[Task]
    ) -> Iterator[T]:
        """`map` on the cluster, if there is one. Each of its workers gets the value once."""
        if self.cluster is None:
            return self.map(partial(function, value), tasks)
        from nearhit._runtime.shared import Parcel, Shared

        return Shared.send(self.cluster, Parcel(value)).spread(function, tasks)

    def stream(self, function: Callable[[Task], T], tasks: Iterable[Task]) -> Iterator[T]:
        """`map` for tasks too many to list. They start in order."""
        return map(function, tasks) if self.n_threads < 2 else self._in_threads(function, tasks)

    def _in_threads(self, function: Callable[[Task], T], tasks: Iterable[Task]) -> Iterator[T]:
        assert self._pool is not None
        pending: deque[Future[T]] = deque()
        try:
            for task in tasks:
                pending.append(self._pool.submit(function, task))
                if len(pending) >= self._most_pending:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
