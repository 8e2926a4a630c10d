"""Damage, signals and files that swell: a clear end, with nothing left behind."""

import os
import signal
import stat
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from command import refusal
from files import read, workbook

from nearhit import read_table
from nearhit._io.writers.files import whole_file
from nearhit._runtime import memory
from nearhit._runtime.jit import kernel

ROWS = [["x", "y"], [1, "a"], [2, "b"], [4, "a"], [5, "b"]]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")


def python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_read_only_file_is_not_replaced(capsys, tmp_path):
    (tmp_path / "t").write_bytes(workbook(Data=ROWS))
    (old := tmp_path / "old.csv").write_text("old")
    old.chmod(0o444)
    assert "read-only" in refusal(capsys, "rank", tmp_path / "t", "-o", old)[0]
    assert old.read_text() == "old"


@linux
def test_a_draft_is_private_and_the_mode_is_kept(tmp_path):
    (path := tmp_path / "out.csv").touch()
    path.chmod(0o640)
    with whole_file(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@linux
def test_termination_leaves_no_draft(tmp_path):
    with pytest.raises(SystemExit, match="143"), whole_file(tmp_path / "out.csv"):
        assert callable(signal.getsignal(signal.SIGTERM))  # or the next line would end the tests
        signal.raise_signal(signal.SIGTERM)
    assert not list(tmp_path.iterdir())


@linux
def test_a_failed_workbook_write_is_one_line(capsys, tmp_path):
    (tmp_path / "t").write_bytes(workbook(Data=ROWS))
    (full := tmp_path / "full.xlsx").symlink_to("/dev/full")
    last = refusal(capsys, "select", tmp_path / "t", "--keep", 1, "-o", full)[-1]
    assert last.startswith("error: ") and "No space left" in last


@linux
@pytest.mark.parametrize("module", ["cyclopts", "numpy"])
def test_an_interrupt_while_libraries_load_is_quiet(module):
    program = """
import signal, sys
class Interrupting:
    def find_spec(self, name, *_):
        if name == sys.argv[1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if name == "numpy":
                    raise RuntimeError("as a compiled module may")
                raise
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
from nearhit._cli import main
main(["demo"])
"""
    done = python(program, module)
    assert (done.returncode, done.stderr) == (130, "")


def test_a_damaged_workbook_is_read_or_refused():
    rng, book = np.random.default_rng(0), workbook(Data=ROWS)
    archive, n_refused = zipfile.ZipFile(BytesIO(book)), 0

    def damage(data):
        changed = bytearray(data)
        changed[rng.integers(len(data))] = rng.integers(32, 127)
        return bytes(changed)

    for part in [
        "xl/worksheets/sheet1.xml",
        "xl/workbook.xml",
        "xl/_rels/workbook.xml.rels",
        None,
    ] * 16:
        with zipfile.ZipFile(file := BytesIO(), "w") as copy:
            for name in archive.namelist():
                copy.writestr(name, (damage if name == part else bytes)(archive.read(name)))
        try:
            read(file.getvalue() if part else damage(book))
        except ValueError:
            n_refused += 1
    assert n_refused > 16


@linux
def test_repeated_text_and_stray_cells_take_little_memory(tmp_path):
    n_rows, text = 30_000, "x" * 30_000
    note = pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), [text])
    table = pa.table({"note": note, "y": np.arange(n_rows) % 2})
    pq.write_table(table, tmp_path / "text.parquet", store_schema=False)
    with xlsxwriter.Workbook(tmp_path / "text.xlsx") as book:
        book.add_worksheet().write_column(0, 0, [text] * n_rows)
    stray = workbook(lambda sheet: sheet.cell(1048576, 26, "x"), Data=ROWS)
    (tmp_path / "stray.xlsx").write_bytes(stray)
    program = """
import resource, sys, nearhit, pyarrow.parquet, python_calamine
read = nearhit.read_table
with open("/proc/self/status") as status:
    used = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29,) * 2)
pyarrow.set_memory_pool(pyarrow.system_memory_pool())
pyarrow.set_cpu_count(1)
for path in sys.argv[1:]:
    try:
        print(read(path).shape)
    except ValueError as error:
        print(error)
"""
    done = python(
        program, *(tmp_path / name for name in ("text.parquet", "text.xlsx", "stray.xlsx"))
    )
    parquet, sheet, far = done.stdout.splitlines() or pytest.fail(done.stderr)
    assert parquet == "(30000, 2)"
    assert "repeated text" in sheet and "max_size" in sheet
    assert "row 1,048,576 and column Z" in far


@pytest.mark.parametrize("kind", ["csv", "parquet", "feather"])
def test_a_file_too_large_for_memory_is_refused_as_such(tmp_path, monkeypatch, kind):
    path = tmp_path / f"table.{kind}"
    getattr(pd.DataFrame({"x": np.arange(9000) % 3, "y": 1}), f"to_{kind}")(path)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 200_000)
    with pytest.raises(MemoryError, match=r"Reading the file needs .* fewer rows or columns"):
        read_table(path)


def test_lines_within_a_cell_are_not_charged_as_rows(tmp_path, monkeypatch):
    table = pd.DataFrame(np.eye(40)).add_prefix("x").assign(note="a\n" * 200 + "b")
    table.to_csv(tmp_path / "notes.csv", index=False)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 10**6)
    assert read_table(tmp_path / "notes.csv").shape == (40, 41)


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", ["memory.max", "memory.current", "inactive_file"]),
        (
            "4:memory:/far/away",
            "memory",
            ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
        ),
    ],
)
def test_a_container_s_limit_counts(tmp_path, monkeypatch, line, folder, names):
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (group := tmp_path / folder).mkdir(exist_ok=True)
    (group / names[0]).write_text("5000\n")
    (group / names[1]).write_text("3000\n")
    (group / "memory.stat").write_text(f"anon 7\n{names[2]} 500\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_bytes() == 2500


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_limit_on_the_address_space_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    assert 0 < memory.free_bytes() < 2 * 10**8


def double(number):
    return 2 * number


@pytest.mark.parametrize("fault", [".nbi", ".nbc", "folder"])
def test_a_faulty_cache_is_compiled_over(tmp_path, monkeypatch, fault):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert kernel(double)(2) == 4
    for path in list(tmp_path.rglob("*.nb?")):
        if path.suffix == fault:
            path.write_bytes(path.read_bytes()[:30])
        elif fault == "folder":  # neither read nor written, even by root
            path.unlink()
            path.mkdir()
    again = kernel(double)
    assert again(3) == 6 and not again.stats.cache_hits
    mended = kernel(double)
    assert mended(4) == 8 and bool(mended.stats.cache_hits) == (fault != "folder")
