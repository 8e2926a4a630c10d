"""What can be checked of the CUDA backend with no GPU: simulator, compiler and errors."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import command
import numpy as np
import pytest

import nearhit

HERE = Path(__file__).parent
TABLE = np.eye(4), [0, 0, 1, 1]


@pytest.fixture(scope="module")
def extra():
    if importlib.util.find_spec("numba_cuda") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the cuda extra is not installed")


def python(*arguments, simulated=False, **environment):
    """Numba reads its settings once, so the simulator and the compiler each need a process."""
    environment = os.environ | environment | {"NUMBA_ENABLE_CUDASIM": str(int(simulated))}
    arguments = [sys.executable, *map(str, arguments)]
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def simulation(extra, tmp_path_factory):
    launches = tmp_path_factory.mktemp("cuda") / "launches"
    arguments = (
        "-m",
        "pytest",
        "-q",
        "-m",
        "",
        "-p",
        "no:cacheprovider",
        HERE / "test_cuda_scores.py",
    )
    in_one_process = {"PYTEST_ADDOPTS": "", "NEARHIT_TEST_LAUNCHES": str(launches)}
    return python(*arguments, simulated=True, **in_one_process), launches


@pytest.mark.slow
def test_simulated_kernels_give_the_reference_scores(simulation):
    done, _ = simulation
    assert done.returncode == 0, done.stdout
    assert re.search(r"\d+ passed, 2 skipped", done.stdout), done.stdout


@pytest.mark.slow
def test_every_kernel_compiles_for_an_h100_with_the_types_that_it_gets(simulation):
    done = python(HERE / "compile_to_ptx.py", simulation[1])
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert {name for name, _ in result["compiled"]} == set(result["kernels"])
    for name, ptx in result["compiled"]:
        assert ".target sm_90" in ptx and ".entry" in ptx
        assert not re.search(r"\s(atom|red)\.", ptx), f"{name} would add in no fixed order"
        shared = sum(map(int, re.findall(r"\.shared .*\[(\d+)\];", ptx)))
        assert shared <= 48 * 1024 and (shared > 0) == ("bar.sync" in ptx), name
        assert ".local" not in ptx or name == "powers", f"{name} keeps its sums out of registers"
        assert ("popc.b32" in ptx) == name.endswith("planes"), name


def test_command_line_scores_on_the_device(extra, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a,b,y\n0,0,p\n1,4,p\n3,1,q\n4,3,q\n")
    arguments = ("rank", path, "--target", "y", "-k", "1", "--format", "json", "--device", "cuda")
    done = python("-m", "nearhit", *arguments, simulated=True)
    assert done.returncode == 0, done.stderr
    assert [feature["score"] for feature in json.loads(done.stdout)["features"]] == [0.5, -0.5]


@pytest.mark.slow
def test_scoring_on_the_cpu_never_touches_cuda():
    program = """
import sys, numpy, nearhit
from nearhit._runtime.workers import forced_backend
with forced_backend("compiled"):
    nearhit.ReliefF().fit(numpy.eye(4), [0, 0, 1, 1])
of_the_gpu = ("nearhit._relief.backends.cuda", "numba.cuda", "numba_cuda")
print([m for m in sys.modules if m.startswith(of_the_gpu)])
"""
    assert python("-c", program).stdout == "[]\n"


def test_unknown_device():
    with pytest.raises(ValueError, match=r"device is 'gpu'\. Give one of 'cpu', 'cuda'"):
        nearhit.ReliefF(device="gpu").fit(*TABLE)


def test_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    for name in [name for name in sys.modules if name.startswith("nearhit._relief.backends.cuda")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=r'pip install "nearhit\[cuda\]"'):
        nearhit.TuRF(nearhit.SURF(device="cuda")).fit(*TABLE)
    example = HERE.parent / "examples" / "mouldings.csv"
    message = command.refusal(capsys, "rank", example, "--device", "cuda")[-1]
    assert "--device cuda needs" in message and "nearhit[cuda]" in message


def test_with_the_gpu_hidden_nothing_falls_back(extra):
    example = HERE.parent / "examples" / "mouldings.csv"
    done = python("-m", "nearhit", "rank", example, "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and done.stdout == ""
    assert re.search(r"--device cuda found .*no (NVIDIA driver|GPU).* --device cpu", done.stderr)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("Call to cuInit results in CUDA_ERROR_NO_DEVICE (100)", "driver, but no GPU"),
        ("CUDA driver library cannot be found.", "no NVIDIA driver. Install"),
        ("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)", "could not start.*MISMATCH.*nvidia-smi"),
        (None, r"no CUDA compiler.*nearhit\[cuda\]"),
    ],
)
def test_each_missing_part_is_named(extra, monkeypatch, fault, message):
    from nearhit._relief.backends.cuda import device

    class Gpus:
        def __len__(self):
            if fault:
                raise device.cuda.CudaSupportError(f"Error at driver init: {fault}")
            return 1

    monkeypatch.setattr(device.cuda, "gpus", Gpus())
    monkeypatch.setattr(device.nvvm, "is_available", lambda: False)
    monkeypatch.setattr(device.config, "ENABLE_CUDASIM", False)
    with pytest.raises(ValueError, match=message):
        nearhit.ReliefF(device="cuda").fit(*TABLE)
