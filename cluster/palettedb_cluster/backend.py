"""A node as what a server serves: its collections, its calls for peers, and its metrics."""

import ipaddress
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

import palettedb
from palettedb.collection.schema import Choice
from palettedb_client import Options
from palettedb_client.settings import parse_settings
from palettedb_cluster import peers
from palettedb_cluster.database import ClusterDatabase
from palettedb_cluster.ledger import catalog
from palettedb_cluster.ledger.members import SERVING
from palettedb_cluster.node import Node, Role
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, PaletteDBError
from palettedb_core.validation import brief
from palettedb_proto.wire import ALREADY_EXISTS
from palettedb_server.collections import Collections, GaugeSource, SingleDatabase, name_needed
from palettedb_server.gate import CallKind
from palettedb_server.process import Backend
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_storage import staging_folder

_POLL_SECONDS = 0.05


class _Unnamed(SingleDatabase):
    """The one database of a cluster without `--collections`."""

    def __init__(self, node: Node) -> None:
        super().__init__(ClusterDatabase(node, ""))
        self._node = node

    def scratch(self, name: str) -> Path:
        return self._node.follower.cache.scratch()

    def gauges(self) -> list[GaugeSource]:
        return [GaugeSource("pictures", "Stored pictures", self._db.count), _disk(self._node)]


class _Named(Collections):
    """A cluster's named collections."""

    are_named = share_files = True

    def __init__(self, node: Node) -> None:
        self._node, self._postgres = node, node.ledger.postgres

    def use(self, name: str) -> AbstractContextManager[PaletteDB]:
        if not name:
            raise name_needed()
        return nullcontext(ClusterDatabase(self._node, name))

    def scratch(self, name: str) -> Path:
        return self._node.follower.cache.scratch()

    def names(self) -> list[str]:
        return sorted(head.name for head, _ in catalog.heads(self._postgres, has_names=True))

    def create(self, name: str, features: list[str] | None = None, thumbnails: bool = True) -> None:
        if not catalog.create(self._postgres, name, Choice.checked(features, thumbnails).schema()):
            raise InvalidArgumentError(f"the collection {brief(name)} already exists", ALREADY_EXISTS)

    def drop(self, name: str) -> None:
        catalog.drop(self._postgres, name)
        self._node.follower.wake()

    def gauges(self) -> list[GaugeSource]:
        return [GaugeSource("collections", "Collections", lambda: len(self.names())), _disk(self._node)]


def _disk(node: Node) -> GaugeSource:
    return GaugeSource("disk_bytes", "Size of this server's copies", node.follower.cache.disk_bytes)


class _Servers(Collector):
    """The metrics of every server's state and lag."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["address", "shard"]
        lag = GaugeMetricFamily(
            "palettedb_server_lag", "Writes that a server has yet to apply", labels=labels
        )
        serving = GaugeMetricFamily("palettedb_server_serving", "1 if it is up and caught up", labels=labels)
        with suppress(PaletteDBError):
            for each in self._node.peers.refresh().servers:
                lag.add_metric(named := [each.address, f"{each.shard}/{each.shards}"], each.lag)
                serving.add_metric(named, each.state == SERVING)
        yield from (lag, serving)


@contextmanager
def member(
    folder: Path, url: str, role: Role, settings: Settings, advertise: str | None, tls: Options
) -> Iterator[Backend]:
    """A server's backend in the cluster at `url`. `tls` has the `ca`, `cert` and `key` for its peers."""
    if advertise is None and _is_wildcard(settings.host):
        raise InvalidArgumentError(f"with --host {settings.host}, --advertise must say where peers reach it")
    if advertise is not None and ("/" in advertise or "," in advertise):
        raise InvalidArgumentError("--advertise takes one HOST:PORT")
    if settings.tokens and not settings.tokens.for_peers and role.shard.of > 1:
        raise InvalidArgumentError(
            "to call its peers, a server needs a token that is not limited to collections"
        )
    given: Options = {"insecure": settings.insecure}
    if settings.tls_cert:
        given |= {**tls, "tls": True}
    if settings.tls_client_ca and not tls.get("cert"):
        given |= {"cert": settings.tls_cert, "key": settings.tls_key}

    def attach(server: Server) -> None:
        def options() -> Options:
            return {**given, "token": server.gate.tokens.for_peers}

        lanes = server.gate.lanes
        by_method = {peers.QUICK: lanes.peers, peers.LONG: lanes.jobs, peers.LARGE: lanes.long_peers}
        verbs = [CallKind(method, lane, reads=True) for method, lane in by_method.items()]
        server.add_calls(peers.SERVICE, verbs, node.serve_peer)
        server.metrics.registry.register(_Servers(node))
        node.join(parse_settings(advertise or server.address, options()).address, options)

    def warm_up() -> dict[str, int]:
        with (
            staging_folder(node.follower.cache.scratch()) as empty,
            palettedb.open(empty) as db,
        ):
            db.warm_up()
        return {"writes": wait_until_ready(node)}

    with closing(Node(folder, url, role)) as node:
        collections = _Named(node) if role.has_names else _Unnamed(node)
        yield Backend(collections, warm_up, attach, node.is_healthy, lambda: node.peers.reload())


def wait_until_ready(node: Node) -> int:
    node.is_warm = True
    while not node.follower.is_ready:
        checkpoint()
        time.sleep(_POLL_SECONDS)
    with suppress(PaletteDBError):  # the next beat then tells the others
        node.beat()
    return node.follower.applied


def _is_wildcard(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return not host
