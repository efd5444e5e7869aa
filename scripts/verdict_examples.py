"""The pairs that the verdict is fitted on: each query with the pictures that a search would inspect."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from verdict_queries import Query

from palettedb.collection.rows import extras_of
from palettedb.indexes.view import View
from palettedb.methods.base import view_of
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.alignment.candidates import align, candidates
from palettedb.methods.copies.query_picture import QueryPicture
from palettedb.methods.copies.retrieval.shortlist import close_shortlist, region_shortlist, shortlist
from palettedb.methods.copies.verification.decoded_picture import DecodedPictures
from palettedb.methods.copies.verification.inspection import Inspection, inspect_candidate
from palettedb.methods.copies.verification.terms import evidence_terms, pixel_terms, print_terms
from palettedb.methods.copies.verification.verify import (
    CONVINCING_KEYPOINTS,
    LAYOUT_WEIGHT,
    REGION_LAYOUT_WEIGHT,
    worth_inspecting,
)
from palettedb.methods.registry import FEATURES
from palettedb.pictures.decoding import decode

INSPECTED, CLOSELY_INSPECTED = 5, 3  # candidates of each query, and one more for each further source
DETAILS_INSPECTED = 12


class Example(NamedTuple):
    """A query that reached no verdict on its source has one without terms."""

    collection: str
    query: int
    kind: str
    stored: int
    is_copy: bool
    terms: dict[str, float] | None
    print_terms: dict[str, float]


def view_of_files(files: Sequence[bytes]) -> View:
    rows, thumbnails, extras = [], [], []
    for picture in map(decode, files):
        thumbnails.append(picture.thumbnail)
        rows.append(COPY_FEATURE.describe(picture, {}))
        extras.append(extras_of(picture, FEATURES))
    return view_of(rows, [COPY_FEATURE], {}, thumbnails.__getitem__, extras.__getitem__)


def inspections(query: Query, view: View, is_close: bool) -> Iterator[Inspection]:
    subject, stored = QueryPicture(decode(query.file)), DecodedPictures(view)
    looks = [(subject.described, subject.shown, shortlist(subject.described, view, 10), 0.0, INSPECTED)]
    if query.kind == "detail":
        listed = region_shortlist(subject.as_region, view, 10)
        looks = [(subject.as_region, subject.shown, listed, 0.0, DETAILS_INSPECTED)]
    elif is_close:
        listed = close_shortlist(subject.closely[0], view, 10)
        looks.append((*subject.closely, listed, CONVINCING_KEYPOINTS, CLOSELY_INSPECTED + len(query.sources)))
    layout_weight = REGION_LAYOUT_WEIGHT if query.kind == "detail" else LAYOUT_WEIGHT
    for described, shown, positions, least, most in looks:
        choose = np.setdiff1d if query.kind == "itself" else np.union1d
        ranked = candidates(described, view, choose(positions, query.sources), layout_weight)
        for candidate in islice((each for each in ranked if each.keypoints >= least), most):
            aligned = align(described, view, candidate)
            if aligned and worth_inspecting(aligned):
                yield from filter(None, [inspect_candidate(shown, stored[candidate.position], aligned)])


def examples(
    name: str, files: Sequence[bytes], queries: Iterable[Query], is_distinct: bool = True
) -> list[Example]:
    """Of the queries, and in a distinct collection of each stored picture against the others."""
    view, found = view_of_files(files), []
    themselves = [Query((source,), file, "itself") for source, file in enumerate(files) if is_distinct]
    for number, query in enumerate(each for part in (themselves, queries) for each in part):
        found += [
            Example(name, number, query.kind, at, query.kind != "itself", None, {}) for at in query.sources
        ]
        for inspected in inspections(query, view, query.kind in ("itself", "inset") or number % 4 == 0):
            if in_pixels := pixel_terms(inspected):
                at, values = inspected.candidate.position, evidence_terms(inspected) | in_pixels
                found.append(
                    Example(name, number, query.kind, at, at in query.sources, values, print_terms(inspected))
                )
    return found
