"""A refit that takes no fitting, and a way to tell whether stored rows belong to the stored palettes."""

import numpy as np

from palettedb.collection.rows import described
from palettedb.methods.palette import PALETTE
from palettedb.methods.registry import FEATURES
from palettedb.pictures.decoding import decode


def rolled(db):
    """The database's palettes with the colours of one in another order, which changes its rows."""
    palettes = db.collection.generation().palettes
    return {**palettes, PALETTE: np.roll(palettes[PALETTE], 1, axis=0)}


def row_fits_palettes(db, id, file):
    """Whether the row is what the current palettes make of the file."""
    using = [feature for feature in FEATURES if feature.uses_palettes]
    with db.collection.snapshot() as snapshot:
        (stored,) = snapshot.query_like(snapshot.position(id)).frames(snapshot.generation)
    row = described(decode(file), stored.palettes, using)
    return all(np.array_equal(row[name], stored.row[name]) for name in row)
