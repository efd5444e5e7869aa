"""Duplicates and indexing over a data set that outgrows one machine, with Ray Data as the engine.

leaks = palettedb_ray.duplicates("s3://bucket/set", level="edited", across="split")
"""

import os

from palettedb_ray.indexing import index
from palettedb_ray.search import duplicates

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # for the Ray that the first call may start

__all__ = ["duplicates", "index"]
