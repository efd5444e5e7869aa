"""What one tenant's stalled uploads cost another: its median write and query, without and with them.

    python -m benchmarks.service.stalls [--stalled 200] [--calls 100] [--rounds 3]

That many writes are stalled, and as many queries. Rounds alternate, so that a drift touches both sides.
"""

import argparse
import http.client
import multiprocessing
import queue
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

import grpc

from benchmarks.service.launch import Running, expect, picture, serving
from palettedb_client import Client, Item, connect
from palettedb_proto import wire

STORED = 200
SETTLE_SECONDS = 1.0


def stall(server: Running, protocol: str, uploads: int, parent: Connection) -> None:
    """Begins the uploads, says so, and hangs up when told to."""
    with ExitStack() as calls:
        channel = calls.enter_context(grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]))
        for verb in ("Index", "Query") * uploads:
            if protocol == "gRPC":
                body: queue.SimpleQueue[None] = queue.SimpleQueue()
                method = channel.stream_unary(f"/{wire.SERVICE.full_name}/{verb}")
                call = method.future(iter(body.get, None), metadata=[(wire.COLLECTION_HEADER, "loud")])
                calls.callback(body.put, None)
                calls.callback(call.cancel)
            else:
                link = calls.enter_context(closing(http.client.HTTPConnection(server.http_address)))
                path = f"/v1/{verb.lower()}?collection=loud"
                link.request("POST", path, bytes(1000), {"Content-Length": "1000000"})
        parent.send(None)
        parent.recv()


@contextmanager
def stalling(server: Running, protocol: str, uploads: int) -> Iterator[None]:
    """From another process, so that its threads do not slow the client that is timed."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=stall, args=(server, protocol, uploads, theirs), daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    yield
    ours.send(None)
    process.join()


def steps(server: Running, db: Client, protocol: str) -> dict[str, Callable[[str, bytes], object]]:
    """Each gives 1 if it went well."""
    if protocol == "gRPC":
        return {
            "write": lambda id, file: db.index([Item(id, file)]).indexed,
            "query": lambda id, file: db.query(file)[0].id == id,
        }
    return {
        "write": lambda id, file: server.http("POST", "/v1/index", file, id=id, collection="quiet")[
            "indexed"
        ],
        "query": lambda id, file: (
            server.http("POST", "/v1/query", file, collection="quiet")["hits"][0]["id"] == id
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stalled", type=int, default=200)
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    seeds = count(STORED)
    with (
        tempfile.TemporaryDirectory() as root,
        serving(Path(root), "--collections") as server,
        connect(server.address, collection="quiet") as db,
    ):
        db.create_collection("loud")
        db.create_collection("quiet")
        db.index(Item(str(seed), picture(seed)) for seed in range(STORED))
        for protocol in ("gRPC", "HTTP"):
            times: dict[tuple[str, bool], list[float]] = defaultdict(list)
            for is_stalled in (False, True) * options.rounds:
                with stalling(server, protocol, options.stalled) if is_stalled else nullcontext():
                    time.sleep(SETTLE_SECONDS)
                    for _ in range(options.calls):
                        seed = next(seeds)
                        files = {"write": picture(seed), "query": picture(seed, 200, 70)}
                        for kind, step in steps(server, db, protocol).items():
                            began = time.perf_counter()
                            expect(step(str(seed), files[kind]), 1)
                            times[kind, is_stalled].append(1000 * (time.perf_counter() - began))
            for kind in ("write", "query"):
                usual, beside = (statistics.median(times[kind, is_stalled]) for is_stalled in (False, True))
                print(
                    f"{protocol} {kind}: {usual:.1f} ms alone, {beside:.1f} ms beside {options.stalled} "
                    f"stalled uploads: {beside / usual:.2f} times"
                )


if __name__ == "__main__":
    main()
