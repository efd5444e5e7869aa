"""Compares a query with an aligned candidate: in colour, pixel by pixel, and in its fine print."""

import math
from dataclasses import dataclass

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import invert, local_shape
from palettedb.kernels.planes import mips_of
from palettedb.methods.copies.alignment.candidates import Alignment, Candidate
from palettedb.methods.copies.alignment.ransac import KEYPOINT_HYPOTHESES, UPRIGHT
from palettedb.methods.copies.alignment.refinement import PlacedMips
from palettedb.methods.copies.features.ground import with_ground
from palettedb.methods.copies.features.tiles import TILE
from palettedb.methods.copies.features.working_plane import working_plane, working_size
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture, resized
from palettedb.methods.copies.verification.evidence import ColorMips, Evidence, color_mips, measure_pair
from palettedb.methods.copies.verification.match_geometry import share_within
from palettedb.methods.copies.verification.overlay import Overlay, compare_pixels, compare_print
from palettedb_core.lazy import lazy

# Confidences, with which a hypothesis is worth a start of its own
_SURE_LAYOUT, _SURE_UPRIGHT, _SURE_KEYPOINTS = 3.0, 4.0, 6.0
_LEAST_TILES = 60  # fewer are a logo or an outline, unless they are all that there is
_LEAST_PRINT_GAIN = 1.5  # in resolution, over the thumbnails
_LEAST_PRINT_CELLS = 200
_ONE_FIGURE = 0.7  # of the stored content; with less in the query's, the rest lies in its ground
_DISTINCT_KEYPOINTS = 18  # with fewer, a figure may be any star or disc, and its ground must agree too


class PicturePlanes:
    """What an inspection reads of one picture. `box` is its `content`, perhaps with a plain ground."""

    def __init__(
        self, decoded: DecodedPicture, content: Array, box: Array, sharper: Array | None = None
    ) -> None:
        """`sharper` is a luminance plane to use in place of the thumbnail's."""
        self.decoded, self.content, self.box, self._sharper = decoded, content, box, sharper

    def _placement(self, plane: Array) -> Array:
        height, width = working_size(*self.decoded.pixels.shape[:2])
        return np.array(((plane.shape[1] / width, 0, 0), (0, plane.shape[0] / height, 0), (0, 0, 1.0)))

    @lazy
    def colors(self) -> ColorMips:
        planes, sharper = self.decoded.planes, self._sharper
        if sharper is not None:
            planes = np.array([sharper, *(resized(plane, sharper.shape) for plane in planes[1:])])
        return color_mips(planes, self._placement(planes[0]), self.box)

    @property
    def has_ground(self) -> bool:
        return bool(self.box.tolist() != self.content.tolist())

    @lazy
    def without_ground(self) -> "PicturePlanes":
        return PicturePlanes(self.decoded, self.content, self.content, self._sharper)

    @lazy
    def has_print(self) -> bool:
        detail = self.decoded.detail
        if detail is None or not len(detail.ends):
            return False
        left, top, right, bottom = self.content.tolist()
        content_tiles = (right - left) * (bottom - top) * (self.print_resolution / TILE) ** 2
        return bool(len(detail.ends) >= min(_LEAST_TILES, content_tiles))

    @property
    def print_resolution(self) -> float:
        """Pixels of the large plane to one of the working plane."""
        assert self.decoded.detail is not None
        return max(self.decoded.detail.shape) / max(working_size(*self.decoded.pixels.shape[:2]))

    @lazy
    def print(self) -> tuple[PlacedMips, Array]:
        """The large plane, and where it is known."""
        assert self.decoded.fine is not None
        plane, known = self.decoded.fine
        return PlacedMips(mips_of(plane), self._placement(plane), self.box), known


@dataclass(frozen=True)
class Inspection:
    """An aligned candidate that has been compared with the query. The dearer measures are taken on demand."""

    candidate: Candidate
    fit: float
    stored: PicturePlanes
    query: PicturePlanes
    rough: Array  # the transform, as the evidence has it
    evidence: Evidence

    @lazy
    def zoom(self) -> float:
        """How much larger the query shows the middle of the stored picture."""
        left, top, right, bottom = self.stored.box.tolist()
        return local_shape(self.rough, (left + right) / 2, (top + bottom) / 2)[0]

    @lazy
    def _pixel(self) -> float:
        """The size of the coarser picture's pixels, in the stored one's working coordinates."""
        stored, query = self.stored.colors.side, self.query.colors.side
        return float(1 / min(stored.placement[0, 0], self.zoom * query.placement[0, 0]))

    @lazy
    def in_pixels(self) -> tuple[Array, Overlay, Overlay] | None:
        """The `transform`, and overlays at the thumbnail's resolution and at half of it, with less noise."""
        return compare_pixels(self.stored.colors.side, self.query.colors.side, self.rough, self._pixel)

    @property
    def transform(self) -> Array:
        """From the stored picture to the query, in working coordinates."""
        return self.in_pixels[0] if self.in_pixels else self.rough

    @lazy
    def in_print(self) -> Overlay | None:
        """The overlay of the fine print. None unless both have some that shows more than a thumbnail."""
        if not (self.query.has_print and self.stored.has_print):
            return None
        pixel = 1 / min(self.stored.print_resolution, self.zoom * self.query.print_resolution)
        if pixel * _LEAST_PRINT_GAIN > self._pixel:
            return None
        found = compare_print(*self.stored.print, *self.query.print, self.transform, pixel)
        return found if found and found.agreement.cells > _LEAST_PRINT_CELLS else None

    @property
    def slant(self) -> float:
        """The log of how much nearer one corner of the stored picture is than another."""
        (across, down, base), box = self.rough[2].tolist(), self.stored.box.tolist()
        depths = [across * x + down * y + base for x in box[::2] for y in box[1::2]]
        return math.log(max(map(abs, depths)) / max(min(map(abs, depths)), 1e-6))


def _with_shares_of_content(
    evidence: Evidence, stored: PicturePlanes, query: PicturePlanes, transform: Array
) -> Evidence:
    """To lose some plain ground is not to be cropped."""
    back = invert(transform)
    shared = share_within(stored.box, transform, query.box) + share_within(query.box, back, stored.box)
    compared = (evidence.stored_share + evidence.query_share) / shared if shared else 0.0  # all but the rim
    return evidence._replace(
        stored_share=compared * share_within(stored.content, transform, query.box),
        query_share=compared * share_within(query.content, back, stored.box),
    )


def inspect_candidate(query: PicturePlanes, decoded: DecodedPicture, aligned: Alignment) -> Inspection | None:
    """Compare the query with an aligned candidate in colour. None if the two turn out not to overlap."""
    candidate, starts = aligned.candidate, [aligned.transform]
    content = candidate.outline[:4].astype(np.float64)
    if candidate.keypoints <= _DISTINCT_KEYPOINTS:
        stored = PicturePlanes(decoded, content, with_ground(working_plane(decoded.pixels), content))
    else:
        stored = PicturePlanes(decoded, content, content)
        if query.has_ground and share_within(content, aligned.transform, query.content) > _ONE_FIGURE:
            query = query.without_ground
    # A coarse map can lead thin outlines astray, and so can glare.
    if (
        candidate.confidence.item(0) > _SURE_KEYPOINTS
        and starts[0].tolist() != candidate.hypotheses[0].tolist()
    ):
        starts.append(candidate.hypotheses[0])
    if candidate.confidence.item(UPRIGHT) > max(_SURE_UPRIGHT, candidate.keypoints / 2):
        starts.append(candidate.hypotheses[UPRIGHT])
    if candidate.layout > _SURE_LAYOUT:
        starts.append(candidate.hypotheses[KEYPOINT_HYPOTHESES])
    transforms = np.array(starts)
    evidence = measure_pair(stored.colors, query.colors, transforms)
    if not evidence:
        return None
    if stored.has_ground or query.has_ground:
        evidence = _with_shares_of_content(evidence, stored, query, transforms[0])
    return Inspection(candidate, aligned.fit, stored, query, transforms[0], evidence)
