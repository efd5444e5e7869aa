"""The stored pictures under one generation at a time: snapshots to search, and the switch to the next."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from palettedb.collection.migration import remaker
from palettedb.collection.record_store import Edit
from palettedb.collection.schema import outdated
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core import filters
from palettedb_core.api import OnProgress, Where
from palettedb_core.errors import StorageError
from palettedb_storage import Entry, Generation, Store, Stored, Writer
from palettedb_storage.rebuild import rebuild, sole_rebuilder

T = TypeVar("T")
R = TypeVar("R")


def filter_of(where: Where | None) -> filters.Filter | None:
    """None where every picture matches."""
    return None if where is None or where == {} else filters.parse(where)


class _Edit:
    def __init__(self, store: Store, writer: Writer) -> None:
        self._store, self._writer, self.generation = store, writer, writer.generation

    def find(self, id: str) -> Stored | None:
        return self._writer.find(id)

    def extra_names(self, id: str) -> list[str]:
        return [] if (serial := self._writer.serial(id)) is None else self._writer.extra_names(serial)

    def entry(self, id: str) -> Entry | None:
        with self._store.read() as reader:
            return None if (serial := reader.serial(id)) is None else reader.entry(serial)

    def put(self, entry: Entry) -> None:
        self._writer.put(entry)

    def delete(self, id: str) -> bool:
        return self._writer.delete(id)


class Collection:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._usable_basis: int | None = None
        self._searched: Mapping[str, object] = {}  # the tables of the last revision that was searched

    @contextmanager
    def snapshot(self, where: Where | None = None) -> Iterator[Snapshot]:
        tree = filter_of(where)
        with self.store.read() as reader:
            self.require_usable(reader.generation)
            yield Snapshot(reader, *self.store.selector.allowed(reader, tree))
            self._searched = reader.revision.tables or self._searched

    @contextmanager
    def write(self, adding: int = 0) -> Iterator[Writer]:
        """One durable commit. The writer then prepares what the last search read, so the next need not."""
        with self.store.write(adding) as writer:
            yield writer
        if names := list(self._searched):
            with suppress(StorageError), self.store.read() as reader:
                self.require_usable(reader.generation)
                for name in names:
                    reader.table(name)

    @contextmanager
    def edit(self, ids: Sequence[str]) -> Iterator[Edit]:
        self.generation()  # the first look at the features is slow, and so comes before the lock
        with self.write(len(ids)) as writer:
            self.require_usable(writer.generation)
            yield _Edit(self.store, writer)

    def entry(self, id: str) -> tuple[Entry, Generation] | None:
        with self.store.read() as reader:
            return (
                None if (serial := reader.serial(id)) is None else (reader.entry(serial), reader.generation)
            )

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        with self.store.records() as records:
            stored = records.find(id)
        if stored is None or stored.digest != digest:
            return None
        found = self.entry(id)
        return found if found and found[0].record.digest == digest else None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
        """Ordered, lazy and on threads. If `function` uses a snapshot, close this before that ends."""
        return ordered_map(function, items)

    def generation(self) -> Generation:
        self.require_usable(generation := self.store.generation())
        return generation

    def require_usable(self, generation: Generation) -> None:
        if generation.basis != self._usable_basis:
            self.store.require_current(generation)
            self._usable_basis = generation.basis

    def store_weights(self, method: str, weights: Weights | None, tuned_from: Weights | None = None) -> None:
        """None restores the defaults. See `to_store` for `tuned_from`."""
        with self.write() as writer:
            writer.set_weights(to_store({method: weights}, writer.generation, tuned_from))

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
        tuned_from: Weights | None = None,
    ) -> None:
        """Switch to these palettes, or the built-in ones, and these methods' weights, in one commit."""
        changes = partial(to_store, weights, tuned_from=tuned_from)
        with sole_rebuilder(self.store, wait=False):
            old = self.generation()
            chosen = self.store.features.first_palettes() if palettes is None else palettes
            new = replace(old, palettes=chosen, fitted=palettes is not None)
            if outdated(old, new) or new.fitted != old.fitted:
                rebuild(self.store, new, changes, remaker(old, new), reporter("rebuilding", progress))
            else:
                with self.write() as writer:
                    writer.set_weights(changes(writer.generation))
