"""Searches stored bytes for anything of some pictures."""

import re
from functools import cache

import numpy as np

import palettedb
from animations import animation
from palettedb.collection.schema import features_in
from palettedb_core import File, Item
from pictures import encoded, photo

# A start of image with the next marker, a quantisation or Huffman table's header, and a frame's.
_JPEG = re.compile(
    rb"\xff\xd8\xff[\xdb\xe0]\x00|\xff\xdb\x00\x43[\0\1]|\xff\xc4\x00.[\0\1\x10\x11]\0|\xff\xc0\x00\x11\x08"
)
_WINDOW, _WINDOWS = 16, 12
FEATURES = ["copies", "similar", "colors", "gmrf", "csd", "pdq"]


@cache
def picture_items():
    """Photos, an animation, and descriptions that were made with thumbnails."""
    frames = [photo(name).resize((256, 192)) for name in ("rocket", "ihc", "retina", "camera", "coins")]
    files = {name: encoded(photo(name), quality=90) for name in ("astronaut", "chelsea", "coffee")}
    files |= {"film": animation(frames[:3]), "described film": animation(frames[3:], "TIFF")}
    items = {id: Item(id, file, {"n": 1}, "/a", File(f"/a/{id}", "stamp")) for id, file in files.items()}
    described = palettedb.describe([items.pop("coffee"), items.pop("described film")], FEATURES)
    return (*items.values(), *described)


def fill(db):
    """Stores them, and writes them again in each way that makes a new row."""
    assert db.index(picture_items()).indexed == 5
    db.update_metadata("film", {"n": 2})
    assert db.index(picture_items()[:1], skip_copies=True).unchanged == 1
    assert db.query(photo("ihc"), 1)[0].id == "film"


def pieces_in(usual):
    """By name, samples of each thumbnail, extra and viewable column that a usual collection holds."""
    pieces = {}
    for id in usual.ids():
        entry, generation = usual.collection.entry(id)
        columns = [
            name for each in features_in(generation.schema) if each.is_viewable for name in each.columns
        ]
        for number, frame in enumerate((entry, *entry.later)):
            row = generation.schema.unpack(frame.row)
            parts = {"thumbnail": frame.thumbnail, **frame.extras} | {it: row[it].tobytes() for it in columns}
            pieces |= {(id, number, name): found for name, part in parts.items() if (found := _samples(part))}
    return pieces


def _samples(part):
    """Only those varied enough to be nowhere by chance."""
    starts = np.random.default_rng(0).integers(0, max(1, len(part) - _WINDOW), _WINDOWS)
    return {window for at in starts if len(set(window := part[at : at + _WINDOW])) > 10}


def traces(data, pieces):
    """The names of the pieces that the bytes hold some of, with "JPEG" if they have such a file's markers."""
    found = {name for name, samples in pieces.items() if any(each in data for each in samples)}
    return found | ({"JPEG"} if _JPEG.search(data) else set())


def bytes_under(folder):
    return b"".join(
        path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock.mdb"
    )
