"""What one call may reach. A handler gets no other way to a database."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from palettedb_core.api import PaletteDB
from palettedb_core.attempts import WriteId
from palettedb_core.errors import AccessError
from palettedb_core.results import DuplicateGroup
from palettedb_core.validation import brief, check_collection
from palettedb_server.access import Grant
from palettedb_server.collections import Collections, unknown


class RequestContext(ExitStack):
    """To a limited token, a collection outside its grant is like one that does not exist."""

    def __init__(self, collections: Collections, grant: Grant, name: str) -> None:
        super().__init__()
        if name and not grant.covers(check_collection(name)):
            raise unknown(name)
        self._collections, self._grant, self._name = collections, grant, name
        self._db: PaletteDB | None = None

    @property
    def db(self) -> PaletteDB:
        """The collection that the call names. It stays open until the context ends."""
        if self._db is None:
            self._db = self.enter_context(self._collections.use(self._name))
        return self._db

    @property
    def scratch(self) -> Path | None:
        return self._collections.scratch(self._name)

    def duplicates(self, **options: Any) -> list[DuplicateGroup]:
        """By the records alone, since a client may have recorded any path of this machine."""
        return self.db.duplicates(**options, as_indexed=True)

    def scoped(self, write: WriteId, *request: bytes) -> WriteId:
        """A write's id as that of this token, this collection and this very request."""
        return write.of_caller(self._grant.holder).of_request(self._name.encode(), *request)

    def collections(self) -> list[str]:
        return [name for name in self._collections.names() if self._grant.covers(name)]

    def require_right_to_compact(self) -> None:
        if self._collections.share_files and self._grant.collections is not None:
            raise AccessError(
                "in a cluster, compact holds up every collection, so it needs a token for all of them",
                "permission_denied",
            )

    def create_collection(self, name: str) -> None:
        if not self._grant.covers(check_collection(name)):
            raise AccessError(f"this token may not create {brief(name)}", "permission_denied")
        self._collections.create(name)

    def drop_collection(self, name: str) -> None:
        if not self._grant.covers(check_collection(name)):
            raise unknown(name)
        self._collections.drop(name)
