"""Every stored feature and every search method. Adding one changes this file alone."""

from palettedb.methods.base import Feature, Method
from palettedb.methods.identity import IDENTITY

FEATURES: tuple[Feature, ...] = (IDENTITY,)
METHODS: dict[str, Method] = {}
