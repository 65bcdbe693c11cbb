"""Reading big files through the checks, beside loading them whole with their own library.

python -m benchmarks.files [--items N] [--dimensions D] [--folder SCRATCH]
"""

import argparse
import multiprocessing
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from nextpick.formats.read import read_file

CASES = ("float32.npz", "fortran.npz", "deflated-float16.npz", "one-group.parquet", "one-batch.arrow")


def write(path: Path, ids: NDArray[np.str_], embeddings: NDArray[np.float32]) -> None:
    if path.name == "deflated-float16.npz":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in (("ids", ids), ("embeddings", embeddings.astype(np.float16))):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    elif path.suffix == ".npz":
        fortran = path.name == "fortran.npz"
        np.savez(
            path, ids=ids, embeddings=embeddings.reshape(embeddings.shape[::-1]).T if fortran else embeddings
        )
    else:
        vectors = pa.FixedSizeListArray.from_arrays(embeddings.ravel(), embeddings.shape[1])
        table = pa.table({"id": ids.tolist(), "embedding": vectors})
        if path.suffix == ".parquet":
            pq.write_table(table, path, row_group_size=len(ids))
        else:
            with pa.ipc.new_file(path, table.schema) as writer:
                writer.write_table(table)


def stream(path: Path) -> int:
    return sum(len(batch.ids) for batch in read_file(path))


def load_whole(path: Path) -> Any:
    if path.suffix == ".npz":
        return dict(np.load(path))
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read(use_threads=False)
    return pa.ipc.open_file(pa.OSFile(str(path))).read_all()


def measured(reader: Callable[[Path], Any], path: Path) -> tuple[float, float]:
    """CPU seconds, and the peak of resident memory in MB. ru_maxrss would include the parent's."""
    start = time.process_time()
    reader(path)
    seconds = time.process_time() - start
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--dimensions", type=int, default=384)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    args = parser.parse_args()
    ids = np.arange(args.items).astype(str)
    embeddings = np.random.default_rng(0).random((args.items, args.dimensions), np.float32) - np.float32(0.5)
    print("file                   size MB  CPU s  peak MB  whole: CPU s  peak MB  time ratio")
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder, fresh:
        for case in args.cases:
            path = Path(folder, case)
            write(path, ids, embeddings)
            seconds, peak = fresh.submit(measured, stream, path).result()
            whole_seconds, whole_peak = fresh.submit(measured, load_whole, path).result()
            print(
                f"{case:22}{path.stat().st_size / 1e6:8.0f}{seconds:7.1f}{peak:9.0f}"
                f"{whole_seconds:14.1f}{whole_peak:9.0f}{seconds / whole_seconds:12.1f}",
                flush=True,
            )
            path.unlink()


if __name__ == "__main__":
    main()
