"""What the verbs need of the place where the records are kept: a folder, or a cluster's PostgreSQL."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from palettedb.methods.base import Palettes, Weights
from palettedb_core.api import OnProgress
from palettedb_storage import Entry, Generation, Schema, Stored


class Edit(Protocol):
    """One commit, with no other writer at work. Rows are those of its `generation`."""

    @property
    def generation(self) -> Generation: ...

    def find(self, id: str) -> Stored | None: ...

    def head(self, id: str) -> Entry | None:
        """A record's first row, as it was before this commit. To `put` it keeps the others where they are."""
        ...

    def put(self, entry: Entry) -> None: ...

    def delete(self, id: str) -> bool: ...


class Arrivals(NamedTuple):
    """The whole records that were written between two marks, or None if they cannot be told."""

    mark: Any
    generation: Generation
    entries: list[Entry] | None


class RecordStore(Protocol):
    def generation(self) -> Generation: ...

    def find(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Those that are stored, as of the last commit."""
        ...

    def entry(self, id: str) -> tuple[Entry, Generation] | None:
        """A whole record, with the generation of its rows."""
        ...

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        """The entry under an id, if it is of this file. It may miss one that has only just arrived."""
        ...

    def arrivals(self, since: Any) -> Arrivals:
        """`since` is an earlier answer's mark, or None. The work is in proportion to what has arrived."""
        ...

    def edit(self, ids: Sequence[str]) -> AbstractContextManager[Edit]:
        """`ids` are those that it expects to touch."""
        ...

    def store_weights(self, method: str, weights: Weights | None, tuned_from: Weights | None = None) -> None:
        """None restores the defaults. See `to_store` for `tuned_from`."""
        ...

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
        tuned_from: Weights | None = None,
    ) -> None:
        """Switch to these palettes, or the built-in ones, and these methods' weights, in one commit."""
        ...

    def change_schema(
        self, change: Callable[[Schema], Schema], progress: OnProgress | None, wait: bool = False
    ) -> None:
        """Bring every row under another schema. It refuses to drop the hashes that are all that records have.

        Unless it may `wait`, it is refused while another such change is under way.
        """
        ...
