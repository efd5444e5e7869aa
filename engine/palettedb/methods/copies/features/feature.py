"""What is stored to find and verify copies, and its counterpart for a query."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from palettedb.indexes import ivf, joint_ivf, postings
from palettedb.kernels.compiling import Array
from palettedb.kernels.resize import resized_plane
from palettedb.methods.base import Feature, Palettes, require
from palettedb.methods.copies.features import hamming, layout
from palettedb.methods.copies.features.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    MAP_CELLS,
    OUTLINE_BYTES,
    DescribedQuery,
)
from palettedb.methods.copies.features.ground import with_ground
from palettedb.methods.copies.features.keypoint_formats import (
    place_keypoints,
    posting_tags,
    quantized_keypoints,
)
from palettedb.methods.copies.features.keypoints import find_keypoints
from palettedb.methods.copies.features.overview import query_overview, stored_overview, whole_layout
from palettedb.methods.copies.features.working_plane import working_plane
from palettedb.pictures.picture import Picture
from palettedb_storage import Members

STORED_SIZE_BIAS = 0.2  # large keypoints survive a blur, and small ones find a small part
_QUICK_KEYPOINTS, _QUICK_SIZE_BIAS = 144, 1.0


class CopyFeature(Feature):
    """What `copies` stores. On disk, `frame` is the whole layout and `spots` are the quantized keypoints."""

    name = "copies"
    version = 3
    columns: ClassVar = {
        "copies.outline": ("u1", (OUTLINE_BYTES,)),
        "copies.map": ("u1", (MAP_CELLS,)),
        "copies.layout": ("i1", (layout.FREQUENCIES**2,)),
        "copies.frame": ("i1", (layout.FREQUENCIES**2,)),
        "copies.codes": ("<u8", (KEYPOINTS,)),
        "copies.spots": ("u1", (KEYPOINTS, 4)),
    }
    unverified = (
        *(f"copies.{name}" for name in ("map", "layout", "frame", "codes", "spots", "word_lists", "leaves")),
        *(f"copies.{name}_cells.{part}" for name in ("frame", "layout") for part in ("vectors", "entries")),
    )
    is_joined = True

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        plane = working_plane(picture.pixels)
        outline, cells, content_layout = stored_overview(plane)
        keypoints, patches = find_keypoints(plane, KEYPOINTS, STORED_SIZE_BIAS, False)
        codes = np.zeros(KEYPOINTS, "<u8")
        codes[: len(keypoints)], outline[KEYPOINT_COUNT] = hamming.encode(patches)[1], len(keypoints)
        return {
            "copies.outline": outline,
            "copies.map": cells,
            "copies.layout": content_layout,
            "copies.frame": whole_layout(plane),
            "copies.codes": codes,
            "copies.spots": quantized_keypoints(keypoints),
        }

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        require((count := row["copies.outline"][KEYPOINT_COUNT]) <= KEYPOINTS)
        outline, cells, content_layout = stored_overview(working_plane(picture.pixels))
        outline[KEYPOINT_COUNT] = count
        return {"copies.outline": outline, "copies.map": cells, "copies.layout": content_layout}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        counts = columns["copies.outline"][:, KEYPOINT_COUNT]
        tags = posting_tags(np.require(columns["copies.spots"], requirements=["C", "W"]))
        words = postings.build(columns["copies.codes"], tags, counts, hamming.basis().mirror_bits)
        wholes = ivf.build("copies.frame_cells", columns["copies.frame"])
        return words | wholes | ivf.build("copies.layout_cells", columns["copies.layout"])

    def join(self, members: Members) -> Iterator[tuple[str, Array]]:
        yield from postings.join(members)
        yield from joint_ivf.join("copies.frame_cells", members)
        yield from joint_ivf.join("copies.layout_cells", members)


COPY_FEATURE = CopyFeature()


def describe_query(picture: Picture) -> DescribedQuery:
    """A query's layouts and keypoints for the quick look, from its thumbnail alone."""
    plane = working_plane(picture.pixels)
    keypoints, patches = find_keypoints(plane, _QUICK_KEYPOINTS, _QUICK_SIZE_BIAS, True)
    mips, boxes, crops, layouts = query_overview(plane)
    boxes = np.vstack([boxes, with_ground(plane, boxes[-1])])
    priors = place_keypoints(keypoints, plane, plane, 0.0)
    return DescribedQuery(mips, boxes, crops, layouts, keypoints, *hamming.encode(patches), priors)


class Scale(NamedTuple):
    """Keypoints to find with a picture's longer side at `side` pixels."""

    side: int
    most: int
    size_bias: float
    rim_cost: float = 0.0  # of a keypoint at the middle of an edge, against one at the centre


def at_scales(described: DescribedQuery, luminance: Array, scales: Iterable[Scale]) -> DescribedQuery:
    """The query with other keypoints, found in a plane of it. Their places stay in working coordinates."""
    all_keypoints, all_patches, priors, working = [], [], [], described.mips[0].shape
    for side, most, size_bias, rim_cost in scales:
        rows, columns = (max(2, round(length * side / max(working))) for length in working)
        source = luminance if side > max(working) else described.mips[0]
        plane = resized_plane(source, rows, columns, False)
        keypoints, patches = find_keypoints(plane, most, size_bias, True)
        priors.append(place_keypoints(keypoints, plane, described.mips[0], rim_cost))
        all_keypoints.append(keypoints)
        all_patches.append(patches)
    coefficients, codes, sure = hamming.encode(np.concatenate(all_patches))
    return described._replace(
        keypoints=np.concatenate(all_keypoints),
        coefficients=coefficients,
        codes=codes,
        sure=sure,
        priors=np.concatenate(priors),
    )
