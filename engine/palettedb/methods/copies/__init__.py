"""`copies`: a shortlist by layout and keypoints, then alignment, an inspection and a verdict."""

from palettedb.methods.copies.features.backdrop import BACKDROP
from palettedb.methods.copies.features.detail import DETAIL
from palettedb.methods.copies.features.feature import COPY_FEATURE
from palettedb.methods.copies.features.provenance import PROVENANCE
from palettedb.methods.copies.features.size import SIZE
from palettedb.methods.copies.method import COPIES

__all__ = ["COPIES", "COPY_FEATURE", "DETAIL"]

METHODS = (COPIES,)
FEATURES = (COPY_FEATURE, DETAIL, BACKDROP, PROVENANCE, SIZE)
