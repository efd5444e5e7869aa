"""What one call may reach. A handler gets no other way to a database."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from palettedb_core.api import PaletteDB
from palettedb_core.attempts import WriteId
from palettedb_core.errors import AccessError, StorageError
from palettedb_core.results import DuplicateGroup
from palettedb_core.validation import brief, check_collection, check_features
from palettedb_proto.wire import DATA_FILE
from palettedb_server.access import Grant
from palettedb_server.collections import Collections, unknown
from palettedb_server.spool import Uploads
from palettedb_storage import staging_folder


class LongFileFound(Exception):
    """Makes the gate begin a call again, in the lane for long files."""


class RequestContext(ExitStack):
    """The collections as one call's token sees them: one outside its grant is like one that does not exist.

    It has the verbs that a server runs in a way of its own.
    """

    def __init__(
        self, collections: Collections, grant: Grant, name: str, spool: Callable[[Path | None], Uploads]
    ) -> None:
        super().__init__()
        if name and not grant.covers(check_collection(name)):
            raise unknown(name)
        self._collections, self._grant, self._name = collections, grant, name
        self._db: PaletteDB | None = None
        self._spool = spool
        self._uploads: Uploads | None = None
        self.is_long = False
        """Whether the call is in a lane for long files."""
        self.received = 0
        """The bytes of its body or its chunks so far."""

    def require_long_lane(self) -> None:
        """Call it before any work is done: the request is then received again, or further."""
        if not self.is_long:
            raise LongFileFound

    @property
    def uploads(self) -> Uploads:
        """Its long files, which are kept beside its collection until the call ends."""
        if self._uploads is None:
            with self._collections.use(self._name):  # a wrong name is not worth an upload
                self._uploads = self._spool(self._collections.scratch(self._name))
            self.callback(self._uploads.close)
        return self._uploads

    @property
    def db(self) -> PaletteDB:
        """The collection that the call names. It stays open until the call ends."""
        if self._db is None:
            self._db = self.enter_context(self._collections.use(self._name))
            self.callback(setattr, self, "_db", None)  # the call may begin again in another lane
        return self._db

    def call(self, verb: str, /, **arguments: Any) -> Any:
        """Run a verb, for gRPC and HTTP alike."""
        return getattr(self if verb in vars(RequestContext) else self.db, verb)(**arguments)

    def scoped(self, write: WriteId, *request: bytes) -> WriteId:
        """A write's id as that of this token, this collection and this very request."""
        return write.of_caller(self._grant.holder).of_request(self._name.encode(), *request)

    def duplicates(self, **options: Any) -> list[DuplicateGroup]:
        """By the records alone, since a client may have recorded any path of this machine."""
        return self.db.duplicates(**options, as_indexed=True)

    def backup(self) -> IO[bytes]:
        """A copy's data file, open until the call ends. It is unlinked, so no crash leaves it behind."""
        db = self.db
        try:
            with staging_folder(self._collections.scratch(self._name)) as staging:
                db.backup(staging)
                return self.enter_context((staging / DATA_FILE).open("rb"))
        except OSError as error:
            raise StorageError(f"the server cannot stage a backup: {error.strerror}") from None

    def collections(self) -> list[str]:
        return [name for name in self._collections.names() if self._grant.covers(name)]

    def compact(self, **options: Any) -> None:
        if self._collections.share_files and self._grant.collections is not None:
            raise AccessError(
                "in a cluster, compact holds up every collection, so it needs a token for all of them",
                "permission_denied",
            )
        self.db.compact(**options)

    def create_collection(self, name: str, features: object = None, thumbnails: bool = True) -> None:
        if not self._grant.covers(check_collection(name)):
            raise AccessError(f"this token may not create {brief(name)}", "permission_denied")
        self._collections.create(name, check_features(features), thumbnails)

    def drop_collection(self, name: str) -> None:
        if not self._grant.covers(check_collection(name)):
            raise unknown(name)
        self._collections.drop(name)
