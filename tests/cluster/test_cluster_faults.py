"""Seeded faults among real processes and their links, under a workload that checks every answer.

CLUSTER_FAULTS says how many, and CLUSTER_SEED which.
"""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from random import Random

import grpc
import local_cluster

import palettedb
import palettedb_client
from forking import forking
from links import BACK, BOTH, OUT
from network import GRACE_SECONDS, Network, spoiling
from serving import is_healthy, wait_until
from workload import READ_TIMEOUT, SLACK_SECONDS, WRITE_TIMEOUT, WRITERS, Workload

FAULTS, SEED = int(os.environ.get("CLUSTER_FAULTS", "10")), int(os.environ.get("CLUSTER_SEED", "22"))
FIRST = (
    "promotion",
    "freeze",
    "wipe",
    "restart",
    "strand",
    "postgres link",
    "client link",
    "peer link",
    "stop",
)
KINDS = (
    *("kill", "pause", "wipe", "restart") * 2,
    *("promotion", "freeze", "shard"),
    *("postgres link", "client link", "peer link") * 5,
    *("strand", "stop") * 3,
)
SILENT_SECONDS = 5  # after which a server without PostgreSQL is unhealthy
RECOVERY_SECONDS = 15
WRITES = ("Index", "FindUnchanged", "UpdateMetadata", "Delete", "Count")


def serves(server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        return is_healthy(channel)


class Faults:
    def __init__(self, work, postgres, network):
        self.work, self.postgres, self.network, self.random = work, postgres, network, Random(SEED)
        self.freezes, self.slowest_stop = [], 0.0

    def strike(self, kind):
        """Then every server must be healthy again, and the one that it struck must answer rightly."""
        server = self.random.choice(self.network.servers)
        getattr(self, kind.replace(" ", "_"))(server)
        for each in self.network.servers:
            wait_until(lambda each=each: serves(each), RECOVERY_SECONDS)
        with palettedb_client.connect(server.address) as db:
            self.work.check(db)

    def pause(self, server, seconds=None):
        began = time.time()
        with server.frozen():
            time.sleep(seconds or self.random.uniform(0.2, 2.5))
        self.freezes.append((server, began, time.time()))

    def freeze(self, server):
        self.pause(server, 8)  # which outlasts the patience of its clients

    def kill(self, server, and_wipe=False):
        server.kill()
        if and_wipe:
            shutil.rmtree(server.folder)
        server.start()
        server.wait()

    def wipe(self, server):
        if self.random.random() < 0.5:
            return self.kill(server, and_wipe=True)
        shutil.rmtree(server.folder, ignore_errors=True)
        time.sleep(1)

    def shard(self, server):
        with self.work.outage():
            for step in ("kill", "start", "wait"):
                for each in self.network.other_shard(server):
                    getattr(each, step)()

    def restart(self, server):
        with self.work.outage():
            self.postgres.stop()
            self.postgres.start()

    def promotion(self, server):
        with self.work.outage():
            self.postgres.fail_over()

    def client_link(self, server):
        self._harmless_to_health(server, self.network.from_clients[server])

    def peer_link(self, server):
        peer = self.random.choice(self.network.other_shard(server))
        self._harmless_to_health(server, self.network.to_peers[server][peer])

    def postgres_link(self, server):
        how = self.random.choice(("cut", "black hole", "slow", "hang"))
        with self._spoiling(self.network.to_postgres[server], how):
            time.sleep(seconds := self._seconds())
            if how in ("slow", "hang"):
                wait_until(lambda: serves(server), RECOVERY_SECONDS)
            elif seconds > SILENT_SECONDS + SLACK_SECONDS:
                assert not serves(server)
                self.work.tally["unhealthy when cut off"] += 1

    def strand(self, server):
        """It loses its clients and PostgreSQL with writes in hand, and then gets PostgreSQL back first."""
        with ExitStack() as clients:
            with self._spoiling(self.network.to_postgres[server], "black hole"):
                time.sleep(1)
                clients.enter_context(self.network.from_clients[server].cut([BACK]))
                time.sleep(1.5)
            time.sleep(2)

    def stop(self, server):
        """SIGTERM, while one of its links is bad."""
        peer = self.random.choice(self.network.other_shard(server))
        links = self.network.to_postgres[server], [self.network.from_clients[server]]
        chosen = self.random.choice((*links, links[0], [self.network.to_peers[server][peer]]))
        with self._spoiling(chosen, self.random.choice(("cut", "black hole", "slow"))):
            time.sleep(self.random.uniform(0.5, 4))
            self.terminate(server)
        server.start()
        server.wait()

    def terminate(self, server):
        began = time.monotonic()
        server.terminate(GRACE_SECONDS)
        self.slowest_stop = max(self.slowest_stop, time.monotonic() - began)
        assert json.loads(server.log.read_text().splitlines()[-1])["event"] == "stopped"

    def _harmless_to_health(self, server, link):
        with self._spoiling([link], self.random.choice(("cut", "black hole", "slow"))):
            time.sleep(self._seconds())
            assert serves(server)

    def _spoiling(self, links, how):
        directions = self.random.choice(([OUT], [BACK], BOTH))
        self.work.tally[f"links: {how}"] += 1
        print("  ", how, *directions, flush=True)
        return spoiling(links, how, directions, self.random)

    def _seconds(self):
        return self.random.choice((self.random.uniform(0.5, 5), self.random.uniform(7, 10)))


def late_calls(server, freezes):
    """Those that it worked on past their deadline, unless it was frozen meanwhile."""
    for entry in map(json.loads, server.log.read_text().splitlines()):
        if entry["event"] == "call":
            ended, seconds = datetime.fromisoformat(entry["time"]).timestamp(), entry["ms"] / 1000
            was_frozen = any(it is server and a < ended and ended - seconds < b for it, a, b in freezes)
            timeout = WRITE_TIMEOUT if entry["method"] in WRITES else READ_TIMEOUT
            if seconds > timeout + SLACK_SECONDS and not was_frozen:
                yield entry


def test_faults_lose_nothing_bring_nothing_back_and_fail_no_query(installed, tmp_path):
    with (
        forking() as make,
        local_cluster.Postgres(standby=True) as postgres,
        Network(tmp_path, postgres, make) as network,
        ThreadPoolExecutor(WRITERS + 2) as pool,
    ):
        for server in network.servers:
            server.wait()
        work = Workload(network.addresses)
        faults = Faults(work, postgres, network)
        clients = [
            *(pool.submit(work.write, n) for n in range(WRITERS)),
            *(pool.submit(work.read) for _ in "ab"),
        ]
        try:
            for number in range(FAULTS):
                time.sleep(faults.random.uniform(0.3, 1))
                kind = FIRST[number] if number < len(FIRST) else faults.random.choice(KINDS)
                print(number, kind, time.strftime("%T"), flush=True)
                faults.strike(kind)
                work.tally[kind] += 1
                for client in clients:
                    assert not client.done(), (number, kind, client.result())
        finally:
            work.ended.set()
        for client in clients:
            client.result()
        for server in network.servers:
            with palettedb_client.connect(server.address) as db:
                work.check(db)
                assert db.check().problems == ()
        expected = sorted(id for id, history in work.histories.items() if history[-1])
        held = []
        for server in network.servers:
            faults.terminate(server)
            assert postgres.password not in (log := server.log.read_text()) and "Traceback" not in log
            assert list(late_calls(server, faults.freezes)) == []
            with palettedb.open(next(server.folder.glob("*of2")), create=False) as copy:
                held += copy.ids()
        assert sorted(held) == sorted(2 * expected)
    assert work.tally["writes"] > FAULTS < work.tally["queries"]
    print(dict(work.tally), f"The slowest stop took {faults.slowest_stop:.1f} s.")
