"""The stored pictures under one generation at a time: snapshots to search, and the switch to the next."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from palettedb.collection import warm_up
from palettedb.collection.migration import remaker, switch
from palettedb.collection.record_store import Arrivals, Edit
from palettedb.collection.rows import is_only_a_hash, require_kept
from palettedb.collection.schema import first_generation
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb_core import filters
from palettedb_core.api import OnProgress, Where
from palettedb_core.errors import StorageError, unless_damaged
from palettedb_storage import Entry, Generation, JointIndexer, Schema, Store, Stored, Writer
from palettedb_storage.rebuild import rebuild, sole_rebuilder


def filter_of(where: Where | None) -> filters.Filter | None:
    """None where every picture matches."""
    return None if where is None or where == {} else filters.parse(where)


class _Edit:
    def __init__(self, store: Store, writer: Writer) -> None:
        self._store, self._writer, self.generation = store, writer, writer.generation

    def find(self, id: str) -> Stored | None:
        return self._writer.find(id)

    def head(self, id: str) -> Entry | None:
        with self._store.read() as reader:
            return None if (serial := reader.serial(id)) is None else reader.frame(serial)

    def put(self, entry: Entry) -> None:
        self._writer.put(entry)

    def delete(self, id: str) -> bool:
        return self._writer.delete(id)


class Collection:
    """The `RecordStore` of a folder."""

    def __init__(self, store: Store) -> None:
        self.store, self.joint_indexer = store, JointIndexer(store, self._prepare_for_joint)
        self._usable_basis: int | None = None
        self._searched: Mapping[tuple[str, bool], object] = {}  # the tables that searches last read

    def _prepare_for_joint(self) -> None:
        """In a process that searches, so that no query waits for the compiler when the index appears."""
        if self._searched:
            warm_up.run_joint_kernels()

    @contextmanager
    def snapshot(self, where: Where | None = None) -> Iterator[Snapshot]:
        tree = filter_of(where)
        with self.store.read() as reader:
            self.require_usable(reader.generation)
            yield Snapshot(reader, *self.store.selector.allowed(reader, tree))
            self._searched = reader.revision.tables or self._searched
        if reader.revision.tables:
            self.joint_indexer.after_search(reader.revision.manifest, reader.generation.schema)

    @contextmanager
    def write(self, adding: int = 0) -> Iterator[Writer]:
        """One durable commit. The writer then prepares what the last search read, so the next need not."""
        with self.store.write(adding) as writer:
            yield writer
        self.joint_indexer.after_write(writer.manifest, writer.generation.schema)
        if tables := list(self._searched):
            with suppress(StorageError), self.store.read() as reader:
                self.require_usable(reader.generation)
                for name, only_loose in tables:
                    if name.partition(".")[0] in reader.generation.schema.features:  # or it is dropped
                        reader.table(name, only_loose)

    @contextmanager
    def edit(self, ids: Sequence[str]) -> Iterator[Edit]:
        self.generation()  # the first look at the features is slow, and so comes before the lock
        with self.write(len(ids)) as writer:
            self.require_usable(writer.generation)
            yield _Edit(self.store, writer)

    def find(self, ids: Sequence[str]) -> dict[str, Stored]:
        with self.store.records() as records:
            return {id: record for id in ids if (record := records.find(id))}

    def arrivals(self, since: int | None) -> Arrivals:
        """A mark is the next serial."""
        with self.store.records() as records:
            mark = records.stored_manifest().next_serial
        if since in (None, mark):
            return Arrivals(mark, self.generation(), [])
        with self.store.read() as reader:
            entries = list(map(reader.entry, reader.heads_since(since or 0)))
            return Arrivals(reader.revision.manifest.next_serial, reader.generation, entries)

    def entry(self, id: str) -> tuple[Entry, Generation] | None:
        with self.store.read() as reader:
            return (
                None if (serial := reader.serial(id)) is None else (reader.entry(serial), reader.generation)
            )

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        with self.store.records() as records:
            stored = records.find(id) if records.may_have(id) else None  # the commit looks again
        if stored is None or stored.digest != digest:
            return None
        with unless_damaged():
            if (found := self.entry(id)) and found[0].record.digest == digest:
                return found
        return None

    def generation(self) -> Generation:
        self.require_usable(generation := self.store.generation())
        return generation

    def require_usable(self, generation: Generation) -> None:
        if generation.basis != self._usable_basis:
            self.store.require_current(generation)
            self._usable_basis = generation.basis

    def store_weights(self, method: str, weights: Weights | None, tuned_from: Weights | None = None) -> None:
        with self.write() as writer:
            writer.set_weights(to_store({method: weights}, writer.generation, tuned_from))

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
        tuned_from: Weights | None = None,
    ) -> None:
        changes = partial(to_store, weights, tuned_from=tuned_from)
        with sole_rebuilder(self.store, wait=False):
            old = self.generation()
            chosen = first_generation(old.schema).palettes if palettes is None else palettes
            new = replace(old, palettes=chosen, fitted=palettes is not None)
            if new.digest != old.digest or new.fitted != old.fitted:
                rebuild(self.store, new, changes, remaker(old, new), reporter("rebuilding", progress))
            else:
                with self.write() as writer:
                    writer.set_weights(changes(writer.generation))
        self.joint_indexer.finish()

    def change_schema(
        self, change: Callable[[Schema], Schema], progress: OnProgress | None, wait: bool = False
    ) -> None:
        with sole_rebuilder(self.store, wait):
            old = self.generation()
            if (new := replace(old, schema=change(old.schema))).schema == old.schema:
                return
            remake = remaker(old, new)

            def remake_all_or_none(frames: list[Entry]) -> Iterable[bytes]:
                require_kept(sum(is_only_a_hash(each.record) for each in frames), new.schema)
                return remake(frames)

            switch(self.store, old, new, lambda _: {}, remake_all_or_none, reporter("rebuilding", progress))
        self.joint_indexer.finish()
