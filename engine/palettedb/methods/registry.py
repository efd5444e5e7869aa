"""Every stored feature and every search method. Adding one changes this file alone."""

from palettedb.methods.base import Feature, Method
from palettedb.methods.colors import COLORS
from palettedb.methods.csd import CSD, CSD_METHODS
from palettedb.methods.gmrf import GMRF, GmrfMethod
from palettedb.methods.identity import IDENTITY
from palettedb.methods.similar import SIMILAR, SIMILAR_FEATURE

FEATURES: tuple[Feature, ...] = (IDENTITY, GMRF, CSD, SIMILAR_FEATURE, COLORS)
METHODS: dict[str, Method] = {method.name: method for method in (SIMILAR, GmrfMethod(), *CSD_METHODS)}
