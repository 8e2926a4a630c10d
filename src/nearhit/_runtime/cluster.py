"""The open client: its workers, their memory, and tasks whose results come back in order."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from nearhit._runtime.memory import TooLargeError, free_bytes
from nearhit._utils.extras import require
from nearhit._utils.version import __version__

if TYPE_CHECKING:
    from distributed import Client, Future

_SECONDS_TO_CONNECT = 4
_SECONDS_FOR_A_WORKER = 20
_USABLE_SHARE = 0.8  # Dask pauses a worker beyond this
_IDLE_WORKER = 350e6  # bytes, with Numba loaded
_FAN_IN = 8


def _distributed() -> ModuleType:
    return require("distributed", extra="dask", purpose="Scoring on a cluster")


def connect(address: str) -> "Client":
    """A client for the command line, which is the open one until it is closed."""
    distributed = _distributed()
    # It would log the tracebacks of failures that get a message here.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)

    async def greet() -> None:
        security = distributed.Security().get_connection_args("client")
        (await distributed.comm.connect(address, _SECONDS_TO_CONNECT, **security)).abort()

    try:
        host, port = distributed.comm.get_address_host_port(address)
    except (ValueError, NotImplementedError):
        host = port = None
    if not host or not port:
        raise ValueError(
            f"{address!r} is no address of a Dask scheduler. Give one such as tcp://HOST:8786."
        )
    try:
        # A client would wait for ever on a server that accepts the call and then says nothing.
        asyncio.run(asyncio.wait_for(greet(), _SECONDS_TO_CONNECT))
        return distributed.Client(address, timeout=4 * _SECONDS_TO_CONNECT)
    except Exception as error:  # another kind of server may answer anything
        raise ConnectionError(
            f"No Dask scheduler answered at {address} within {_SECONDS_TO_CONNECT} seconds. "
            "Check the address, and that `dask scheduler` runs there."
        ) from error


@contextmanager
def open_cluster(asked_by: str) -> Iterator["Cluster"]:
    distributed = _distributed()
    with ExitStack() as stack:
        try:
            # A fit that is itself a task must give up its thread, or all may wait for each other.
            client = stack.enter_context(distributed.worker_client())
        except ValueError:
            try:
                client = distributed.get_client()
            except ValueError:
                raise ValueError(
                    f"{asked_by} needs a cluster, but no Dask client is open. Open one with "
                    "distributed.Client(ADDRESS), or with distributed.Client() for this machine."
                ) from None
        try:
            yield Cluster(client)
        except distributed.KilledWorker as error:
            raise TooLargeError(
                "Workers kept dying on one step of the fit, most likely for lack of memory. Give "
                "them more memory or fewer threads, or see their logs."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise ConnectionError(
                "The cluster dropped the fit: its scheduler has gone, or data that it can't "
                "compute again was lost. Check the cluster, and fit again."
            ) from error


class Cluster:
    """`capacity` is the smallest worker's bytes for data, and `task_capacity` one thread's."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise ConnectionError(
                f"The Dask scheduler at {client.scheduler.address} has no worker. Start one with "
                f"`dask worker {client.scheduler.address}`."
            ) from None
        self._check_versions()
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.n_workers, self.n_threads = len(workers), sum(w["nthreads"] for w in workers)
        self.capacity = min(capacity_of(w["memory_limit"]) for w in workers)
        self.task_capacity = min(capacity_of(w["memory_limit"]) / w["nthreads"] for w in workers)

    def _check_versions(self) -> None:
        def version() -> str | None:  # a local function travels as code, and needs no nearhit
            try:
                return str(import_module("nearhit").__version__)
            except ImportError:
                return None

        for address, found in self.client.run(version, on_error="ignore").items():
            if found != __version__:
                raise ImportError(
                    f"The worker at {address} has {f'nearhit {found}' if found else 'no nearhit'}. "
                    f"Install nearhit {__version__} on every worker and on the scheduler."
                )

    def submit(
        self, function: Callable[..., object], *arguments: object, **options: Any
    ) -> "Future":
        return self.client.submit(function, *arguments, pure=False, **options)

    def spread(self, submit: Callable[..., Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """The results of `place`."""
        return (future.result() for future in self.place(submit, tasks))

    def place(self, submit: Callable[..., Any], tasks: Iterable[Any]) -> Iterator["Future"]:
        """Each task goes to the least busy worker, and not just to those that hold its data.

        Their futures come in order, once they are done.
        """
        waiting, pending = iter(tasks), deque[tuple[Any, str | None]]()
        try:
            while True:
                threads = self.client.nthreads() or {None: 1}
                busy = Counter(worker for future, worker in pending if not future.done())
                # Results that wait for an earlier one take memory, so they are limited too.
                while len(pending) < 8 * sum(threads.values()):
                    worker = min(threads, key=lambda each: busy[each] / threads[each])
                    if busy[worker] > threads[worker] or (task := next(waiting, None)) is None:
                        break
                    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
                    pending.append((submit(task, **place), worker))
                    busy[worker] += 1
                if not pending:
                    return
                running = [future for future, _ in pending if not future.done()]
                if not pending[0][0].done():
                    _distributed().wait(running, return_when="FIRST_COMPLETED")
                while pending and pending[0][0].done():
                    yield pending.popleft()[0]
        finally:
            for future, _ in pending:
                future.release()


def fold(submit: Callable[..., "Future"], futures: Sequence["Future"]) -> "Future":
    """Combine a few futures at a time, in a tree of a fixed shape."""
    while len(futures) > 1:
        futures = [submit(*futures[s : s + _FAN_IN]) for s in range(0, len(futures), _FAN_IN)]
    return futures[0]


def capacity_of(memory_limit: int | None) -> float:
    limit = memory_limit or free_bytes()
    return max(_USABLE_SHARE * limit - _IDLE_WORKER, limit / 10)
