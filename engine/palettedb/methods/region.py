"""`region`: the search and the verdict of `copies`, for a query that may be a small part."""

from palettedb.methods.copies.method import COPIES, Copies
from palettedb_core.relations import RELATED


class Region(Copies):
    """It gives `related` pictures too, since a plain or tiny part is often too little to call a copy."""

    name = "region"
    needs = ("copies",)
    parts = (COPIES,)
    furthest = RELATED
    may_be_region = True


METHODS = (Region(),)
