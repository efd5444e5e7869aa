"""Recognising an identical file."""

from palettedb.methods.identity.feature import IDENTITY, by_file, rows_of_file, same_file

__all__ = ["IDENTITY", "by_file", "rows_of_file", "same_file"]

FEATURES = (IDENTITY,)
