"""The clients of the soak run. Each checks every answer that it gets."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from random import Random

from benchmarks.service.launch import Running, expect, picture
from palettedb_client import BusyError, DeadlineError, Item, NotFoundError, PictureError, connect

SHARED = "shared"  # the collection that all of them use
OWN_PICTURES = 4  # each client writes only its own ids, so it knows what the database must say of them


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

    def __init__(self, number: int, server: Running, copies: list[bytes]) -> None:
        self.stored: set[str] = set()
        self.stamp: int | None = None
        self._number = number
        self._random = Random(number)
        self._copies = copies
        seeds = range(10**6 + number * OWN_PICTURES, 10**6 + (number + 1) * OWN_PICTURES)
        self._own = {f"own/{seed}": picture(seed) for seed in seeds}
        self._server = server
        self._db = connect(server.address, collection=SHARED)
        self._hasty = connect(server.address, collection=SHARED, timeout=0.02, job_timeout=0.05)

    def run(self, until: float, tally: Tally) -> None:
        steps = {"query": self.query, "write": self.write, "bad picture": self.bad, "abandoned": self.abandon}
        steps |= {"http": self.http, "tenant": self.tenant, "race": self.race}
        with self._db, self._hasty:
            while time.monotonic() < until:
                (kind,) = self._random.choices(list(steps), weights=(50, 14, 7, 7, 14, 3, 5))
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

    def http(self) -> None:
        """Query by group, and merge a field into a record that every client edits."""
        number, field = self._random.randrange(len(self._copies)), f"client {self._number}"
        even = {"even": {"exists": True}}
        asked = {"collection": SHARED, "where": even, "group_by": "even"}
        hits = self._server.http("POST", "/v1/query", self._copies[number], **asked)["hits"]
        expect((hits[0]["id"], len(hits)), (f"fixed/{number}", 2))
        self.stamp = self._random.getrandbits(60)
        changes = json.dumps({field: self.stamp}).encode()
        expect(self._server.http("PATCH", "/v1/metadata", changes, collection=SHARED, id="edited"), None)
        expect(self._db.count({field: self.stamp}), 1)

    def race(self) -> None:
        """Upload what others upload in the same second. The final check counts them."""
        second = int(time.monotonic())
        item = Item(f"race/{second}/{self._number}", picture(2 * 10**6 + second), {"second": second})
        report = self._db.index([item], skip_copies=True, among={"second": second})
        expect((report.indexed + len(report.skipped), self._db.count({"second": second})), (1, 1))
        self.stored |= {item.id} if report.indexed else set()

    def tenant(self) -> None:
        """The whole life of a collection of its own."""
        name, files = f"client-{self._number}", self._copies[:3]
        with connect(self._server.address, collection=name) as db:
            db.create_collection(name)
            items = [Item(str(n), file, {"n": n}) for n, file in enumerate(files)]
            expect(db.index(items, skip_copies=True).indexed, len(files))
            db.update_metadata("0", {"n": None})
            expect(db.delete(where={"n": {"gte": 2}}), 1)
            expect([hit.id for hit in db.query(files[0], offset=1)], ["1"])
            db.drop_collection(name)
            with suppress(NotFoundError):
                expect(db.count(), "no collection")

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
