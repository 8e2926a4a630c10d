"""Distances, candidate lists and sums on an NVIDIA GPU.

    backend ─▶ search ─▶ distances ─▶ column_blocks ─▶ the kernels in tiles, pairs and lanes

Nothing else imports `numba.cuda`, and only `device="cuda"` imports this. No kernel uses an atomic:
each result has one thread that writes it, so all sums add in a fixed order.

With p = 1 the search uses the CPU's integer screen, under the same error bound, and refines in
float64. Rules and the expected diffs of missing values stay on the CPU. The simulator runs Python
threads, so it can't show a fault of timing or of the driver.
"""

from nearhit._utils.extras import require
from nearhit._utils.messages import Message, Option

# Without this check, Numba's own deprecated target would answer to `numba.cuda`.
require("numba_cuda", extra="cuda", purpose=Message(Option("device", "cuda")))
