"""An item that is described, and waits for its commit."""

from dataclasses import dataclass, field

from palettedb.collection.schema import outdated, remade_row, stored_picture
from palettedb.methods.base import QueryFrame
from palettedb.pictures.picture import Picture
from palettedb_core.records import GivenMetadata
from palettedb_storage import Entry, Generation


@dataclass(slots=True)
class Pending:
    """The entry's metadata is settled at the commit. `picture` is kept only for `skip_copies`."""

    entry: Entry
    metadata: GivenMetadata
    generation: Generation
    picture: Picture | None = None
    is_edit_of: dict[bytes, bool] = field(default_factory=dict)  # by the digest of a stored picture

    @property
    def id(self) -> str:
        return self.entry.record.id

    def move_to(self, generation: Generation) -> None:
        """Follow a refit that switched after this was described."""
        if generation.basis != self.generation.basis:
            stale = outdated(self.generation, generation)
            row = remade_row(self.entry, self.generation, generation, stale)
            self.entry, self.generation = self.entry._replace(row=row), generation

    def query(self) -> QueryFrame:
        entry, generation = self.entry, self.generation
        picture = self.picture or stored_picture(entry.record, entry.thumbnail, entry.extras)
        return QueryFrame(picture, generation.palettes, dict(generation.schema.unpack(entry.row)))
