"""Compares a query with an aligned candidate: in colour, pixel by pixel, and in its fine print."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palettedb.kernels.compiling import Array
from palettedb.kernels.geometry import box_transform, invert, local_shape
from palettedb.kernels.planes import halve, mips_of, project, resample
from palettedb.methods.copies.alignment.candidates import Alignment, Candidate
from palettedb.methods.copies.alignment.ransac import KEYPOINT_HYPOTHESES, UPRIGHT
from palettedb.methods.copies.alignment.refinement import PERSPECTIVE, PlacedMips, refine
from palettedb.methods.copies.features.ground import with_ground
from palettedb.methods.copies.features.tiles import TILE
from palettedb.methods.copies.features.working_plane import working_plane, working_size
from palettedb.methods.copies.verification.agreement import Agreement, agreement
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture, resized
from palettedb.methods.copies.verification.evidence import ColorMips, Evidence, color_mips, measure_pair
from palettedb.methods.copies.verification.overlay import overlaid
from palettedb_core.lazy import lazy

# Confidences, with which a hypothesis is worth a start of its own
_SURE_LAYOUT, _SURE_UPRIGHT, _SURE_KEYPOINTS = 3.0, 4.0, 6.0
_PIXEL_CELLS, _PRINT_CELLS = 14_000.0, 120_000.0  # at most
_PIXEL_REFINING, _PRINT_REFINING = (6000.0,), (12_000.0, 40_000.0)  # the cells of each round
_REFINING_STEPS = 3
_LEAST_TILES = 60  # fewer are a logo or an outline, unless they are all that there is
_LEAST_PRINT_GAIN = 1.5  # in resolution, over the thumbnails
_LEAST_PRINT_CELLS = 200
_ONE_FIGURE = 0.7  # of the stored content; with less in the query's, the rest lies in its ground
_DISTINCT_KEYPOINTS = 18  # with fewer, a figure may be any star or disc, and its ground must agree too
_SAMPLES = 32  # along a side, to measure a share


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

    @property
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


class MappedAgreement(NamedTuple):
    """An agreement, and the way from its cells to the stored picture's working coordinates."""

    agreement: Agreement
    cells: Array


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
    def transform(self) -> Array:
        """From the stored picture to the query, in working coordinates."""
        return _refined(
            self.stored.colors.side, self.query.colors.side, self.rough, _PIXEL_REFINING, self._pixel
        )

    @lazy
    def in_pixels(self) -> tuple[MappedAgreement, Agreement] | None:
        """The agreement at the thumbnail's resolution, and at half of it, which noise disturbs less."""
        stored, query = self.stored.colors.side, self.query.colors.side
        first, second, mask, cells = overlaid(stored, query, self.transform, _PIXEL_CELLS, self._pixel)
        if not mask.size:
            return None
        fine, coarse = agreement(first, second, mask), agreement(halve(first), halve(second), halve(mask))
        return MappedAgreement(fine, cells), coarse

    @lazy
    def in_print(self) -> MappedAgreement | None:
        """The agreement of the fine print. None unless both have some that shows more than a thumbnail."""
        if not (self.stored.has_print and self.query.has_print):
            return None
        pixel = 1 / min(self.stored.print_resolution, self.zoom * self.query.print_resolution)
        if pixel * _LEAST_PRINT_GAIN > self._pixel:
            return None
        (stored, stored_known), (query, query_known) = self.stored.print, self.query.print
        transform = _refined(stored, query, self.transform, _PRINT_REFINING, pixel)
        first, second, mask, cells = overlaid(stored, query, transform, _PRINT_CELLS, pixel)
        if not mask.size:
            return None
        for side, known, way in ((stored, stored_known, cells), (query, query_known, transform @ cells)):
            mask *= resample(known, side.placement @ way, *mask.shape)
        found = agreement(first, second, mask)
        return MappedAgreement(found, cells) if found.cells > _LEAST_PRINT_CELLS else None

    @property
    def slant(self) -> float:
        """The log of how much nearer one corner of the stored picture is than another."""
        (across, down, base), box = self.rough[2].tolist(), self.stored.box.tolist()
        depths = [across * x + down * y + base for x in box[::2] for y in box[1::2]]
        return math.log(max(map(abs, depths)) / max(min(map(abs, depths)), 1e-6))


def _refined(
    stored: PlacedMips, query: PlacedMips, transform: Array, rounds: tuple[float, ...], pixel: float
) -> Array:
    for cells in rounds:
        transform = refine(stored, query, transform, cells, pixel, _REFINING_STEPS, PERSPECTIVE)[0]
    return transform


def _share(content: Array, transform: Array, box: Array) -> float:
    """Of one picture's content, the part that falls within the other's box."""
    cells = box_transform(*content.tolist()) @ np.diag([1 / _SAMPLES, 1 / _SAMPLES, 1])
    (xs, ys), (left, top, right, bottom) = project(transform @ cells, _SAMPLES, _SAMPLES), box.tolist()
    return float(np.mean((xs >= left) & (ys >= top) & (xs <= right) & (ys <= bottom)))


def _with_shares_of_content(
    evidence: Evidence, stored: PicturePlanes, query: PicturePlanes, transform: Array
) -> Evidence:
    """To lose some plain ground is not to be cropped."""
    back = invert(transform)
    shared = _share(stored.box, transform, query.box) + _share(query.box, back, stored.box)
    compared = (evidence.stored_share + evidence.query_share) / shared if shared else 0.0  # all but the rim
    return evidence._replace(
        stored_share=compared * _share(stored.content, transform, query.box),
        query_share=compared * _share(query.content, back, stored.box),
    )


def inspect_candidate(query: PicturePlanes, decoded: DecodedPicture, aligned: Alignment) -> Inspection | None:
    """Compare the query with an aligned candidate in colour. None if the two turn out not to overlap."""
    candidate, starts = aligned.candidate, [aligned.transform]
    content = candidate.outline[:4].astype(np.float64)
    if candidate.keypoints <= _DISTINCT_KEYPOINTS:
        stored = PicturePlanes(decoded, content, with_ground(working_plane(decoded.pixels), content))
    else:
        stored = PicturePlanes(decoded, content, content)
        if query.has_ground and _share(content, aligned.transform, query.content) > _ONE_FIGURE:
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
