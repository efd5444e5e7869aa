"""Rows copied out of a collection, so that long work on them holds no read transaction."""

from palettedb.collection.snapshot import Searchable
from palettedb.kernels.compiling import Array
from palettedb_storage import Entry


def first_frames(records: Searchable, heads: Array) -> list[Entry]:
    """Each as a still. Weights and palettes are about one picture at a time."""
    frames = map(records.frame, heads.tolist())
    return [each._replace(record=each.record._replace(frames=1), later_of="") for each in frames]
