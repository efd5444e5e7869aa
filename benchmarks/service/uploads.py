"""Huge pictures in every format: the server's memory, and what small queries feel meanwhile.

    python -m benchmarks.service.uploads [--uploads 50] [--megapixels 100] [--clients 2] [--keep FOLDER]

Half go over gRPC and half over HTTP. Making the files takes minutes, so --keep saves them for the next run.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.decoding import WRITERS, generated_file
from benchmarks.service.launch import Running, expect, picture, serving
from palettedb_client import Client, Item, connect

STORED = 200


def time_queries(db: Client, is_done: Callable[[], bool]) -> tuple[float, float]:
    """The median and the 99th percentile, in ms, of one query every 20 ms."""
    files, times = cycle([picture(seed, 200, 70) for seed in range(STORED)]), []
    while not is_done():
        file, began = next(files), time.perf_counter()
        db.query(file)
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.02)
    return float(np.median(times)), float(np.percentile(times, 99))


def upload(server: Running, number: int, path: Path) -> None:
    id = f"huge/{number}"
    if number % 2:
        report = server.http("POST", "/v1/index", path.read_bytes(), id=id)
        expect(report.get("indexed", report), 1)
    else:
        with connect(server.address, timeout=600) as db:
            expect(db.index([Item(id, path)]).failed, [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, default=50)
    parser.add_argument("--megapixels", type=float, default=100)
    parser.add_argument("--clients", type=int, default=2)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        names = [name for name in WRITERS if name.startswith("plain")]
        paths = [generated_file(options.keep or Path(scratch), name, options.megapixels) for name in names]
        with serving(Path(scratch, "db")) as server, connect(server.address) as db:
            db.index(Item(str(seed), picture(seed)) for seed in range(STORED))
            until = time.monotonic() + 20
            usual = time_queries(db, lambda: time.monotonic() > until)
            before = server.megabytes()
            # Processes, so that the uploads do not hold this one's lock while it times a query.
            with ProcessPoolExecutor(options.clients, multiprocessing.get_context("spawn")) as pool:
                runs = [pool.submit(upload, server, n, paths[n % len(paths)]) for n in range(options.uploads)]
                meanwhile = time_queries(db, lambda: all(run.done() for run in runs))
            for run in runs:
                run.result()
            time.sleep(2)
            print(f"Private memory: {before:.0f} MB before, {server.megabytes():.0f} MB after")
            print(f"Resident memory at the peak: {server.megabytes('VmHWM'):.0f} MB")
    print(
        "Small queries, median and p99: {:.1f} and {:.1f} ms alone, {:.1f} and {:.1f} ms meanwhile".format(
            *usual, *meanwhile
        )
    )


if __name__ == "__main__":
    main()
