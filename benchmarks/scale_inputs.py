"""Time and peak memory for genomes, sparse matrices and memory-mapped arrays.

    python benchmarks/scale_inputs.py [genomes] [people] [sparse] [memmap] [--scale 1]

Each job runs in a fresh process, at a size and at ten times that size, with the kernels already
compiled. Time and memory include starting Python and reading the file. It needs Linux, and about
3 GB in the temporary folder.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, save_npz

HEADER = """| Route | Job | Size | Time | Peak memory | Of which not files |
|---|---|---|---|---|---|"""
FIT = """
import sys, numpy as np, nearhit
from scipy import sparse
folder = sys.argv[1]
X, y = {load}, np.load(folder + "/y.npy")
assert nearhit.{method}.fit(X, y).top_features_[0] == 0
"""


def measure(*arguments):
    """Seconds, peak resident bytes, and the peak of those that no file backs (sampled)."""
    start, peak, private = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        status = Path(f"/proc/{child.pid}/status")
        while child.poll() is None:
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            peak = max(peak, 1024 * int(fields.get("VmHWM", "0").split()[0]))
            private = max(private, 1024 * int(fields.get("RssAnon", "0").split()[0]))
            time.sleep(0.005)
        log.seek(0)
        if child.returncode:
            sys.exit(log.read().decode())
    return time.perf_counter() - start, peak, private


def report(backend, job, shape, arguments, warm_up):
    if warm_up:
        measure(*arguments)
    seconds, peak, private = measure(*arguments)
    size = "{:,} × {:,}".format(*shape)
    memory = f"{peak / 1e9:.2f} GB | {private / 1e9:.2f} GB"
    print(f"| {backend} | {job} | {size} | {seconds:.1f} s | {memory} |", flush=True)


def write_fileset(prefix, n_people, n_variants):
    """Random calls with 1% missing. The first variant tells cases from controls."""
    rng = np.random.default_rng(0)
    is_case, places = rng.random(n_people) < 0.5, -(-n_people // 4) * 4
    with prefix.with_suffix(".bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for start in range(0, n_variants, 1000):
            shape = (min(1000, n_variants - start), places)
            share = rng.integers(13, 128, (shape[0], 1), np.uint8)
            copies = (rng.integers(256, size=(2, *shape), dtype=np.uint8) < share).view(np.uint8)
            copies = copies[0] + copies[1]
            if start == 0:
                copies[0, :n_people] = 2 * is_case
            codes = 3 - copies - (copies >> 1)  # PLINK's 11, 10 and 00
            codes.ravel()[rng.integers(codes.size, size=codes.size // 100)] = 1
            codes[:, n_people:] = 0
            bed.write(sum(codes[:, i::4] << 2 * i for i in range(4)).tobytes())
    variants = (f"{1 + 22 * v // n_variants} rs{v} 0 {v} A G\n" for v in range(n_variants))
    prefix.with_suffix(".bim").write_text("".join(variants))
    people = (f"f{i} p{i} 0 0 0 {1 + case}\n" for i, case in enumerate(is_case.tolist()))
    prefix.with_suffix(".fam").write_text("".join(people))


def genomes(scale=1):
    for step, n_variants in enumerate((int(20_000 * scale), int(200_000 * scale))):
        with tempfile.TemporaryDirectory() as folder:
            prefix, shape = Path(folder) / "study", (5000, n_variants)
            write_fileset(prefix, *shape)
            result = prefix.with_suffix(".csv")
            command = ["-m", "nearhit", "rank", prefix.with_suffix(".bed"), "-o", result]
            for flags in (["--jobs", "1"], ["--jobs", "1", "--additive"]):
                job = " ".join(["`nearhit rank", *flags[2:]]) + "`, 1% missing"
                report("genome", job, shape, command + flags, warm_up=step == 0)
                assert result.read_text().splitlines()[1].startswith("rs0,")


def people(scale=1):
    """More people and fewer variants, which checks the manual's cost model."""
    for n_people in (15_000, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            prefix, shape = Path(folder) / "study", (n_people, int(20_000 * scale))
            write_fileset(prefix, *shape)
            command = ["-m", "nearhit", "rank", prefix.with_suffix(".bed"), "--jobs", "1"]
            report("genome", "`nearhit rank`, 1% missing", shape, command, warm_up=False)


def sparse(scale=1):
    rng = np.random.default_rng(0)
    for step, n_features in enumerate((int(100_000 * scale), int(1_000_000 * scale))):
        with tempfile.TemporaryDirectory() as folder:
            shape, per_row = (4000, n_features), 10 ** (step + 1)
            y, values = rng.integers(2, size=4000), rng.normal(size=(4000, per_row))
            columns = rng.integers(1, n_features, size=values.shape)
            columns[:, 0], values[:, 0] = 0, y
            starts = np.arange(0, values.size + 1, per_row)
            save_npz(f"{folder}/X.npz", csr_array((values.ravel(), columns.ravel(), starts), shape))
            np.save(f"{folder}/y.npy", y)
            for method in ("ReliefF", "MultiSURF"):
                code = FIT.format(load='sparse.load_npz(folder + "/X.npz")', method=f"{method}()")
                job = f"{method}, {per_row} values a row"
                report("sparse", job, shape, ["-c", code, folder], warm_up=step == 0)


def memmap(scale=1):
    rng = np.random.default_rng(0)
    for step, n_features in enumerate((int(6_000 * scale), int(60_000 * scale))):
        for order, dtype in (("C", "float64"), ("F", "int16")):
            with tempfile.TemporaryDirectory() as folder:
                shape, y = (2000, n_features), rng.integers(2, size=2000)
                X = np.lib.format.open_memmap(f"{folder}/X.npy", "w+", dtype, shape, order == "F")
                for start in range(0, n_features, 1000):
                    block = X[:, start : start + 1000]
                    block[:] = rng.integers(1000, size=block.shape)
                X[:, 0] = y
                del X, block
                np.save(f"{folder}/y.npy", y)
                load = 'np.load(folder + "/X.npy", mmap_mode="r")'
                code = FIT.format(load=load, method="ReliefF()")
                job = f"ReliefF, {dtype} by {'row' if order == 'C' else 'column'}"
                report("memory-mapped", job, shape, ["-c", code, folder], warm_up=step == 0)


def main():
    parts = {part.__name__: part for part in (genomes, people, sparse, memmap)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; the default is all")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the number of features")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    print(HEADER)
    for name in options.parts or parts:
        parts[name](options.scale)


if __name__ == "__main__":
    main()
