"""`region`: the search and the verdict of `copies`, for a query that may be a small detail."""

from palettedb.methods.copies.method import COPIES, Copies
from palettedb_core.relations import RELATED


class Region(Copies):
    """It gives `related` pictures too, since a plain or tiny detail is often too little to call a copy."""

    name = "region"
    parts = (COPIES,)
    furthest = RELATED
    may_be_detail = True


METHODS = (Region(),)
