"""Writers and readers of a cluster, whose every answer is checked against what was acknowledged."""

import threading
import time
from collections import Counter
from contextlib import contextmanager
from random import Random

import palettedb_client
from palettedb_core import BusyError, DeadlineError, Item, UnavailableError
from pictures import jpeg

WRITERS, IDS, SIZE = 3, 12, (32, 24)
PACE_SECONDS = 0.25
WRITE_TIMEOUT, READ_TIMEOUT = 8, 30  # so that some writes meet their deadline, and no read need
SLACK_SECONDS = 2


class Workload:
    """An id has one writer, so its history is a list: its version after each write, or None."""

    def __init__(self, addresses):
        self.addresses, self.ended, self.tally = addresses, threading.Event(), Counter()
        self.histories = {f"{writer}/{n}": [None] for writer in range(WRITERS) for n in range(IDS)}
        self.acknowledged = dict.fromkeys(self.histories, 0)
        self.outages = 0  # rises at the start and at the end of each, and so is odd during one

    @contextmanager
    def outage(self):
        self.outages += 1
        yield
        self.outages += 1

    def write(self, writer):
        """It mostly stays with one id, so that an attempt that lands late has a later write to undo."""
        random, id = Random(writer), f"{writer}/0"
        with palettedb_client.connect(self.addresses, timeout=WRITE_TIMEOUT) as db:
            while not self.ended.wait(PACE_SECONDS):
                id = id if random.random() < 0.8 else f"{writer}/{random.randrange(IDS)}"
                history = self.histories[id]
                verb = random.choice(("index", "update", "delete", "filter")) if history[-1] else "index"
                version = len(history) if verb in ("index", "update") else None
                if verb == "index" and history[-2:-1] and random.random() < 0.5:
                    version = history[-2] or version  # as it was before, which a server may still hold
                history.append(version)
                while not self._attempt(db, verb, id, version):
                    self.tally["writes sent again"] += 1
                    time.sleep(PACE_SECONDS)
                self.acknowledged[id] = len(history) - 1
                self.tally["writes"] += 1

    def _attempt(self, db, verb, id, version):
        try:
            with _within(2 * WRITE_TIMEOUT):  # a verb takes up to two requests
                if verb == "index":
                    assert db.index([Item(id, jpeg(version, SIZE), {"v": version, "id": id})]).indexed == 1
                elif verb == "update":
                    db.update_metadata(id, {"v": version})
                else:
                    db.delete(id) if verb == "delete" else db.delete(where={"id": id})
        except (UnavailableError, DeadlineError, BusyError):
            return False
        return True

    def read(self):
        with palettedb_client.connect(self.addresses, timeout=READ_TIMEOUT) as db:
            while not self.ended.wait(PACE_SECONDS):
                outages = self.outages
                try:
                    self.check(db)
                    self.tally["queries"] += 1
                except UnavailableError:
                    if outages == self.outages and outages % 2 == 0:
                        raise
                    self.tally["queries refused in an outage"] += 1

    def check(self, db):
        """Each id is as it was acknowledged before the query, or as a write since then left it."""
        before = dict(self.acknowledged)
        with _within(READ_TIMEOUT):
            hits = db.query(jpeg(0, SIZE), 1000, "gmrf", exact=True)
        seen = {hit.id: hit.metadata["v"] for hit in hits}
        assert len(seen) == len(hits)
        for id, history in self.histories.items():
            assert seen.get(id) in history[before[id] :], id


@contextmanager
def _within(seconds):
    limit = time.monotonic() + seconds + SLACK_SECONDS
    try:
        yield
    finally:
        assert time.monotonic() < limit, "a call outlived its deadline"
