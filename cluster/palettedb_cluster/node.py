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

from palettedb_client import Options
from palettedb_cluster import codec
from palettedb_cluster.following import Follower, Loop
from palettedb_cluster.ledger import catalog, members, upkeep
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.formats import SECRET_BYTES
from palettedb_cluster.ledger.postgres import outwaiting_locks, time_limit
from palettedb_cluster.ledger.reading import Ledger
from palettedb_cluster.peers import Asking, Peers
from palettedb_cluster.questions import Question, Request
from palettedb_cluster.replica import Replica
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import AccessError, BusyError, PaletteDBError, StorageError, UnavailableError

T = TypeVar("T")

_BEAT_SECONDS = 1.0
_SILENT_SECONDS = 5.0  # without an answer from PostgreSQL, after which a server is unhealthy
_STALE_SECONDS = 1.0  # for which a search waits for PostgreSQL, if it may do without
_FROZEN_SECONDS = 2.0  # less than any client waits for the answer to a ping
_THAW_SECONDS = 1.0  # in which gRPC learns which callers have left
_SECOND_TRY_SECONDS = 0.3  # in which gRPC connects to a server that has just come back


@dataclass(frozen=True)
class Role:
    """While PostgreSQL is away, it searches a copy that was current at most `stale` seconds ago."""

    shard: Shard = WHOLE
    has_names: bool = False
    stale: float = 0.0
    most_open: int = 32


class Node:
    def __init__(self, folder: Path, url: str, role: Role) -> None:
        self.role, self.shard = role, role.shard
        self._ticked_at, self._thawed_at = time.monotonic(), float("-inf")
        with ExitStack() as stack:
            self.ledger = Ledger(url, before_commit=self._require_caller)
            stack.callback(self.ledger.close)
            self.follower = Follower(folder, self.ledger, role.shard, role.has_names, role.most_open)
            stack.callback(self.follower.close)
            if not role.has_names:
                outwaiting_locks(lambda: catalog.create(self.ledger.postgres, ""))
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

    def ask(self, head: Head, question: Question[T]) -> list[T]:
        """An answer from each shard, or an error. Never fewer."""
        with suppress(UnavailableError):
            return self._gather(head, question)
        time.sleep(_SECOND_TRY_SECONDS)
        if head.token:
            self.peers.refresh()
        return self._gather(head, question)

    def _gather(self, head: Head, question: Question[T]) -> list[T]:
        count = self.peers.members.shards(self.shard.of)
        requests = [_request(head, Shard(number, count), question) for number in range(count)]
        own = [each for each in requests if (each.shard, each.shards) == self.shard]
        with ExitStack() as stack:
            others = [self._asking(each) for each in requests if (each.shard, each.shards) != self.shard]
            for asking in others:
                stack.callback(asking.cancel)
                asking.start()
            return [*map(self._own_answer, own), *(asking.result() for asking in others)]

    def ask_everyone(
        self, head: Head, question: Question[T], in_turn: bool = False
    ) -> dict[str, T | PaletteDBError]:
        """By address, the answer of each server that is not away."""
        answers: dict[str, T | PaletteDBError] = {}
        with ExitStack() as stack:
            asked: dict[str, Callable[[], T]] = {}
            for each in self.peers.refresh().servers:
                if each.state != members.AWAY and each.address != self.peers.own:
                    request = _request(head, Shard(each.shard, each.shards), question)
                    asking = Asking(self.peers, request, [each.address])
                    stack.callback(asking.cancel)
                    if not in_turn:
                        asking.start()
                    asked[each.address] = asking.result
            own = partial(self._answer, _request(head, self.shard, question))
            for address, result in ({self.peers.own: own} | asked).items():
                try:
                    answers[address] = result()
                except (UnavailableError, StorageError) as error:
                    answers[address] = error
        return answers

    def serve_peer(self, body: bytes) -> bytes:
        if not hmac.compare_digest(
            body[:SECRET_BYTES], self.peers.members.secret or b"?" * (SECRET_BYTES + 1)
        ):
            raise AccessError("only the servers of this cluster may make this call", "permission_denied")
        request = codec.decode(body, SECRET_BYTES)
        if (request.shard, request.shards) != self.shard:
            raise UnavailableError(f"it now serves shard {self.shard}")
        return codec.encode(self._answer(request))

    @contextmanager
    def current(self, key: UUID, position: int, token: bytes) -> Iterator[Replica]:
        with self.follower.cache.use(key) as replica:
            if token:
                replica.catch_up(position, token)
            elif not (self._may_be_stale and replica.is_filled):
                raise UnavailableError("PostgreSQL cannot be reached, and --stale does not allow this copy")
            yield replica

    def _answer(self, request: Request) -> Any:
        with self.current(UUID(request.collection), request.position, request.token) as replica:
            return request.question.answer(replica)

    def _own_answer(self, request: Request) -> Any:
        """A replica stands in for this server while its own copy cannot answer."""
        is_occupied = not self._is_ready or self.follower.cache.is_compacting(UUID(request.collection))
        if is_occupied and self.peers.replicas(self.shard):
            with suppress(UnavailableError):
                return self._asking(request).result()
        try:
            return self._answer(request)
        except (UnavailableError, StorageError) as error:
            with suppress(UnavailableError):
                return self._asking(request).result()
            if isinstance(error, StorageError):
                raise
            raise UnavailableError(f"no server answers for shard {self.shard}: here, {error}") from None

    def _asking(self, request: Request) -> Asking:
        return Asking(self.peers, request, self.peers.replicas(Shard(request.shard, request.shards)))


@contextmanager
def _if_writable() -> Iterator[None]:
    """Around a write that searches can do without."""
    try:
        yield
    except (BusyError, StorageError) as error:
        if isinstance(error, StorageError) and error.reason not in ("read_only", "disk_full"):
            raise


def _request(head: Head, shard: Shard, question: Question[Any]) -> Request:
    return Request(head.key.hex, head.position, head.token, *shard, question)
