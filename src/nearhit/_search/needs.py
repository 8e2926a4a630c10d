"""The memory that a search takes beyond its table, as measured for up to 1,500,000 rows."""

from nearhit._runtime.memory import fits_in_memory, free_bytes, require_memory
from nearhit._runtime.workers import Workers
from nearhit._stats.outcome import Outcome
from nearhit._stats.response import MOST_CLASSES, Response

# Bytes for each row.
_PLAIN, _OF_REGRESSIONS, _OF_FILTERS = 400, 650, 200
_OF_AN_OUTPUT, _OF_TWO_OUTPUTS, _OF_A_COEFFICIENT = 80, 20, 12
# So many rows get wider models, whether they are all the rows or the drivers' sample.
_FIRST_ROWS, _OF_WIDE_MODELS, _OF_WIDE_REGRESSIONS = 200_000, 2500, 4000


def require_memory_to_prepare(outcome: Outcome) -> None:
    n_rows = len(outcome.target.values)
    _require(n_rows, n_rows * _plain_bytes(outcome))


def require_memory_to_search(response: Response, workers: Workers) -> None:
    """Each thread may hold a test of its own, so only as many run as have room."""
    n_rows, n_columns = response.null.columns.shape
    per_row = _plain_bytes(response.outcome) + _OF_A_COEFFICIENT * n_columns
    per_row += _OF_REGRESSIONS * (not response.is_exchangeable)
    per_row += _OF_FILTERS * response.null.is_whitened
    wider = per_row + (_OF_WIDE_MODELS if response.is_exchangeable else _OF_WIDE_REGRESSIONS)
    n_bytes = max(n_rows * per_row, min(n_rows, _FIRST_ROWS) * wider)
    _require(n_rows, n_bytes)
    if not fits_in_memory(n_bytes * workers.n_threads):
        workers.use_at_most(free_bytes() // n_bytes)


def _plain_bytes(outcome: Outcome) -> int:
    classes = outcome.target.classes
    n_outputs = 1 if classes is None else min(len(classes), MOST_CLASSES) - 1
    return _PLAIN + _OF_AN_OUTPUT * (n_outputs - 1) + _OF_TWO_OUTPUTS * (n_outputs**2 - 1)


def _require(n_rows: int, n_bytes: int) -> None:
    require_memory(n_bytes, f"A search of {n_rows:,} rows", "Give a random sample of the rows.")
