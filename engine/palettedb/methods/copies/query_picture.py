"""A picture that is searched for. Each description of it is made when first wanted."""

from palettedb.kernels.compiling import Array
from palettedb.kernels.planes import as_floats
from palettedb.kernels.resize import resized_plane
from palettedb.methods.copies.features import backdrop
from palettedb.methods.copies.features.columns import DescribedQuery
from palettedb.methods.copies.features.feature import Scale, at_scales, describe_query
from palettedb.methods.copies.features.overview import whole_layout
from palettedb.methods.copies.features.working_plane import working_plane
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture
from palettedb.methods.copies.verification.inspection import PicturePlanes
from palettedb.methods.copies.verification.residuals import coarse_deviation
from palettedb.pictures.picture import Picture
from palettedb_core.lazy import lazy

# For pictures that are a part of the query. They are small in it, and so are their keypoints.
_WITHIN = Scale(side=280, most=450, size_bias=-0.3, rim_cost=1.5)
_AROUND = Scale(side=72, most=64, size_bias=0.0)  # for those that it is a part of
# A region is enlarged, so it is described at the sizes that it may have in a thumbnail.
_REGION_SCALES = (Scale(41, 40, 0.0), Scale(57, 50, 0.0), Scale(80, 50, 0.5), Scale(120, 50, 1.5))
_CLOSE_SIDE, _MOST_ENLARGED = 384, 2
_FAINT = 8.0  # shades, between blocks of 8 x 8


class QueryPicture:
    def __init__(self, picture: Picture) -> None:
        self.picture, self.decoded = picture, DecodedPicture.of(picture)

    @lazy
    def layout(self) -> Array:
        """The whole picture's layout code. Compressing the thumbnail matters only to a faint one's."""
        plane = working_plane(self.picture.rough_pixels)
        is_faint = min(plane.shape) < 16 or coarse_deviation(plane) < _FAINT
        return whole_layout(working_plane(self.picture.pixels) if is_faint else plane)

    @lazy
    def described(self) -> DescribedQuery:
        return describe_query(self.picture)

    @lazy
    def shown(self) -> PicturePlanes:
        content, box = self.described.boxes[-2:]
        return PicturePlanes(self.decoded, content, box)

    @lazy
    def closely(self) -> tuple[DescribedQuery, PicturePlanes]:
        """The query with many more keypoints, from the original if there is one, and its planes."""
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
        return described, PicturePlanes(self.decoded, content, box, plane) if is_sharper else self.shown

    @lazy
    def as_region(self) -> DescribedQuery:
        """The query with the keypoints that it would have as a small part of a stored picture."""
        return at_scales(self.described, self.described.mips[0], _REGION_SCALES)

    @lazy
    def on_other_ground(self) -> "QueryPicture | None":
        """A transparent query on the ground that its thumbnail lacks. None for an opaque one."""
        picture = backdrop.on_other_ground(self.picture)
        return None if picture is None else QueryPicture(picture)
