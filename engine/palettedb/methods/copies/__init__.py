"""`copies`: a shortlist by layout and keypoints, then alignment, a close look and a verdict."""

from palettedb.methods.copies.feature import COPY_FEATURE
from palettedb.methods.copies.method import COPIES

__all__ = ["COPIES", "COPY_FEATURE"]
