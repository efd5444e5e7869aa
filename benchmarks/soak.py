"""Many clients mix queries, writes, bad pictures and abandoned calls against one server, on loopback.

    python benchmarks/soak.py [--seconds 300] [--clients 64] [--json]

It starts its own server on a temporary database and checks every answer. It exits with status 1 on a
wrong answer, a failed health check, memory that keeps rising, or an inconsistent database afterwards.
"""

import argparse
import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from PIL import Image

from palettedb_client import BusyError, Client, DeadlineError, Item, PictureError, connect

OWN_PICTURES = 4  # each client writes only its own ids, so it knows what the database must say of them
HEALTH_SECONDS = 5.0
LEVEL = 1.10  # the last quarter's memory over the second quarter's
LEVEL_AFTER_SECONDS = 60  # a shorter run ends before the threads and their heaps have all been made


def picture(seed: int, side: int = 256, quality: int = 90) -> bytes:
    """Blotches of colour. Different seeds give unrelated pictures."""
    blotches = Image.frombytes("RGB", (12, 9), Random(seed).randbytes(12 * 9 * 3))
    file = io.BytesIO()
    blotches.resize((side, side * 3 // 4), Image.Resampling.BICUBIC).save(file, "JPEG", quality=quality)
    return file.getvalue()


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")


class Tally:
    """The duration of each checked step by kind, and what went wrong."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.faults: list[str] = []

    def attempt(self, kind: str, step: Callable[[], None]) -> None:
        started = time.perf_counter()
        try:
            step()
        except Exception as error:
            self.faults.append(f"{kind}: {error!r}")
        self.seconds[kind].append(time.perf_counter() - started)


class Visitor:
    """One client."""

    def __init__(self, number: int, address: str, copies: list[bytes]) -> None:
        self.stored: set[str] = set()
        self._number = number
        self._random = Random(number)
        self._copies = copies
        seeds = range(10**6 + number * OWN_PICTURES, 10**6 + (number + 1) * OWN_PICTURES)
        self._own = {f"own/{seed}": picture(seed) for seed in seeds}
        self._db = connect(address)
        self._hasty = connect(address, timeout=0.02, job_timeout=0.05)

    def run(self, until: float, tally: Tally) -> None:
        steps = {"query": self.query, "write": self.write, "bad picture": self.bad, "abandoned": self.abandon}
        with self._db, self._hasty:
            while time.monotonic() < until:
                (kind,) = self._random.choices(list(steps), weights=(70, 14, 8, 8))
                tally.attempt(kind, steps[kind])

    def query(self) -> None:
        number = self._random.randrange(len(self._copies))
        method = self._random.choice(("auto", "auto", "similar"))
        where = self._random.choice((None, {"even": number % 2 == 0}))
        hit = self._db.query(self._copies[number], method=method, where=where)[0]
        expect((hit.id, hit.is_copy), (f"fixed/{number}", method == "auto"))
        expect(hit.metadata, {"even": number % 2 == 0})

    def write(self) -> None:
        """Add, replace, relabel or delete a picture, and see the change in the very next query."""
        id, file = self._random.choice(list(self._own.items()))
        metadata = {"client": self._number, "stamp": self._random.getrandbits(60)}
        action = self._random.choice(("replace", "relabel", "delete")) if id in self.stored else "add"
        if action == "delete":
            expect(self._db.delete(id), 1)
            self.stored.remove(id)
        elif action == "relabel":
            self._db.set_metadata(id, metadata)
        else:
            expect(self._db.index([Item(id, file, metadata)]).indexed, 1)
            self.stored.add(id)
        copies = [(hit.id, hit.metadata) for hit in self._db.query(file, method="copies")]
        expect(copies, [(id, metadata)] if id in self.stored else [])

    def bad(self) -> None:
        whole = self._random.choice(self._copies)
        broken = {"damaged": whole[: len(whole) // 2], "not_a_picture": b"<html>", "empty": b""}
        reason, file = self._random.choice(list(broken.items()))
        expect([failure.reason for failure in self._db.index([Item("bad", file)]).failed], [reason])
        try:
            self._db.query(file)
        except PictureError as error:
            expect(error.reason, reason)
        else:
            expect("hits", reason)

    def abandon(self) -> None:
        with suppress(DeadlineError):
            if self._random.random() < 0.5:
                self._hasty.query_batch(self._copies[:32], exact=True)
            else:
                try:
                    self._hasty.evaluate(samples=5000)
                except BusyError as error:  # only a few long jobs run at once
                    expect(error.reason, "overloaded")


@contextmanager
def serving(folder: Path) -> Iterator[tuple["subprocess.Popen[str]", str]]:
    command = [
        sys.executable,
        "-m",
        "palettedb_cli",
        "serve",
        str(folder),
        "--port",
        "0",
        "--log-level",
        "error",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server, server.stdout.readline().partition("://")[2].strip()
        finally:
            server.terminate()


def private_megabytes(pid: int) -> float:
    """Resident memory without the database's file, which the kernel can drop at will. Linux only."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) / 1000


def check_health(channel: grpc.Channel) -> None:
    answer = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(), timeout=HEALTH_SECONDS
    )
    expect(answer.status, health_pb2.HealthCheckResponse.SERVING)


def check_contents(db: Client, ids: set[str]) -> None:
    expect(set(db.ids()) ^ ids, set())
    expect(db.check().problems, ())


def soak(seconds: float, clients: int, pictures: int) -> dict[str, Any]:
    tally, memory = Tally(), []
    fixed = [Item(f"fixed/{n}", picture(n), {"even": n % 2 == 0}) for n in range(pictures)]
    copies = [picture(n, side=200, quality=70) for n in range(pictures)]
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch, "db")) as (server, address):
        with connect(address) as db, grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as probe:
            expect(db.index(fixed).indexed, pictures)
            visitors = [Visitor(number, address, copies) for number in range(clients)]
            until = time.monotonic() + seconds
            with ThreadPoolExecutor(clients) as pool:
                runs = [pool.submit(visitor.run, until, tally) for visitor in visitors]
                while time.monotonic() < until:
                    tally.attempt("health", partial(check_health, probe))
                    memory.append(private_megabytes(server.pid))
                    time.sleep(0.2)
            for run in runs:
                run.result()
            ids = {item.id for item in fixed}.union(*(visitor.stored for visitor in visitors))
            tally.attempt("final check", partial(check_contents, db, ids))
        server.terminate()
        tally.attempt("drain", lambda: expect(server.wait(60), 0))
    count = len(memory)
    quarters = [statistics.median(memory[n * count // 4 : (n + 1) * count // 4 + 1]) for n in range(4)]
    if seconds >= LEVEL_AFTER_SECONDS and quarters[3] > LEVEL * quarters[1]:
        tally.faults.append(f"memory rose from {quarters[1]:.0f} to {quarters[3]:.0f} MB")
    return {
        "calls": {kind: summary(durations) for kind, durations in sorted(tally.seconds.items())},
        "private_mb_by_quarter": [round(quarter) for quarter in quarters],
        "faults": tally.faults,
    }


def summary(durations: list[float]) -> dict[str, float]:
    ms = sorted(1000 * duration for duration in durations)
    return {
        "count": len(ms),
        "median_ms": ms[len(ms) // 2],
        "p99_ms": ms[len(ms) * 99 // 100],
        "max_ms": ms[-1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--pictures", type=int, default=1000, help="stored before the load begins")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    report = soak(options.seconds, options.clients, options.pictures)
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        print(f"{'Step':12}{'Count':>8}{'Median ms':>11}{'p99 ms':>9}{'Most ms':>9}")
        for kind, figures in report["calls"].items():
            print("{:12}{:8}{:11.1f}{:9.1f}{:9.1f}".format(kind, *figures.values()))
        print("The server's private memory by quarter, MB:", *report["private_mb_by_quarter"])
        print(f"{len(report['faults'])} faults", *report["faults"][:20], sep="\n  ")
    sys.exit(bool(report["faults"]))


if __name__ == "__main__":
    main()
