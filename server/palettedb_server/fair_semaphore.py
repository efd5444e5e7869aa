"""Shares a number of permits among tenants, so that none can keep the others out."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

_POLL_SECONDS = 0.25  # hundreds may wait, and each takes the GIL to look


class Tenant(NamedTuple):
    """A token, by its digest, at work on one collection. Either may be empty."""

    token: bytes = b""
    collection: str = ""


class _Pool:
    """A number of permits, and how many of them each token holds."""

    def __init__(self, size: int) -> None:
        self.size = self.free = size
        self.by_token: Counter[bytes] = Counter()

    def left_for(self, token: bytes) -> int:
        """A token stops at as many as are still free, and so leaves half to those who come later."""
        return self.free - self.by_token[token]


@dataclass(eq=False, slots=True)
class Permit:
    """One call's claim. It is held while it has a `pool`."""

    tenant: Tenant
    pool: _Pool | None = None
    granted: threading.Event | None = None


class FairSemaphore:
    """A semaphore of `places` that any tenant may fill, and two reserves for when they are full.

    One gives `firsts` places, each to a tenant that holds none. The other brings a tenant up to half of
    `places`. Without `firsts` there is neither. A freed place goes to the waiting tenant that holds least.
    """

    def __init__(self, places: int, firsts: int = 0) -> None:
        self._share = (places + 1) // 2
        self._common, self._firsts = _Pool(places), _Pool(firsts)
        self._further = _Pool(3 * self._share if firsts else 0)  # of which one tenant can take a third
        self._pools = (self._common, self._firsts, self._further)
        self.most = sum(pool.size for pool in self._pools)
        self._held: Counter[Tenant] = Counter()
        self._waiting: dict[Tenant, deque[Permit]] = {}  # the one served longest ago first
        self._lock = threading.Lock()

    @property
    def taken(self) -> int:
        return self.most - sum(pool.free for pool in self._pools)

    def weight(self, tenant: Tenant) -> tuple[int, int]:
        """The places of its token, and then its own: more collections give a token no more turns."""
        return sum(pool.by_token[tenant.token] for pool in self._pools), self._held[tenant]

    def take(self, tenant: Tenant) -> Permit | None:
        """A place, if there is one for it now."""
        place = Permit(tenant)
        with self._lock:
            return place if self._grant(place) else None

    def wait_for(self, tenant: Tenant, meanwhile: Callable[[], None]) -> Permit:
        """`meanwhile` is called now and then, and may raise to give up."""
        place = Permit(tenant)
        with self._lock:
            if self._grant(place):
                return place
            place.granted = threading.Event()
            self._waiting.setdefault(tenant, deque()).append(place)
        try:
            while not place.granted.wait(_POLL_SECONDS):
                meanwhile()
        except BaseException:
            with self._lock:
                if not place.pool:
                    self._dequeue(place)
            self.leave(place)
            raise
        return place

    def leave(self, place: Permit) -> None:
        """Does nothing to a place that is not held."""
        with self._lock:
            if pool := place.pool:
                place.pool = None
                self._count(place.tenant, pool, -1)
                self._pass_on()

    def _pass_on(self) -> None:
        while ready := [tenant for tenant in self._waiting if self._pool_for(tenant)]:
            tenant = min(ready, key=self.weight)
            self._waiting[tenant] = self._waiting.pop(tenant)
            place = self._waiting[tenant][0]
            self._dequeue(place)
            self._grant(place)

    def _dequeue(self, place: Permit) -> None:
        self._waiting[place.tenant].remove(place)
        if not self._waiting[place.tenant]:
            del self._waiting[place.tenant]

    def _pool_for(self, tenant: Tenant) -> _Pool | None:
        if self._common.free:
            return self._common
        held = self._held[tenant]
        if not held and self._firsts.left_for(tenant.token) > 0:
            return self._firsts
        return self._further if held < min(self._share, self._further.left_for(tenant.token)) else None

    def _grant(self, place: Permit) -> bool:
        place.pool = self._pool_for(place.tenant)
        if place.pool:
            self._count(place.tenant, place.pool, 1)
            if place.granted:
                place.granted.set()
        return place.pool is not None

    def _count(self, tenant: Tenant, pool: _Pool, change: int) -> None:
        pool.free -= change
        pool.by_token[tenant.token] += change
        self._held[tenant] += change
        if not pool.by_token[tenant.token]:
            del pool.by_token[tenant.token]
        if not self._held[tenant]:
            del self._held[tenant]
