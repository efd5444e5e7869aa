"""The types, errors and interface shared by the embedded database and the SDK. Standard library only."""

from palettedb_core.api import PaletteDB
from palettedb_core.errors import (
    AccessError,
    BusyError,
    CancelledError,
    DeadlineError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    PaletteDBError,
    PictureError,
    StorageError,
    UnavailableError,
)
from palettedb_core.files import File, Move, StoredFile
from palettedb_core.methods import METHODS
from palettedb_core.records import (
    CheckReport,
    ColorShare,
    Failure,
    IndexReport,
    Info,
    Item,
    Progress,
    Record,
    Skipped,
)
from palettedb_core.relations import EDITED, IDENTICAL, LOOKALIKE, RELATED, RELATIONS, SAME, Relation
from palettedb_core.results import Box, Comparison, DuplicateGroup, Hit, Hits, Match, Member, Point
from palettedb_core.tuning import Evaluation, Label, Metrics, TuneResult

__all__ = [
    "EDITED",
    "IDENTICAL",
    "LOOKALIKE",
    "METHODS",
    "RELATED",
    "RELATIONS",
    "SAME",
    "AccessError",
    "Box",
    "BusyError",
    "CancelledError",
    "CheckReport",
    "ColorShare",
    "Comparison",
    "DeadlineError",
    "DuplicateGroup",
    "Evaluation",
    "Failure",
    "File",
    "Hit",
    "Hits",
    "IndexReport",
    "Info",
    "InvalidArgumentError",
    "Item",
    "Label",
    "LimitError",
    "Match",
    "Member",
    "Metrics",
    "Move",
    "NotFoundError",
    "PaletteDB",
    "PaletteDBError",
    "PictureError",
    "Point",
    "Progress",
    "Record",
    "Relation",
    "Skipped",
    "StorageError",
    "StoredFile",
    "TuneResult",
    "UnavailableError",
]
