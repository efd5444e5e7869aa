"""Through a server on loopback. The clients are threads of this process, so they share the server's cores."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import palettedb
from benchmarks.distractors import collages
from benchmarks.million.setting import Setting, in_turns, table
from benchmarks.million.work import milliseconds
from benchmarks.service.launch import serving
from palettedb_client import Client, Item, connect

SECONDS = 8
BATCH = 64


def _overhead(path: Path, client: Client, files: Sequence[bytes]) -> None:
    with palettedb.open(path) as db:
        db.query_batch(files)
        client.query_batch(files)
        rows = []
        for method in ("auto", "similar"):
            works = {
                name: partial(api.query, method=method) for name, api in (("here", db), ("there", client))
            }
            here, there = (np.median(each) for each in in_turns(works, files[:1500]).values())
            rows.append((f"`{method}`", here, there, there - here))
    table(("Median, ms", "Embedded", "Over gRPC", "Added"), rows)


def _load(client: Client, files: Sequence[bytes], clients: int) -> tuple[float, float, float]:
    end = time.monotonic() + SECONDS

    def ask(number: int) -> list[float]:
        times, mine = [], cycle(files[number::clients])
        while time.monotonic() < end:
            times.append(milliseconds(client.query, next(mine)))
        return times

    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(ask, range(clients))))
    return len(times) / (time.monotonic() - end + SECONDS), np.median(times), np.percentile(times, 99)


@contextmanager
def _indexing(client: Client, files: Sequence[bytes], added: list[int]) -> Iterator[None]:
    stop = threading.Event()

    def write() -> None:
        prefix, pictures = time.time(), cycle(files)
        for batch in count():
            if stop.is_set():
                return
            items = [Item(f"added/{prefix}/{batch}/{number}", next(pictures)) for number in range(BATCH)]
            added.append(client.index(items).indexed)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
            writer.result()


def run(setting: Setting) -> None:
    files, fresh = setting.files, [file for _, file in collages(setting.sources, 4096, 10**9)]
    with TemporaryDirectory(dir=setting.workspace) as scratch:
        with palettedb.open(setting.large) as db:
            db.backup(copy := Path(scratch, "copy.db"))
        with serving(copy) as server, connect(server.address) as client:
            _overhead(copy, client, files)
            rows = []
            for writing in (False, True):
                for clients in (1, 8, 64):
                    added: list[int] = []
                    with _indexing(client, fresh, added) if writing else nullcontext():
                        rate, median, p99 = _load(client, files, clients)
                    rows.append((clients, round(sum(added) / SECONDS), round(rate), median, p99))
    table(("Clients", "Pictures indexed a second", "Queries a second", "Median, ms", "p99, ms"), rows)
