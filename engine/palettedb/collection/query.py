"""What a search is for, as one value."""

from typing import NamedTuple, Self

from palettedb.collection.rows import (
    NO_PICTURE,
    Columns,
    described,
    extras_of,
    lacks,
    present_columns,
    stored_picture,
)
from palettedb.collection.timeline import STILL, Timeline, TimelineRecorder
from palettedb.kernels.compiling import Array
from palettedb.methods import pdq, registry
from palettedb.methods.base import QueryFrame
from palettedb.methods.colors import Wanted
from palettedb.methods.frames import FRAMES
from palettedb.methods.meaning import COLUMN
from palettedb.pictures.picture import Picture
from palettedb.pictures.sources import Source
from palettedb_storage import Entry, Generation

_ORIGINALS_BYTES = 96 * 2**20  # frames past these are kept as a stored record keeps them


class Query(NamedTuple):
    """Any of: the distinct `pictures` of a file, a hash, a stored id, a `vector` or a `text`, and `colors`.

    `columns` has what is known already of each picture's row, such as a given hash. If that came from a
    record, `basis` is the digest of its generation. The vector is as a row holds it, and the model makes one
    of the text before any search.
    """

    pictures: tuple[Picture, ...] = (NO_PICTURE,)
    columns: tuple[Columns, ...] = ({},)
    timeline: Timeline = STILL
    basis: str = ""
    like: str | None = None
    colors: Wanted | None = None
    ignore_background: bool = False
    vector: Array | None = None
    using: str | None = None
    text: str | None = None

    @property
    def has_picture(self) -> bool:
        """Or at least its hash."""
        return bool(self.pictures[0].digest) or "pdq.hash" in self.columns[0]

    @property
    def middle(self) -> int:
        """The frame that stands for the whole where lookalikes go by meaning, or by wanted colours."""
        return (len(self.pictures) - 1) // 2

    @classmethod
    def of_source(cls, source: Source) -> Self:
        recorder, held, pairs = TimelineRecorder(source.frames(is_query=True)), 0, []
        for picture in recorder:
            held += picture.original.large.nbytes + 2 * picture.rough_pixels.nbytes if picture.original else 0
            pairs.append((picture, {}) if held <= _ORIGINALS_BYTES else _without_original(picture))
        pictures, columns = zip(*pairs, strict=True)
        return cls(pictures, columns, recorder.timeline)

    @classmethod
    def of_entry(cls, entry: Entry, generation: Generation) -> Self:
        """For a whole record, from its thumbnails and its rows."""
        frames, schema = (entry, *entry.later), generation.schema
        return cls(
            tuple(map(stored_picture, frames)),
            tuple(present_columns(each, schema) for each in frames),
            Timeline.of_rows([each.record for each in frames], lacks(entry, FRAMES.name, schema)),
            generation.digest,
        )

    def with_pictures(self, other: "Query") -> Self:
        """With those of a file, or of the record that it is `like`."""
        return self._replace(
            pictures=other.pictures,
            columns=other.columns,
            timeline=other.timeline,
            basis=other.basis,
            like=None,
        )

    def with_hash(self, hex: str) -> Self:
        """A PDQ hash, in place of its first picture's own."""
        return self._replace(columns=({**self.columns[0], **pdq.given(hex)}, *self.columns[1:]))

    def frames(self, generation: Generation) -> list[QueryFrame]:
        """What a method searches for, under a generation."""
        known = list(map(dict, self.columns))
        if self.basis and self.basis != generation.digest:
            stale = {
                name for each in registry.FEATURES if each.made_from == "thumbnail" for name in each.columns
            }
            known = [{name: row[name] for name in row.keys() - stale} for row in known]
        for row in known:  # the model may have been dropped since
            if COLUMN in row and COLUMN not in generation.schema.offsets:
                del row[COLUMN]
        pairs = zip(self.pictures, known, strict=True)
        return [QueryFrame(picture, generation.palettes, row) for picture, row in pairs]


def _without_original(picture: Picture) -> tuple[Picture, Columns]:
    extras = extras_of(picture, registry.FEATURES)
    small = Picture(picture.thumbnail, picture.width, picture.height, picture.digest, extras)
    return small, described(picture, {}, [pdq.PDQ_FEATURE])
