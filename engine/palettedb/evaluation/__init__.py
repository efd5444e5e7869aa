"""Measuring a method on labels, or on edited copies of the stored thumbnails."""

from palettedb.evaluation.report import evaluate

__all__ = ["evaluate"]
