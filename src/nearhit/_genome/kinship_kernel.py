"""Standardised calls from two bits each, for the products with a kinship."""

import numpy as np

from nearhit._runtime.jit import plain_kernel


@plain_kernel
def fill_standardised(
    codes: np.ndarray, means: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """`out` is variants × 4 × bytes, with 0 for the code 3, which is a missing call."""
    for variant in range(len(codes)):
        row, mean, scale = codes[variant], means[variant], scales[variant]
        for quarter in range(4):
            values, shift = out[variant, quarter], np.uint8(2 * quarter)
            for at in range(len(row)):
                code = np.int32(np.uint8(row[at] >> shift) & np.uint8(3))
                values[at] = (np.float32(code) - mean) * scale if code != 3 else np.float32(0)
