"""Many clients mix queries, writes, races, collections and bad calls, over gRPC and HTTP on loopback.

    python benchmarks/soak.py [--seconds 300] [--clients 64] [--json]

It starts its own server on a temporary folder and checks every answer. It exits with status 1 on a
wrong answer, a failed health check, memory that keeps rising, or an inconsistent database afterwards.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

if not __package__:  # run as a file
    sys.path[0] = str(Path(__file__).parents[1])

from benchmarks.service.launch import expect, picture, serving
from benchmarks.service.visitors import SHARED, Tally, Visitor
from palettedb_client import Client, Item, connect

HEALTH_SECONDS = 5.0
LEVEL = 1.10  # the last quarter's memory over the second quarter's
LEVEL_AFTER_SECONDS = 60  # a shorter run ends before the threads and their heaps have all been made


def check_health(channel: grpc.Channel) -> None:
    answer = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(), timeout=HEALTH_SECONDS
    )
    expect(answer.status, health_pb2.HealthCheckResponse.SERVING)


def check_contents(db: Client, ids: set[str], visitors: list[Visitor]) -> None:
    stamps = {
        f"client {number}": each.stamp for number, each in enumerate(visitors) if each.stamp is not None
    }
    expect(getattr(db.get("edited"), "metadata", None), stamps)
    expect(db.collections(), [SHARED])
    expect(set(db.ids()) ^ ids, set())
    expect(db.check().problems, ())


def soak(seconds: float, clients: int, pictures: int) -> dict[str, Any]:
    tally, memory = Tally(), []
    fixed = [Item(f"fixed/{n}", picture(n), {"even": n % 2 == 0}) for n in range(pictures)]
    fixed.append(Item("edited", picture(pictures)))
    copies = [picture(n, side=200, quality=70) for n in range(pictures)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(Path(scratch), "--collections") as server,
        connect(server.address, collection=SHARED) as db,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as probe,
    ):
        db.create_collection(SHARED)
        expect(db.index(fixed).indexed, len(fixed))
        visitors = [Visitor(number, server, copies) for number in range(clients)]
        until = time.monotonic() + seconds
        with ThreadPoolExecutor(clients) as pool:
            runs = [pool.submit(visitor.run, until, tally) for visitor in visitors]
            while time.monotonic() < until:
                tally.attempt("health", partial(check_health, probe))
                memory.append(server.megabytes())
                time.sleep(0.2)
        for run in runs:
            run.result()
        ids = {item.id for item in fixed}.union(*(visitor.stored for visitor in visitors))
        tally.attempt("final check", partial(check_contents, db, ids, visitors))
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
