"""The types, errors and interface shared by the embedded database and the SDK. Standard library only."""

from palettedb_core.api import METHODS, PaletteDB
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
from palettedb_core.results import Box, Comparison, DuplicateGroup, Hit, Hits, Match
from palettedb_core.tuning import Evaluation, Label, Metrics, TuneResult

__all__ = [
    "METHODS",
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
    "Hit",
    "Hits",
    "IndexReport",
    "Info",
    "InvalidArgumentError",
    "Item",
    "Label",
    "LimitError",
    "Match",
    "Metrics",
    "NotFoundError",
    "PaletteDB",
    "PaletteDBError",
    "PictureError",
    "Progress",
    "Record",
    "Skipped",
    "StorageError",
    "TuneResult",
    "UnavailableError",
]
