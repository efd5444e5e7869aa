"""`region`: the pictures that contain the query as a part."""

from palettedb.methods.region.method import REGION

METHODS = (REGION,)
FEATURES = ()
