"""Values that are sent once, and things that each worker builds from them once."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import dask
import numpy as np
from distributed import Future

from nearhit._runtime.cluster import Cluster


class Parcel:
    """Anything, pickled. Its arrays are not copied, here or where it is opened."""

    def __init__(self, content: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self.head = cloudpickle.dumps(content, protocol=5, buffer_callback=buffers.append)
        self.buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def __sizeof__(self) -> int:
        return len(self.head) + sum(buffer.nbytes for buffer in self.buffers)

    def open(self) -> Any:
        # A message's frames may start at any byte, and the kernels take aligned arrays.
        self.buffers = [each.copy() if each.ctypes.data % 8 else each for each in self.buffers]
        return pickle.loads(self.head, buffers=self.buffers)

    def send(self, cluster: Cluster, function: Callable[["Parcel"], object]) -> Future:
        """It goes inside the task, so the scheduler can replace a copy that is lost."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            return cluster.submit(function, self)


class _Link:
    """Only the parcel moves between workers. What is built from it stays, until Dask frees it."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel, self.lock = parcel, threading.Lock()
        self.built: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _Link, (self.parcel,)

    def __sizeof__(self) -> int:
        return self.parcel.__sizeof__()

    def value(self, earlier: list["_Link"]) -> Any:
        with self.lock:
            if not self.built:
                content = self.parcel.open()
                self.built.append(content(_value(earlier)) if earlier else content)
        return self.built[0]


def _value(links: list[_Link]) -> Any:
    return links[-1].value(links[:-1])


def _apply(function: Callable[..., Any], links: list[_Link], *arguments: Any) -> Any:
    return function(_value(links), *arguments)


@dataclass(frozen=True)
class Shared:
    """The client's handle on a value in the workers. Functions get that value first."""

    cluster: Cluster
    links: list[Future]

    @classmethod
    def send(cls, cluster: Cluster, parcel: Parcel) -> "Shared":
        return cls(cluster, [parcel.send(cluster, _Link)])

    def then(self, build: Callable[[Any], Any]) -> "Shared":
        return Shared(self.cluster, [*self.links, Parcel(build).send(self.cluster, _Link)])

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: object) -> Future:
        # Dask learns how long tasks take by their name.
        key = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        return self.cluster.submit(_apply, function, self.links, *arguments, key=key, **options)

    def spread(self, function: Callable[[Any, Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        return self.cluster.spread(lambda task, **at: self.submit(function, task, **at), tasks)
