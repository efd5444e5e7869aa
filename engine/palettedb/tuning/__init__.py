"""Tuning a method's parameters by a genetic search, and refitting the palettes to a collection."""

from palettedb.tuning.refit import fitted_palettes
from palettedb.tuning.tuner import TuneOptions, reset, tune

__all__ = ["TuneOptions", "fitted_palettes", "reset", "tune"]
