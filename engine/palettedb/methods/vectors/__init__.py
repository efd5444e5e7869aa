"""Vectors that a caller or a model gives, compared by cosine. Each collection's schema states its own."""

from palettedb.methods.vectors.feature import MODEL, VectorFeature, column_of, unit_of
from palettedb.methods.vectors.search import UNRELATED, candidates, search, similarities

__all__ = [
    "MODEL",
    "UNRELATED",
    "VectorFeature",
    "candidates",
    "column_of",
    "search",
    "similarities",
    "unit_of",
]
