"""Refuse a job that can't fit, before it starts."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nearhit._utils.messages import Message, Option, Wording

_ALWAYS_FITS = 2**28  # spares small jobs the look
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of Linux's control groups: the limit, the use, and the cache within that.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


class TooLargeError(MemoryError):
    """Its message gives the job's size and the ways out."""


def free_bytes() -> int:
    import psutil

    free = [int(psutil.virtual_memory().available), *_free_in_groups()]
    if sys.platform == "linux":  # elsewhere `ulimit -v` is not enforced
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(max(limit - process.memory_info().vms, 0))
    return min(free)


def _free_in_groups() -> Iterator[int]:
    """What the limits of a container or a batch job leave, which psutil does not see."""
    lines = []
    with suppress(OSError):
        lines = _OWN_GROUPS.read_text().splitlines()
    for line in lines:
        _, controller, path = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        own, (limit, use, cache) = Path(path.lstrip("/")), _GROUP_FILES[controller]
        for folder in (_GROUPS / controller / group for group in (own, *own.parents)):
            with suppress(OSError, ValueError):  # no such group here, or a limit of "max"
                free = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(free + int(counts.get(cache, 0)), 0)


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= _ALWAYS_FITS or n_bytes <= free_bytes()


def require_memory(n_bytes: float, job: str, *ways_out: str | Option | Wording) -> None:
    if not fits_in_memory(n_bytes):
        free = free_bytes()
        need = f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory"
        raise TooLargeError(Message(f"{need}, but {free / 1e9:,.1f} GB is free. ", *ways_out))
