"""Colour and texture by the Gaussian Markov random field method of Tsai, Chan, Wang, Guo and Wu (2009)."""

from palettedb.methods.gmrf.feature import GMRF
from palettedb.methods.gmrf.method import GmrfMethod

__all__ = ["GMRF", "GmrfMethod"]

METHODS = (GmrfMethod(),)
FEATURES = (GMRF,)
