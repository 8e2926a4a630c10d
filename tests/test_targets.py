"""The same scores from the kernels of every instruction set."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

from nearhit._relief.kernels import tiles

AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+sse4.2"
AVX512 = AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
TARGETS = {
    "generic": ("generic", "", "xmm"),
    "avx2": ("haswell", AVX2, "ymm"),
    "avx512": ("skylake-avx512", AVX512, "zmm"),
}
x86_only = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")

COMPARE = """
import warnings
import numpy as np
import cases, reference
from nearhit import ReliefF
from nearhit._runtime.workers import forced_backend, forced_shortcuts

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
for style, missing, options in [
    ("gaussian", 0, {}),
    ("genotype", 0, {}),
    ("mixed", 0.05, {"ramp": True}),
    ("mixed", 0.05, {"p": 2}),
    ("grid", 0, {"n_iterations": 150}),
]:
    X, nominal = cases.table(rng, style, 201, 67, missing)
    y = np.arange(201) % 3
    shortcuts = ("lists", "bytes") if style == "gaussian" else ()
    with forced_backend("compiled"), forced_shortcuts(*shortcuts):
        scores = ReliefF(categorical_features=nominal, **options).fit(X, y).feature_importances_
    if options.pop("n_iterations", None):
        options["rows"] = np.random.default_rng(0).permutation(201)[:150]
    expected = reference.relieff(X, y, nominal, **options)
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)
"""

# LLVM splits wide vectors, so any processor can check them.
WIDE_VECTORS = """
from nearhit._relief.kernels import tiles

tiles.LANES, tiles.FLOAT_LANES = 32, 16
"""

COMPILE = """
import numba, numpy as np, sys
from nearhit._relief.kernels import tiles

floats = ["float_minima", "clipped", "clipped_squares"]
for name in ["minima", "ramps", "mismatches", "planes", "known_planes", *floats]:
    word = np.float64 if name in floats else np.uint32
    total = np.float64 if word is np.float64 else np.int32
    panels, start = np.zeros((1, 1, 1), word), np.zeros(1, total)
    arguments = (panels, panels, panels[0], start[None], 1, 1, start, start, False)
    kernel = getattr(tiles, "add_" + name)
    depth = 2 if "planes" in name or name == "minima" else 1
    kernel.compile((numba.typeof((0,) * depth), numba.typeof(arguments)))
    assert sys.argv[1] in kernel.inspect_asm(kernel.signatures[0]), name

from nearhit._relief.kernels.byte_pairs import _within_bounds

arrays = numba.typeof((np.zeros((1, 1, 1), np.uint64), *np.zeros((2, 1), np.int32)))
kernel = numba.njit((arrays,))(lambda arrays: _within_bounds(arrays, (0, 0, 0, 0)))
assembly = kernel.inspect_asm(kernel.signatures[0]).splitlines()
assert any("psadbw" in line and sys.argv[1] in line for line in assembly)
"""


def run(program, cache, target=None, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    if target:
        cpu, features, _ = TARGETS[target]
        environment |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(
        command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("target", ["generic", "avx2", "wide"])
@pytest.mark.slow
def test_scores(target, tmp_path):
    if {"generic": 8, "avx2": 16}.get(target) == tiles.LANES:
        pytest.skip("all other tests run these kernels")
    if target not in TARGETS:
        return run(WIDE_VECTORS + COMPARE, tmp_path)
    needed = set(filter(None, TARGETS[target][1].split(",")))
    if not needed <= set(get_host_cpu_features().split(",")):
        pytest.skip(f"this processor can't run {target}")
    run(COMPARE, tmp_path, target)


@x86_only
@pytest.mark.slow
def test_avx512_kernels_compile_to_its_registers(tmp_path):
    run(COMPILE, tmp_path, "avx512", TARGETS["avx512"][2])
