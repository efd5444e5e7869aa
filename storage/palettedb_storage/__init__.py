"""The only code that touches LMDB. It knows records, rows and bytes, and nothing of pictures."""

from palettedb_storage.access import make_private_folder
from palettedb_storage.backup import back_up, compact
from palettedb_storage.blocks import Blocks
from palettedb_storage.environment import MAP_SIZE, remove_database
from palettedb_storage.factory import attach_store, open_store, open_store_as_stored
from palettedb_storage.joint_indexer import JointIndexer
from palettedb_storage.layout import FORMAT_VERSION, Entry, Stages, Stored
from palettedb_storage.manifest import Features, Generation, Members, Schema
from palettedb_storage.mapping import LmdbEnvironment
from palettedb_storage.reader import Reader
from palettedb_storage.staging import staging_folder
from palettedb_storage.store import Store
from palettedb_storage.writer import Writer

__all__ = [
    "FORMAT_VERSION",
    "MAP_SIZE",
    "Blocks",
    "Entry",
    "Features",
    "Generation",
    "JointIndexer",
    "LmdbEnvironment",
    "Members",
    "Reader",
    "Schema",
    "Stages",
    "Store",
    "Stored",
    "Writer",
    "attach_store",
    "back_up",
    "compact",
    "make_private_folder",
    "open_store",
    "open_store_as_stored",
    "remove_database",
    "staging_folder",
]
