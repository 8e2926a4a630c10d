"""Refuse a job that can't fit, before it starts."""

from nearhit._utils.messages import Message, Option, Wording

_ALWAYS_FITS = 2**28  # spares small jobs the look


class TooLargeError(MemoryError):
    """Its message gives the job's size and the ways out."""


def free_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= _ALWAYS_FITS or n_bytes <= free_bytes()


def require_memory(n_bytes: float, job: str, *ways_out: str | Option | Wording) -> None:
    if not fits_in_memory(n_bytes):
        free = free_bytes()
        need = f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory"
        raise TooLargeError(Message(f"{need}, but {free / 1e9:,.1f} GB is free. ", *ways_out))
