"""Recognising an identical file."""

from palettedb.methods.identity.feature import (
    IDENTITY,
    distinct_files,
    rows_of_file,
    rows_sharing_file,
    same_file,
)

__all__ = ["IDENTITY", "distinct_files", "rows_of_file", "rows_sharing_file", "same_file"]

FEATURES = (IDENTITY,)
