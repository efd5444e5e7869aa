"""The collections of another server, for a page that picks among them."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from palettedb_client import Client
from palettedb_core.api import PaletteDB
from palettedb_server.collections import Collections, GaugeSource


class RemoteCollections(Collections):
    """Another server's collections. `connect` gives a client for a name, or for none if that is empty."""

    are_named = True

    def __init__(self, connect: Callable[[str], Client]) -> None:
        self._connect, self._lock = connect, threading.Lock()
        self._clients: dict[str, Client] = {}

    def use(self, name: str) -> AbstractContextManager[PaletteDB]:
        return nullcontext(self._client(name))

    def scratch(self, name: str) -> None:
        return None

    def names(self) -> list[str]:
        return self._client("").collections()

    def create(self, name: str, features: list[str] | None = None, thumbnails: bool = True) -> None:
        self._client("").create_collection(name, features, thumbnails)

    def drop(self, name: str) -> None:
        self._client("").drop_collection(name)

    def gauges(self) -> list[GaugeSource]:
        return []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for client in self._clients.values():
            client.close()

    def _client(self, name: str) -> Client:
        with self._lock:
            if name not in self._clients:
                self._clients[name] = self._connect(name)
            return self._clients[name]
