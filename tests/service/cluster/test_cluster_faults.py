"""Seeded faults among real processes, under writers and readers, checked against what was acknowledged.

CLUSTER_FAULTS says how many.
"""

import os
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import local_cluster

import palettedb
import palettedb_client
from forking import forking
from palettedb_core import Item, UnavailableError
from pictures import jpeg

FAULTS = int(os.environ.get("CLUSTER_FAULTS", "8"))
FIRST = ("promotion", "freeze", "wipe", "restart")
KINDS = ("kill",) * 4 + ("pause",) * 4 + ("wipe",) * 3 + ("restart",) * 3 + ("promotion", "freeze", "shard")
WRITERS, IDS, SIZE = 3, 12, (32, 24)
PACE_SECONDS = 0.25


class Run:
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
        random = Random(writer)
        with palettedb_client.connect(self.addresses) as db:
            while not self.ended.wait(PACE_SECONDS):
                id = f"{writer}/{random.randrange(IDS)}"
                history = self.histories[id]
                verb = random.choice(("index", "update", "delete", "filter")) if history[-1] else "index"
                history.append(version := len(history) if verb in ("index", "update") else None)
                while not self._attempt(db, verb, id, version):
                    self.tally["writes sent again"] += 1
                    time.sleep(PACE_SECONDS)
                self.acknowledged[id] = len(history) - 1
                self.tally["writes"] += 1

    def _attempt(self, db, verb, id, version):
        try:
            if verb == "index":
                assert db.index([Item(id, jpeg(version, SIZE), {"v": version, "id": id})]).indexed == 1
            elif verb == "update":
                db.update_metadata(id, {"v": version})
            else:
                db.delete(id) if verb == "delete" else db.delete(where={"id": id})
        except UnavailableError:
            return False
        return True

    def read(self):
        with palettedb_client.connect(self.addresses) as db:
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
        hits = db.query(jpeg(0, SIZE), 1000, "gmrf", exact=True)
        seen = {hit.id: hit.metadata["v"] for hit in hits}
        assert len(seen) == len(hits)
        for id, history in self.histories.items():
            assert seen.get(id) in history[before[id] :], id


def strike(kind, run, postgres, servers, random):
    server = random.choice(servers)
    if kind in ("pause", "freeze"):
        with server.frozen():  # a freeze outlasts the patience of its clients
            time.sleep(random.uniform(0.2, 2.5) if kind == "pause" else 8)
    elif kind in ("kill", "wipe"):
        if kind == "wipe" and random.random() < 0.5:
            shutil.rmtree(server.folder, ignore_errors=True)
            time.sleep(1)
        else:
            server.kill()
            if kind == "wipe":
                shutil.rmtree(server.folder)
            server.start()
            server.wait()
    elif kind == "shard":
        with run.outage():
            both = servers[random.randrange(2) :: 2]
            for step in ("kill", "start", "wait"):
                for each in both:
                    getattr(each, step)()
    else:
        with run.outage():
            postgres.fail_over() if kind == "promotion" else (postgres.stop(), postgres.start())


def test_faults_lose_nothing_bring_nothing_back_and_fail_no_query(installed, tmp_path):
    random = Random(16)
    with (
        forking() as make,
        local_cluster.Postgres(standby=True) as postgres,
        local_cluster.servers(tmp_path, postgres.url(), *("0/2", "1/2") * 2, make=make) as servers,
        ThreadPoolExecutor(WRITERS + 2) as pool,
    ):
        run = Run(",".join(server.address for server in servers))
        clients = [
            *(pool.submit(run.write, n) for n in range(WRITERS)),
            pool.submit(run.read),
            pool.submit(run.read),
        ]
        try:
            for number in range(FAULTS):
                time.sleep(random.uniform(0.3, 1))
                kind = FIRST[number] if number < len(FIRST) else random.choice(KINDS)
                strike(kind, run, postgres, servers, random)
                run.tally[kind] += 1
                print(number, kind, time.strftime("%T"), flush=True)
                for client in clients:
                    assert not client.done(), (number, kind, client.result())
        finally:
            run.ended.set()
        for client in clients:
            client.result()
        for server in servers:
            with palettedb_client.connect(server.address) as db:
                run.check(db)
                assert db.check().problems == ()
        expected = sorted(id for id, history in run.histories.items() if history[-1])
        held = []
        for server in servers:
            server.kill()
            assert postgres.password not in (log := server.log.read_text()) and "Traceback" not in log
            with palettedb.open(next(server.folder.glob("*of2")), create=False) as copy:
                held += copy.ids()
        assert sorted(held) == sorted(2 * expected)
    assert run.tally["writes"] > FAULTS < run.tally["queries"]
    print(dict(run.tally))
