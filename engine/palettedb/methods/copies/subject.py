"""A picture that is searched for. Each description of it is made when first wanted."""

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import as_floats, halve
from palettedb.kernels.resizing import resized_plane
from palettedb.methods.copies.describing import backdrop
from palettedb.methods.copies.describing.columns import DescribedQuery
from palettedb.methods.copies.describing.feature import Scale, at_scales, describe_query
from palettedb.methods.copies.describing.overview import frame_code
from palettedb.methods.copies.describing.working import working_plane
from palettedb.methods.copies.judging.inspection import Shown
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.pictures.picture import Picture
from palettedb_core.lazy import lazy

# For pictures that are a part of the query. They are small in it, and so are their keypoints.
_WITHIN = Scale(side=280, keypoints=450, size_bias=-0.3, rim_cost=1.5)
_AROUND = Scale(side=72, keypoints=64, size_bias=0.0)  # for those that it is a part of
# A detail is enlarged, so it is described at the sizes that it may have in a thumbnail.
_DETAIL_SCALES = (Scale(41, 40, 0.0), Scale(57, 50, 0.0), Scale(80, 50, 0.5), Scale(120, 50, 1.5))
_CLOSE_SIDE, _MOST_ENLARGED = 384, 2
_FAINT = 8.0  # shades, between blocks of 8 x 8


class Subject:
    def __init__(self, picture: Picture) -> None:
        self.picture, self.rendition = picture, Rendition.of(picture)

    @lazy
    def frame(self) -> Array:
        """Compressing the thumbnail would matter to a faint picture's alone."""
        plane = working_plane(self.picture.rough_pixels)
        is_faint = min(plane.shape) < 16 or halve(halve(halve(plane))).std() < _FAINT
        return frame_code(working_plane(self.picture.pixels) if is_faint else plane)

    @lazy
    def described(self) -> DescribedQuery:
        return describe_query(self.picture)

    @lazy
    def shown(self) -> Shown:
        content, box = self.described.boxes[-2:]
        return Shown(self.rendition, content, box)

    @lazy
    def closely(self) -> tuple[DescribedQuery, Shown]:
        """With many more keypoints, from the original if there is one."""
        original = self.picture.original
        luminance = self.described.mips[0] if original is None else as_floats(original.large)
        side = min(_CLOSE_SIDE, _MOST_ENLARGED * max(luminance.shape))
        rows, columns = (max(2, round(length * side / max(luminance.shape))) for length in luminance.shape)
        plane = resized_plane(luminance, rows, columns, False)
        described = at_scales(
            self.described, plane, (_AROUND, _WITHIN._replace(side=min(side, _WITHIN.side)))
        )
        is_sharper = max(luminance.shape) > max(self.picture.pixels.shape[:2]) and original is not None
        content, box = self.described.boxes[-2:]
        return described, Shown(self.rendition, content, box, plane) if is_sharper else self.shown

    @lazy
    def as_detail(self) -> DescribedQuery:
        """With the keypoints that it would have as a small part of a stored picture."""
        return at_scales(self.described, self.described.mips[0], _DETAIL_SCALES)

    @lazy
    def on_black(self) -> "Subject | None":
        """None for an opaque picture."""
        picture = backdrop.on_black(self.picture)
        return None if picture is None else Subject(picture)
