"""What the verbs that write need of the place where the records are kept."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from palettedb_storage import Entry, Generation, Stored


class Edit(Protocol):
    """One commit, with no other writer at work. Rows are those of its `generation`."""

    @property
    def generation(self) -> Generation: ...

    def find(self, id: str) -> Stored | None: ...

    def extra_names(self, id: str) -> list[str]: ...

    def entry(self, id: str) -> Entry | None:
        """As it was before this commit."""
        ...

    def put(self, entry: Entry) -> None: ...

    def delete(self, id: str) -> bool: ...


class RecordStore(Protocol):
    def generation(self) -> Generation: ...

    def entry(self, id: str) -> tuple[Entry, Generation] | None: ...

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        """The entry under an id, if it is of this file. It may miss one that has only just arrived."""
        ...

    def edit(self, ids: Sequence[str]) -> AbstractContextManager[Edit]:
        """`ids` are those that it expects to touch."""
        ...
