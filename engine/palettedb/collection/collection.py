"""The stored pictures under one generation at a time: snapshots to search, and the switch to the next."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from palettedb.collection.migration import remaker
from palettedb.collection.schema import outdated
from palettedb.collection.snapshot import Snapshot
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.progress import reporter
from palettedb.threads import ordered_map
from palettedb_core import filters
from palettedb_core.api import OnProgress, Where
from palettedb_core.errors import StorageError
from palettedb_storage import Generation, Store, Writer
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
