"""`copies`: a shortlist by layout and keypoints, then alignment, an inspection and a verdict."""

from palettedb.methods.copies.describing.backdrop import BACKDROP
from palettedb.methods.copies.describing.detail import DETAIL
from palettedb.methods.copies.describing.feature import COPY_FEATURE
from palettedb.methods.copies.describing.provenance import PROVENANCE
from palettedb.methods.copies.method import COPIES

__all__ = ["COPIES", "COPY_FEATURE"]

METHODS = (COPIES,)
FEATURES = (COPY_FEATURE, DETAIL, BACKDROP, PROVENANCE)
