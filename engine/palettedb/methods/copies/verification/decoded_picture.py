"""One picture of a pair, as far as the database would know it. Each part is made when first wanted."""

from collections.abc import Callable

from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.kernels.resize import resized_plane
from palettedb.methods.copies.features import provenance
from palettedb.methods.copies.features.detail import DETAIL, Detail, detail_of, unpack
from palettedb.methods.copies.features.provenance import PROVENANCE, Provenance, provenance_of
from palettedb.methods.copies.features.tiles import bold_contrast, paint_tiles
from palettedb.methods.copies.verification.ycbcr import ycbcr
from palettedb.pictures.picture import Picture
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core.lazy import lazy

_KEPT = 8


class DecodedPicture:
    """A picture's thumbnail, detail and provenance, each decoded when first wanted.

    A file and its stored record give equal ones, so a pair has one verdict however it is asked for.
    """

    def __init__(
        self,
        pixels: Callable[[], Array],
        detail: Callable[[], Detail | None],
        provenance: Callable[[], Provenance | None],
    ) -> None:
        self._pixels, self._detail, self._provenance = pixels, detail, provenance

    @classmethod
    def of(cls, picture: Picture) -> "DecodedPicture":
        return cls(lambda: picture.pixels, lambda: detail_of(picture), lambda: provenance_of(picture))

    @classmethod
    def at(cls, view: View, position: int) -> "DecodedPicture":
        return cls(
            lambda: decode_thumbnail(view.thumbnail(position)),
            lambda: None if (extra := view.extra(position, DETAIL.name)) is None else unpack(extra),
            lambda: (
                None if (extra := view.extra(position, PROVENANCE.name)) is None else provenance.unpack(extra)
            ),
        )

    @lazy
    def pixels(self) -> Array:
        return self._pixels()

    @lazy
    def planes(self) -> Array:
        """float32 (luminance or blue or red difference, row, column)."""
        return ycbcr(self.pixels)

    @lazy
    def detail(self) -> Detail | None:
        """None for a record from before details were kept."""
        return self._detail()

    @lazy
    def provenance(self) -> Provenance | None:
        """None for a record that was stored without it."""
        return self._provenance()

    @lazy
    def sharpest(self) -> Array:
        """`planes`, from a tiny picture's own pixels."""
        return ycbcr(self.provenance.samples) if self.provenance and self.provenance.is_tiny else self.planes

    @property
    def is_transparent(self) -> bool:
        return self.detail is not None and self.detail.opacity is not None

    @property
    def ink(self) -> float:
        """The contrast of the bolder print, in shades. There must be some."""
        assert self.detail is not None
        return bold_contrast(self.detail.ends)

    @lazy
    def fine(self) -> tuple[Array, Array] | None:
        """The large plane, and 1 where it has tiles; elsewhere it is the thumbnail, enlarged."""
        if self.detail is None or not len(self.detail.ends):
            return None
        shape, kept, ends, levels = self.detail.tiles
        plane = resized(self.planes[0], shape)  # a new one, since it is larger
        return plane, paint_tiles(plane, kept, ends, levels)


class DecodedPictures(dict[int, DecodedPicture]):
    """A view's pictures by position. It keeps the last few, since a search may look at one several times."""

    def __init__(self, view: View) -> None:
        self.view = view

    def __missing__(self, position: int) -> DecodedPicture:
        if len(self) == _KEPT:
            del self[next(iter(self))]
        return self.setdefault(position, DecodedPicture.at(self.view, position))


def resized(plane: Array, shape: tuple[int, ...]) -> Array:
    return plane if plane.shape == shape else resized_plane(plane, shape[0], shape[1], True)
