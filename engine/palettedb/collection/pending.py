"""An item that is described, and waits for its commit."""

from dataclasses import dataclass, field

from palettedb.collection.query import Query
from palettedb.collection.rows import moved
from palettedb.collection.vectors import Units
from palettedb.pictures.picture import Picture
from palettedb_core.records import GivenMetadata
from palettedb_storage import Entry, Generation


@dataclass(slots=True)
class Pending:
    """The entry's metadata is settled at the commit. Its first `picture` is kept only for `skip_copies`."""

    entry: Entry
    metadata: GivenMetadata
    generation: Generation
    picture: Picture | None = None
    has_given_hash: bool = False
    mends: bool = False  # the record with its id is damaged, perhaps in a later frame alone
    vectors: Units = field(default_factory=dict)
    is_only_vectors: bool = False
    is_edit_of: dict[bytes, bool] = field(default_factory=dict)  # by the digest of a stored picture

    @property
    def id(self) -> str:
        return self.entry.record.id

    def entry_under(self, generation: Generation) -> Entry:
        """It follows a change of palettes or features that came after it was described."""
        self.entry, self.generation = moved(self.entry, self.generation, generation), generation
        return self.entry

    def query(self) -> Query:
        query = Query.of_entry(self.entry, self.generation)
        return query._replace(pictures=(self.picture, *query.pictures[1:])) if self.picture else query
