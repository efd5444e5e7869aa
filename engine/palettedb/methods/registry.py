"""Every stored feature and every search method."""

from palettedb.methods.auto import AUTO
from palettedb.methods.base import Feature, Method
from palettedb.methods.colors import COLORS
from palettedb.methods.copies import COPIES, COPY_FEATURE
from palettedb.methods.csd import CSD, CSD_METHODS
from palettedb.methods.gmrf import GMRF, GmrfMethod
from palettedb.methods.identity import IDENTITY
from palettedb.methods.region import REGION
from palettedb.methods.similar import SIMILAR, SIMILAR_FEATURE

FEATURES: tuple[Feature, ...] = (IDENTITY, GMRF, CSD, SIMILAR_FEATURE, COLORS, COPY_FEATURE)
METHODS: dict[str, Method] = {
    method.name: method for method in (AUTO, COPIES, SIMILAR, REGION, GmrfMethod(), *CSD_METHODS)
}
