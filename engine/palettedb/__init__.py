"""Reverse image search as an embedded database.

with palettedb.open("shop.db") as db:
    db.index([palettedb.Item("sku-1", "chair.jpg", {"room": "kitchen"})])
    hits = db.query("photo.jpg", where={"room": "kitchen"})
"""

import palettedb_core
from palettedb.arrow_tables import table
from palettedb.as_stored import backup, check, info
from palettedb.database import Database, attach, describe, open
from palettedb.pictures.budget import set_decode_memory
from palettedb_core import *  # noqa: F403

__all__ = ["Database", "attach", "backup", "check", "describe", "info", "open", "set_decode_memory", "table"]
__all__ += palettedb_core.__all__
