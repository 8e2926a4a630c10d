"""Compile the launches that a file lists for an H100, with no GPU, and print each one's PTX."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
from numba import cuda
from numba.cuda import dispatcher
from test_cuda_scores import all_kernels

H100 = (9, 0)


def numba_type(described):
    if isinstance(described, list):
        return numba.types.BaseTuple.from_types([numba_type(part) for part in described])
    dtype, n_dimensions = described.split(":")
    scalar = getattr(numba.types, dtype)
    return scalar if n_dimensions == "0" else numba.types.Array(scalar, int(n_dimensions), "C")


if __name__ == "__main__":
    # The functions that a kernel calls are compiled for the current device.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=H100)
    kernels, compiled = all_kernels(), []
    for line in Path(sys.argv[1]).read_text().splitlines():
        name, arguments = json.loads(line)
        signature = numba.void(*map(numba_type, arguments))
        compiled.append((name, cuda.compile_ptx(kernels[name].py_func, signature, cc=H100)[0]))
    json.dump({"kernels": list(kernels), "compiled": compiled}, sys.stdout)
