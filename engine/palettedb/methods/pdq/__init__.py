"""PDQ, Meta's perceptual hash of 256 bits."""

from palettedb.methods.pdq.feature import PDQ_FEATURE, given, hex_of
from palettedb.methods.pdq.method import PDQ

__all__ = ["PDQ", "PDQ_FEATURE", "given", "hex_of"]

METHODS = (PDQ,)
FEATURES = (PDQ_FEATURE,)
