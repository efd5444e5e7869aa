"""One server's part in the cluster: it answers for its shard, and gathers the answers of all."""

import hmac
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from palettedb.collection.schema import Choice
from palettedb_client import Options
from palettedb_cluster import codec
from palettedb_cluster.follower import Follower, Loop
from palettedb_cluster.ledger import catalog, members, upkeep
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.formats import SECRET_BYTES
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.ledger.postgres import outwaiting_locks, time_limit
from palettedb_cluster.peers import PeerCall, Peers
from palettedb_cluster.replica import Replica
from palettedb_cluster.requests import Envelope, ShardRequest
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import (
    AccessError,
    BusyError,
    CancelledError,
    InvalidArgumentError,
    PaletteDBError,
    StorageError,
    UnavailableError,
)

T = TypeVar("T")

_BEAT_SECONDS = 1.0
_SILENT_SECONDS = 5.0  # without an answer from PostgreSQL, after which a server is unhealthy
_STALE_SECONDS = 1.0  # for which a search waits for PostgreSQL, if it may do without
_FROZEN_SECONDS = 2.0  # less than any client waits for the answer to a ping
_THAW_SECONDS = 1.0  # in which gRPC learns which callers have left
_BRIEF_SECONDS = 5.0
_SECOND_TRY_SECONDS = 0.3  # in which gRPC connects to a server that has just come back


@dataclass(frozen=True)
class Role:
    """What a server is in its cluster. `features` and `thumbnails` are for the collection without a name.

    While PostgreSQL is away, it searches a copy that was current at most `stale` seconds ago.
    """

    shard: Shard = WHOLE
    has_names: bool = False
    stale: float = 0.0
    most_open: int = 32
    features: list[str] | None = None
    thumbnails: bool | None = None


class Node:
    """A server's ledger, its copies and its peers."""

    def __init__(self, folder: Path, url: str, role: Role) -> None:
        self.role, self.shard = role, role.shard
        self._ticked_at, self._thawed_at = time.monotonic(), float("-inf")
        choice = Choice.checked(role.features, role.thumbnails)
        if role.has_names and choice != Choice():
            raise InvalidArgumentError("a named collection gets its features when it is created")
        with ExitStack() as stack:
            self.ledger = Ledger(url, before_commit=self._require_caller)
            stack.callback(self.ledger.close)
            self.follower = Follower(folder, self.ledger, role.shard, role.has_names, role.most_open)
            stack.callback(self.follower.close)
            if not role.has_names:
                outwaiting_locks(lambda: catalog.create(self.ledger.postgres, "", choice.schema()))
            if choice != Choice():
                choice.require_met_by(self.ledger.generation(self.ledger.head("")).schema)
            with _if_writable():
                upkeep.drop_abandoned_copies(self.ledger.postgres)
            self._closing = stack.pop_all()
        self._heard_at = time.monotonic()
        self.is_warm = False

    def join(self, address: str, options: Callable[[], Options]) -> None:
        """Call it before any other method."""
        postgres = self.ledger.postgres
        self.peers = Peers(address, options, partial(members.read, postgres, self.role.has_names))
        self._closing.callback(self.peers.close)
        self._closing.callback(members.leave, postgres, address)
        outwaiting_locks(self.beat)
        for loop in (
            Loop("reporting", self.beat, _BEAT_SECONDS),
            Loop("ticking", self._tick, _FROZEN_SECONDS / 4),
        ):
            self._closing.callback(loop.stop)
            loop.start()
        self.follower.start()

    def close(self) -> None:
        self._closing.close()

    def beat(self) -> None:
        own = self.peers.own, self.shard, self.role.has_names, self._is_ready, self.follower.applied
        with _if_writable():
            members.announce(self.ledger.postgres, *own)
        self.peers.refresh()
        self._heard_at = time.monotonic()

    def _require_caller(self) -> None:
        """The last step under a write's lock: raise if its deadline has passed, or its caller has left.

        While this process was frozen, the caller may have sent the write to another server, and followed it
        with a delete. If the write has no id, nothing else keeps it from bringing the picture back.
        """
        self._tick()
        time.sleep(max(0, self._thawed_at + _THAW_SECONDS - time.monotonic()))
        checkpoint()

    def _tick(self) -> None:
        if (now := time.monotonic()) > self._ticked_at + _FROZEN_SECONDS:
            self._thawed_at = now
        self._ticked_at = now

    @property
    def _is_ready(self) -> bool:
        return self.is_warm and self.follower.is_ready

    @property
    def _is_cut_off(self) -> bool:
        return time.monotonic() > self._heard_at + _SILENT_SECONDS

    @property
    def _may_be_stale(self) -> bool:
        return time.monotonic() < self.follower.current_at + self.role.stale

    def is_healthy(self) -> bool:
        return self._is_ready and (not self._is_cut_off or self._may_be_stale)

    def head_for_reading(self, name: str) -> Head:
        """The latest, or one without a token if it must and may be stale."""
        last = self.follower.heads.get(name)
        if not (last and self._may_be_stale):
            return self.ledger.head(name)
        if not self._is_cut_off:
            with suppress(UnavailableError, BusyError), time_limit(_STALE_SECONDS):
                return self.ledger.head(name)
        return last._replace(token=b"")

    def ask(self, head: Head, request: ShardRequest[T]) -> list[T]:
        """An answer from each shard, or an error. Never fewer."""
        with suppress(UnavailableError):
            return self._gather(head, request)
        time.sleep(_SECOND_TRY_SECONDS)
        if head.token:
            self.peers.refresh()
        return self._gather(head, request)

    def ask_briefly(self, head: Head, request: ShardRequest[T]) -> list[T | None]:
        """An answer from each shard, or None from one that gives none soon."""
        limit, answers = time.monotonic() + _BRIEF_SECONDS, list[T | None]()
        with self._calls(head, request) as results:
            for result in results:
                try:
                    with cancellable(lambda: time.monotonic() > limit):
                        answers.append(result())
                except (CancelledError, StorageError, UnavailableError):
                    checkpoint()
                    answers.append(None)
        return answers

    def _gather(self, head: Head, request: ShardRequest[T]) -> list[T]:
        with self._calls(head, request) as results:
            return [result() for result in results]

    @contextmanager
    def _calls(self, head: Head, request: ShardRequest[T]) -> Iterator[list[Callable[[], T]]]:
        """Sends a request to every shard, and gives what waits for each answer, its own first."""
        count = self.peers.members.shards(self.shard.of)
        envelopes = [_envelope(head, Shard(number, count), request) for number in range(count)]
        own = [partial(self._own_answer, it) for it in envelopes if (it.shard, it.shards) == self.shard]
        with ExitStack() as stack:
            others = [self._call(each) for each in envelopes if (each.shard, each.shards) != self.shard]
            for call in others:
                stack.callback(call.cancel)
                call.start()
            yield [*own, *(call.result for call in others)]

    def ask_everyone(
        self, head: Head, request: ShardRequest[T], in_turn: bool = False
    ) -> dict[str, T | PaletteDBError]:
        """By address, the answer of each server that is not away."""
        answers: dict[str, T | PaletteDBError] = {}
        with ExitStack() as stack:
            asked: dict[str, Callable[[], T]] = {}
            for each in self.peers.refresh().servers:
                if each.state != members.AWAY and each.address != self.peers.own:
                    envelope = _envelope(head, Shard(each.shard, each.shards), request)
                    call = PeerCall(self.peers, envelope, [each.address])
                    stack.callback(call.cancel)
                    if not in_turn:
                        call.start()
                    asked[each.address] = call.result
            own = partial(self._answer, _envelope(head, self.shard, request))
            for address, result in ({self.peers.own: own} | asked).items():
                try:
                    answers[address] = result()
                except (UnavailableError, StorageError) as error:
                    answers[address] = error
        return answers

    def serve_peer(self, body: bytes, more: Iterator[bytes] | None = None) -> bytes:
        if not hmac.compare_digest(
            body[:SECRET_BYTES], self.peers.members.secret or b"?" * (SECRET_BYTES + 1)
        ):
            raise AccessError("only the servers of this cluster may make this call", "permission_denied")
        envelope = codec.decode(body, SECRET_BYTES, more)
        if (envelope.shard, envelope.shards) != self.shard:
            raise UnavailableError(f"it now serves shard {self.shard}")
        return codec.encode(self._answer(envelope))

    @contextmanager
    def current(self, key: UUID, position: int, token: bytes) -> Iterator[Replica]:
        with self.follower.cache.use(key) as replica:
            if token:
                replica.catch_up(position, token)
            elif not (self._may_be_stale and replica.is_filled):
                raise UnavailableError("PostgreSQL cannot be reached, and --stale does not allow this copy")
            yield replica

    def _answer(self, envelope: Envelope) -> Any:
        with self.current(UUID(envelope.collection), envelope.position, envelope.token) as replica:
            return envelope.request.answer(replica)

    def _own_answer(self, envelope: Envelope) -> Any:
        """A replica stands in for this server while its own copy cannot answer."""
        is_occupied = not self._is_ready or self.follower.cache.is_compacting(UUID(envelope.collection))
        if is_occupied and self.peers.replicas(self.shard):
            with suppress(UnavailableError):
                return self._call(envelope).result()
        try:
            return self._answer(envelope)
        except (UnavailableError, StorageError) as error:
            with suppress(UnavailableError):
                return self._call(envelope).result()
            if isinstance(error, StorageError):
                raise
            raise UnavailableError(f"no server answers for shard {self.shard}: here, {error}") from None

    def _call(self, envelope: Envelope) -> PeerCall:
        return PeerCall(self.peers, envelope, self.peers.replicas(Shard(envelope.shard, envelope.shards)))


@contextmanager
def _if_writable() -> Iterator[None]:
    """Around a write that searches can do without."""
    try:
        yield
    except (BusyError, StorageError) as error:
        if isinstance(error, StorageError) and error.reason not in ("read_only", "disk_full"):
            raise


def _envelope(head: Head, shard: Shard, request: ShardRequest[Any]) -> Envelope:
    return Envelope(head.key.hex, head.position, head.token, *shard, request)
