"""Decides when a process builds a store's joint indexes, and does that on a thread of its own.

They lie in the data file, and so share the snapshots, permissions and checks of all else.
"""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from palettedb_core.cancellation import cancellable, holding
from palettedb_core.errors import CancelledError, StorageError
from palettedb_storage import joint_build
from palettedb_storage.joint_members import GoneError
from palettedb_storage.manifest import Manifest, Schema
from palettedb_storage.store import Store

_REST = 50  # times as long as a build took, before a write starts another. A bulk load would outdate each
_AFTER_CONFLICT, _AFTER_FAILURE = 2, 600  # seconds
_POLL_SECONDS, _EXIT_SECONDS = 0.05, 5.0

_log = logging.getLogger("palettedb.storage")
_indexers: "WeakSet[JointIndexer]" = WeakSet()


class JointIndexer:
    def __init__(self, store: Store, prepare: Callable[[], object] = lambda: None) -> None:
        """`prepare` comes before each build that begins in the background, on its thread."""
        self._store, self._prepare = store, prepare
        self._building, self._stopping = threading.Lock(), threading.Event()
        self._settled: Manifest | None = None
        self._has_written = False
        self._retry_at = self._rested_at = 0.0

    def after_search(self, manifest: Manifest, schema: Schema) -> None:
        if manifest is not self._settled and not self._store.is_readonly:
            self._start(manifest, schema, self._retry_at)

    def after_write(self, manifest: Manifest, schema: Schema) -> None:
        self._has_written = True
        self._start(manifest, schema, max(self._retry_at, self._rested_at))

    def _start(self, manifest: Manifest, schema: Schema, not_before: float) -> None:
        if self._building.locked() or time.monotonic() < not_before:
            return
        if not joint_build.is_due(self._store, manifest, schema):
            self._settled = manifest
        elif self._building.acquire(blocking=False):
            _indexers.add(self)
            try:
                threading.Thread(target=self._run, name="palettedb-index", daemon=True).start()
            except RuntimeError:  # no thread can be had, so `finish` will do it
                self._building.release()

    def _run(self) -> None:
        try:
            self._prepare()
            self._build_next()
        finally:
            self._building.release()

    def _build_next(self) -> bool:
        """Whether it did anything. Searches are right without the index, so a failure is only logged."""
        started, pause = time.monotonic(), 0
        try:
            with cancellable(self._stopping.is_set):
                return joint_build.build_next(self._store)
        except GoneError:
            return True
        except (joint_build.LeaseTakenError, CancelledError):
            pause = _AFTER_CONFLICT
        except StorageError as error:
            pause = _AFTER_FAILURE
            if error.reason != "closed":
                path = self._store.environment.path
                _log.warning(
                    "Searches of %s are slower, since its index is not built: %s", path, error.message
                )
        except Exception:
            pause = _AFTER_FAILURE
            raise
        finally:
            now = time.monotonic()
            self._retry_at, self._rested_at = now + pause, now + _REST * (now - started)
        return False

    def finish(self) -> None:
        """Builds all that is due on the caller's thread, unless another process is at it."""
        if not self._store.is_readonly:
            with suppress(StorageError), self._store.in_use(), holding(self._building, _POLL_SECONDS):
                while self._build_next():
                    pass

    def close(self, wait: bool) -> None:
        """With `wait`, a build under way is finished, and so is any that this process's writes call for."""
        if self._store.environment.is_forked or self._store.is_inside_call:  # it could wait for ever
            return
        try:
            with suppress(CancelledError):
                if wait and (self._has_written or self._building.locked()):
                    self.finish()
        finally:
            self._stopping.set()
            with self._building:
                self._stopping.clear()

    def stop_at_exit(self) -> None:
        """The builder may be waiting for a write transaction that an application has left open."""
        if not (environment := self._store.environment).is_forked:
            self._stopping.set()
            if self._building.acquire(timeout=_EXIT_SECONDS if environment.is_attached else -1):
                self._stopping.clear()
                self._building.release()


@atexit.register
def _stop_all() -> None:
    for indexer in list(_indexers):
        indexer.stop_at_exit()
