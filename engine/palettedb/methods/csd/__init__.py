"""Colour-spatial distributions, after Lin, Huang, Chan, Chen and Chang (2011). The formulas are ours."""

from palettedb.methods.csd.feature import CSD
from palettedb.methods.csd.method import CSD_METHODS, CsdMethod

__all__ = ["CSD", "CSD_METHODS", "CsdMethod"]

METHODS = CSD_METHODS
FEATURES = (CSD,)
