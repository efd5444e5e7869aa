"""The stored pictures under one generation at a time: snapshots to search, and the switch to the next."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from palettedb.collection.schema import outdated, remade_row
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core import filters
from palettedb_core.api import OnProgress, Where
from palettedb_core.errors import StorageError
from palettedb_storage import Entry, Generation, Store, Writer
from palettedb_storage.rebuilding import rebuild, sole_rebuilder

T = TypeVar("T")
R = TypeVar("R")


def filter_of(where: Where | None) -> filters.Filter | None:
    """None where every picture matches."""
    return None if where is None or where == {} else filters.parse(where)


class Collection:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._usable_basis: int | None = None
        self._searched: Mapping[str, object] = {}  # the tables of the last revision that was searched

    @contextmanager
    def snapshot(self, where: Where | None = None) -> Iterator[Snapshot]:
        tree = filter_of(where)
        if self._usable_basis is None:
            self.generation()
        with self.store.read() as reader:
            self.require_usable(reader.generation)
            yield Snapshot(reader, *self.store.selector.allowed(reader, tree))
            self._searched = reader.revision.tables or self._searched

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """One durable commit. The writer then prepares what the last search read, so the next need not."""
        with self.store.write() as writer:
            yield writer
        if names := list(self._searched):
            with suppress(StorageError), self.store.read() as reader:
                self.require_usable(reader.generation)
                for name in names:
                    reader.table(name)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
        """Ordered, lazy and on threads. If `function` uses a snapshot, close this before that ends."""
        return ordered_map(function, items)

    def generation(self) -> Generation:
        """The current one. The first call rebuilds whatever another release described differently."""
        generation = self.store.generation()
        if self._usable_basis is None and not self._is_usable(generation):
            with sole_rebuilder(self.store, wait=True):
                if not self._is_usable(old := self.store.generation()):
                    self._rebuild(old, self._upgraded(old), {}, None)
            generation = self.store.generation()
        self.require_usable(generation)
        return generation

    def _is_usable(self, generation: Generation) -> bool:
        return generation.schema.features == self.store.features.schema().features

    def require_usable(self, generation: Generation) -> None:
        if generation.basis != self._usable_basis:
            if not self._is_usable(generation):
                raise StorageError(
                    "another release of palettedb has rebuilt the database since it was opened; "
                    "use one release in every process",
                    "newer_format",
                )
            self._usable_basis = generation.basis

    def _upgraded(self, old: Generation) -> Generation:
        """Fitted palettes stay, but for those of a feature that has changed."""
        schema, palettes = self.store.features.schema(), dict(self.store.features.first_palettes())
        for name, array in old.palettes.items() if old.fitted else ():
            owner = name.partition(".")[0]
            is_same_feature = old.schema.features.get(owner) == schema.features.get(owner)
            if is_same_feature and name in palettes and array.shape == palettes[name].shape:
                palettes[name] = array
        return replace(old, schema=schema, palettes=palettes)

    def store_weights(self, method: str, weights: Weights | None) -> None:
        """None restores the defaults."""
        with self.write() as writer:
            writer.set_weights(to_store({method: weights}))

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
    ) -> None:
        """Switch to these palettes, or the built-in ones, and these methods' weights, in one commit."""
        self.generation()
        weights = to_store(weights)
        with sole_rebuilder(self.store, wait=False):
            old = self.generation()
            chosen = self.store.features.first_palettes() if palettes is None else palettes
            new = replace(old, palettes=chosen, fitted=palettes is not None)
            if outdated(old, new) or new.fitted != old.fitted:
                self._rebuild(old, new, weights, progress)
            else:
                with self.write() as writer:
                    writer.set_weights(weights)

    def _rebuild(
        self,
        old: Generation,
        new: Generation,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None,
    ) -> None:
        stale = outdated(old, new)

        def remake(entries: list[Entry]) -> Iterable[bytes]:
            return self.map(lambda entry: remade_row(entry, old, new, stale), entries)

        rebuild(self.store, new, weights, remake, reporter("rebuilding", progress))
