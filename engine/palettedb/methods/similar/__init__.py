"""`similar`: lookalikes by palette colour, texture and coarse layout.

It has no csd term, since one adds almost nothing on Wang's classes and lowers the score on UKBench.
"""

from palettedb.methods.similar.method import SIMILAR, SIMILAR_FEATURE

__all__ = ["SIMILAR", "SIMILAR_FEATURE"]

METHODS = (SIMILAR,)
FEATURES = (SIMILAR_FEATURE,)
