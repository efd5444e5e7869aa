"""The pairs that the verdict is fitted on: each query with the pictures that a search would inspect."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import insets
import near_misses
import numpy as np
from harsh_edits import edited
from PIL import Image

from palettedb.evaluation.edits import EDITS
from palettedb.methods.base import view_of
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.aligning.candidates import align, candidates
from palettedb.methods.copies.describing.detail import DETAIL
from palettedb.methods.copies.judging.inspection import inspect_candidate
from palettedb.methods.copies.judging.rendition import Rendition
from palettedb.methods.copies.judging.terms import print_terms, terms
from palettedb.methods.copies.judging.verifying import CONVINCING_KEYPOINTS, LAYOUT_WEIGHT, worth_inspecting
from palettedb.methods.copies.shortlisting.shortlist import close_shortlist, shortlist
from palettedb.methods.copies.subject import Subject
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture

# Styles, and members of each.
DRAWN = {"page": (12, 3), "sign": (36, 5), "chart": (12, 4), "halves": (10, 4), "product": (6, 16)}
DRAWN |= {
    "invoice": (30, 3),
    "receipt": (30, 5),
    "screenshot": (14, 3),
    "card": (24, 4),
    "meme": (40, 3),
    "wallpaper": (20, 4),
}
INSPECTED = 5  # candidates of each query
QUERIES = 1800  # about so many edits of one collection, at the most
MOST_EDITS = 5  # of one picture
INSETS = 0.16  # the share of edits that make the picture a part of another


class Query(NamedTuple):
    """`source` is the stored picture that it was made from."""

    source: int
    picture: Picture
    kind: str  # "itself", "edit" or "inset"


class Example(NamedTuple):
    collection: str
    query: int
    kind: str
    is_copy: bool
    terms: dict[str, float] | None
    print_terms: dict[str, float]


def first_half(folder: Path) -> list[Path]:
    """In order of name. The rest are for measuring."""
    paths = sorted(folder.rglob("*.jpg"))
    return paths[: len(paths) // 2]


def opened(paths: Sequence[Path]) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in paths]


def drawn(name: str, photos: list[Image.Image]) -> list[Image.Image]:
    (styles, size), extra = DRAWN[name], [photos] if name in ("card", "meme") else []
    draw = getattr(near_misses, name)
    return [image for style in range(styles) for image in near_misses.family(draw, style, size, *extra)]


def edits_of(images: Sequence[Image.Image], scenes: Sequence[Image.Image], each: int) -> Iterator[Query]:
    random = Random(0)
    for source, image in enumerate(images):
        for _ in range(min(each, max(1, round(QUERIES / len(images))))):
            if random.random() < INSETS:
                inset = random.choice((insets.photographed, insets.pasted, insets.pasted))
                yield Query(source, decode(inset(image, random.choice(scenes), random)), "inset")
            else:
                plain = random.choice(list(EDITS.values()))
                yield Query(
                    source, decode((plain if random.random() < 0.25 else edited)(image, random)), "edit"
                )


def reversed_edits(images: Sequence[Image.Image], scenes: Sequence[Image.Image]) -> tuple[list, list[Query]]:
    """Edits to store, and their originals as the queries."""
    random, stored = Random(1), []
    for image in images:
        is_inset = random.random() < 0.4
        stored.append(
            decode(insets.pasted(image, random.choice(scenes), random) if is_inset else edited(image, random))
        )
    return stored, [Query(source, decode(image), "inset") for source, image in enumerate(images)]


def photos_of(folder: Path) -> tuple[list[Picture], list[Query]]:
    """A folder with `stored`, `queries`, and `truth.csv` of (query, relevant)."""
    paths = first_half(folder / "stored")
    sources = {path.name: source for source, path in enumerate(paths)}
    rows = csv.DictReader((folder / "truth.csv").read_text().splitlines())
    return list(map(decode, paths)), [
        Query(sources[row["relevant"]], decode(folder / "queries" / row["query"]), "inset")
        for row in rows
        if row["relevant"] in sources
    ]


def examples(name: str, stored: Sequence[Picture], queries: Iterator[Query] | None) -> Iterator[Example]:
    """Of the queries, and of each stored picture against the others."""
    rows = [COPY_FEATURE.describe(picture, {}) for picture in stored]
    stored = [replace(each, extras={DETAIL.name: DETAIL.extra(each)}) for each in stored]
    view = view_of(rows, [COPY_FEATURE], {}, lambda at: stored[at].thumbnail, lambda at: stored[at].extras)
    themselves = (Query(source, picture, "itself") for source, picture in enumerate(stored))
    for number, query in enumerate(each for part in (themselves, queries or ()) for each in part):
        subject = Subject(query.picture)
        looks = [(subject.described, subject.shown, shortlist(subject.described, view, 10), 0.0)]
        if query.kind == "inset":
            looks.append(
                (*subject.closely, close_shortlist(subject.closely[0], view, 10), CONVINCING_KEYPOINTS)
            )
        for described, shown, positions, least in looks:
            choose = np.setdiff1d if query.kind == "itself" else np.union1d
            ranked = candidates(described, view, choose(positions, [query.source]), LAYOUT_WEIGHT)
            for candidate in islice((each for each in ranked if each.keypoints >= least), INSPECTED):
                aligned = align(described, view, candidate)
                if (
                    inspected := aligned
                    and worth_inspecting(aligned)
                    and inspect_candidate(shown, Rendition.at(view, candidate.position), aligned)
                ):
                    values, is_copy = terms(inspected), candidate.position == query.source
                    if (of_print := values and print_terms(inspected)) is None:
                        values = None
                    yield Example(name, number, query.kind, is_copy, values, of_print or {})
