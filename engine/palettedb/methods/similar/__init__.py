"""`similar`: lookalikes by palette colour, texture and coarse layout."""

from palettedb.methods.similar.method import SIMILAR, SIMILAR_FEATURE

__all__ = ["SIMILAR", "SIMILAR_FEATURE"]

METHODS = (SIMILAR,)
FEATURES = (SIMILAR_FEATURE,)
