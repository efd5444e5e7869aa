"""The SDK for a palettedb server. It has the methods and the exceptions of an embedded database.

with palettedb_client.connect("127.0.0.1:50051") as db:
    hits = db.query("photo.jpg")
"""

import palettedb_core
from palettedb_client.aio import AsyncClient, connect_async
from palettedb_client.blocking import Client, connect
from palettedb_client.settings import Options
from palettedb_core import *  # noqa: F403

__all__ = ["AsyncClient", "Client", "Options", "connect", "connect_async"]
__all__ += palettedb_core.__all__
