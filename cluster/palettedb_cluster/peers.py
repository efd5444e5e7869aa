"""Calls to the other servers, which treat this one as any client.

Each has a channel of its own, so that its certificate is checked against its own name, and so that a
failure comes back with its cause. gRPC keeps the connections alive, and makes them again.
"""

import queue
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import grpc

from palettedb.base_database import FEW_FRAMES
from palettedb_client import Options
from palettedb_client.settings import FAILING_OVER, parse_settings
from palettedb_cluster import codec
from palettedb_cluster.ledger.members import STATES, Members
from palettedb_cluster.requests import Envelope
from palettedb_cluster.shards import Shard
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, PaletteDBError, UnavailableError
from palettedb_proto import wire

SERVICE = "palettedb.cluster.Shard"
QUICK, LONG, LARGE = "Ask", "Work", "AskInChunks"
HEDGE_SECONDS = 1.0  # for each search, after which the next replica is asked too
_SHUNNED_SECONDS = 5.0
_POLL_SECONDS = 0.1
_RECONNECT_MS = 200
_LARGE_BYTES = 16 * 2**20  # past any still's


class Peers:
    """The other servers, and a channel to each. `options` gives a client's, anew after each `reload`."""

    def __init__(self, own: str, options: Callable[[], Options], read: Callable[[], Members]) -> None:
        self.own, self._options, self._read = own, options, read
        self.members = Members()
        self._channels: dict[str, tuple[grpc.Channel, tuple[tuple[str, str], ...]]] = {}
        self._retired: list[grpc.Channel] = []
        self._troubled: dict[str, float] = {}
        self._lock = threading.Lock()

    def refresh(self) -> Members:
        self.members = members = self._read()
        with self._lock:
            for address in self._channels.keys() - {each.address for each in members.servers}:
                self._channels.pop(address)[0].close()
                self._troubled.pop(address, None)
        return members

    def reload(self) -> None:
        """Calls under way keep their channels until the next time."""
        with self._lock:
            for channel in self._retired:
                channel.close()
            self._retired = [channel for channel, _ in self._channels.values()]
            self._channels = {}

    def close(self) -> None:
        self.reload()
        self.reload()

    def replicas(self, shard: Shard) -> list[str]:
        """The most promising first, and equals at random."""
        lately = time.monotonic() - _SHUNNED_SECONDS
        ranked = sorted(
            (
                self._troubled.get(each.address, lately) > lately,
                STATES.index(each.state),
                random.random(),
                each.address,
            )
            for each in self.members.replicas(shard)
            if each.address != self.own
        )
        return [address for *_, address in ranked]

    def shun(self, address: str) -> None:
        self._troubled[address] = time.monotonic()

    def send(self, address: str, method: str, parts: Sequence[bytes | memoryview]) -> "grpc.Future[bytes]":
        with self._lock:
            if address not in self._channels:
                settings = parse_settings(address, self._options())
                backoff = {"grpc.max_reconnect_backoff_ms": _RECONNECT_MS}
                options = list((dict(settings.channel_options) | FAILING_OVER | backoff).items())
                if settings.credentials is None:
                    channel = grpc.insecure_channel(address, options)
                else:
                    channel = grpc.secure_channel(address, settings.credentials, options)
                self._channels[address] = channel, settings.headers
            channel, headers = self._channels[address]
            path = f"/{SERVICE}/{method}"
            call: Any = channel.stream_unary(path) if method == LARGE else channel.unary_unary(path)
            body = codec.chunks_of(parts) if method == LARGE else b"".join(parts)
            return call.future(body, metadata=headers)  # type: ignore[no-any-return]


class PeerCall:
    """One request, put to replicas in turn until one answers."""

    def __init__(self, peers: Peers, envelope: Envelope, addresses: Sequence[str]) -> None:
        self._peers, self._envelope, self._waiting = peers, envelope, list(addresses)
        self._parts = [peers.members.secret, *codec.parts_of(envelope)]
        is_large = envelope.request.searches > FEW_FRAMES or sum(map(len, self._parts)) > _LARGE_BYTES
        self._method = LONG if envelope.request.is_long else LARGE if is_large else QUICK
        self._running: dict[str, grpc.Future[bytes]] = {}
        self._done: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._causes: list[str] = []

    def start(self) -> None:
        """Begin before `result` is asked for."""
        if not self._running:
            self._ask_next()

    def result(self) -> Any:
        try:
            self.start()
            while self._running:
                if self._done.empty():  # an answer that has come is taken, however late
                    checkpoint()
                try:
                    address = self._done.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    if time.monotonic() > self._hedge_at and not self._envelope.request.is_long:
                        for slow in self._running:
                            self._peers.shun(slow)
                        self._ask_next()
                    continue
                try:
                    return codec.decode(self._running.pop(address).result())
                except grpc.RpcError as failed:
                    if isinstance(error := wire.error_of(failed, address), InvalidArgumentError):
                        raise error from None
                    self._failed(address, error)
                except UnavailableError as error:
                    self._failed(address, error)
                self._ask_next()
        finally:
            self.cancel()
        shard, causes = Shard(self._envelope.shard, self._envelope.shards), "; ".join(self._causes)
        raise UnavailableError(f"no server answers for shard {shard}: {causes or 'none is running'}")

    def cancel(self) -> None:
        for future in self._running.values():
            future.cancel()

    def _failed(self, address: str, error: PaletteDBError) -> None:
        self._peers.shun(address)
        self._causes.append(error.message if address in error.message else f"{address}: {error.message}")

    def _ask_next(self) -> None:
        self._hedge_at = time.monotonic() + HEDGE_SECONDS * self._envelope.request.searches
        while self._waiting:
            address = self._waiting.pop(0)
            try:
                future = self._peers.send(address, self._method, self._parts)
            except PaletteDBError as error:
                self._failed(address, error)
            else:
                self._running[address] = future
                return future.add_done_callback(lambda _, address=address: self._done.put(address))  # type: ignore[misc]
