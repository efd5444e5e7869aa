"""The memory that one video or PDF takes through a server, and how small calls fare beside it. Linux only.

    python -m benchmarks.service.long_files film.mp4 [--level same]

Memory is private and resident, and sampled 20 times a second. Small calls come five times a second.
"""

import argparse
import os
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

from benchmarks.service.launch import Running, expect, picture, serving
from palettedb_client import Client, Item, connect


def megabytes(server: Running) -> dict[str, float]:
    decoders = 0.0
    for children in Path(f"/proc/{server.pid}/task").glob("*/children"):
        with suppress(OSError, IndexError):  # it has just ended
            decoders += sum(server._replace(pid=int(it)).megabytes() for it in children.read_text().split())
    client = server._replace(pid=os.getpid())
    return {"client": client.megabytes(), "server": server.megabytes(), "decoders": decoders}


def small_calls(db: Client, seeds: Iterator[int], ended: threading.Event) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    while not ended.wait(0.2):
        file = picture(seed := next(seeds))
        began = time.perf_counter()
        expect(db.index([Item(str(seed), file)]).indexed, 1)
        written = time.perf_counter()
        expect(db.query(file)[0].id, str(seed))
        times["write"].append(1000 * (written - began))
        times["query"].append(1000 * (time.perf_counter() - written))
    return times


def measure(name: str, step: Callable[[], object], server: Running, db: Client, seeds: Iterator[int]) -> None:
    peaks, ended, began = megabytes(server), threading.Event(), time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        long, small = pool.submit(step), pool.submit(small_calls, db, seeds, ended)
        long.add_done_callback(lambda _: ended.set())
        while not ended.wait(0.05):
            peaks = {who: max(peaks[who], now) for who, now in megabytes(server).items()}
    long.result()
    memory = ", ".join(f"{who} {peak:.0f} MB" for who, peak in peaks.items())
    print(f"{name}: {time.perf_counter() - began:.0f} s; at most {memory}")
    for kind, times in small.result().items():
        print(
            f"  small {kind}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--level", default="same", help="for skip_copies")
    options, seeds = parser.parse_args(), count()
    with tempfile.TemporaryDirectory() as root, serving(Path(root)) as server, connect(server.address) as db:

        def index() -> None:
            expect(db.index([Item("long", options.file)], skip_copies=options.level).indexed, 1)

        def query() -> None:
            with options.file.open("rb") as file:
                expect(server.http("POST", "/v1/query", file)["hits"][0]["id"], "long")

        db.query(picture(0))  # the server has then warmed up
        measure("alone", lambda: time.sleep(10), server, db, seeds)
        measure("index over gRPC", index, server, db, seeds)
        print(f"{options.file.stat().st_size:,} bytes, {getattr(db.get('long'), 'frames', 0):,} frames")
        measure("query over HTTP", query, server, db, seeds)


if __name__ == "__main__":
    main()
