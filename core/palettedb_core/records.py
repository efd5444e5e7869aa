"""What goes into a database, and what it reports about its contents."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from os import PathLike
from typing import IO, Any, Protocol, TypeAlias

from palettedb_core.files import File
from palettedb_core.relations import EDITED, Relation


class Pixels(Protocol):
    """A PIL image or a numpy array, named without importing either library."""

    @property
    def __array_interface__(self) -> Any: ...


class Numbers(Protocol):
    """A flat array or tensor, named without importing its library."""

    def tolist(self) -> Any: ...


Vector: TypeAlias = Sequence[float] | Numbers
Vectors: TypeAlias = Mapping[str, Vector | None]
"""By name. None removes a vector."""
ImageInput: TypeAlias = (
    str | PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Pixels | Mapping[str, Any]
)
"""The mapping is Hugging Face's, with `bytes` and `path`."""
Scalar: TypeAlias = bool | int | float | str
Value: TypeAlias = Scalar | Sequence[Scalar]
Metadata: TypeAlias = Mapping[str, Value]
GivenMetadata: TypeAlias = Mapping[str, Scalar | date | Sequence[Scalar | date] | None]
"""A date or a datetime is stored as its ISO string, and None or a NaN as an absent field."""


def same_metadata(a: Metadata, b: Metadata) -> bool:
    """Compared as JSON, since to Python 1, 1.0 and True are equal."""
    return json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)


@dataclass(frozen=True, slots=True)
class Item:
    """A picture to add, or to replace the one with the same id.

    `origin` names where it came from, such as a folder. An item with an origin does not replace a
    different picture stored from elsewhere unless `index` is told to. `file` is recorded with it: by default
    the file that `image` names, if that is a path.

    `pdq` is a PDQ hash in 64 hex digits, with a picture or in place of one. `description` is what
    `describe` made of a picture, and takes the place of `image`. `vectors` go with any of those, or alone.
    A record keeps the vectors that an item does not name, unless another picture takes its id.
    """

    id: str
    image: ImageInput | None = None
    metadata: GivenMetadata | None = None
    origin: str = ""
    file: File | None = None
    pdq: str | None = None
    description: bytes | None = field(default=None, repr=False)
    vectors: Vectors | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Failure:
    """An item that was not stored. `reason` is stable, `message` is for people."""

    id: str
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """An item left out because it is a copy of the picture `copy_of`, to which it has this `relation`."""

    id: str
    copy_of: str
    relation: Relation = EDITED


@dataclass(slots=True)
class IndexReport:
    """`indexed` counts the items now stored.

    `unchanged` of them were already there as given, and `replaced` of them took the id of another picture,
    of which they are not an edit.
    """

    indexed: int = 0
    unchanged: int = 0
    failed: list[Failure] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    replaced: int = 0


@dataclass(frozen=True, slots=True)
class ColorShare:
    """A colour as `#rrggbb`, and the fraction of a picture that it covers."""

    color: str
    share: float


@dataclass(frozen=True, slots=True)
class Record:
    """A stored picture. The size is the original's, upright; `digest` is its file's SHA-256 in hex.

    `has_detail` is false if it lacks some of what `same` needs, and `is_complete` if to index its file again
    would add anything at all: that, its later frames, or a feature from the original.
    `path`, `file_size` and `format` are as in a hit. `frames` counts its distinct frames or pages, and the
    size, the colours and `pdq` are those of the first. A record with no picture has no size and no digest.
    `vectors` names those that callers have given it.
    """

    id: str
    metadata: Metadata
    width: int
    height: int
    digest: str
    origin: str = ""
    colors: tuple[ColorShare, ...] = ()
    has_detail: bool = True
    path: str = ""
    file_size: int = 0
    format: str = ""
    pdq: str | None = None
    frames: int = 1
    is_complete: bool = True
    vectors: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Extent:
    """How long a record is, in `seconds` or in `pages`. A still has 0 of each.

    `times` are those of the frames that it keeps, in seconds.
    """

    seconds: float = 0.0
    pages: int = 0
    times: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """A server of a cluster, with the shard numbered `shard` of `shards`.

    `state` is "serving", "catching up" or "away". `lag` is how many writes it had yet to apply when it
    last reported, with those made since.
    """

    address: str
    shard: int
    shards: int
    state: str
    lag: int


@dataclass(frozen=True, slots=True)
class Model:
    """A collection's model. Its `revision` is a commit on Hugging Face, or a digest of its folder's files."""

    name: str
    revision: str
    length: int
    reads_text: bool


@dataclass(frozen=True, slots=True)
class Info:
    """`generation` rises with each tune or refit, `revision` with each write. Its features allow `methods`.

    `lacking_detail` counts the records whose `has_detail` is false, and `lacking_frames` the animations and
    files of several pages that are known by their first frame alone. `lacking` counts those without one of
    the `features`, where there are any. Only a cluster has `servers`, and `uncounted_shards`:
    those that did not answer, and whose records the three counts of what is lacking therefore leave out.
    `vectors` has the length of each name's.
    """

    count: int
    format_version: int
    generation: int
    revision: int
    disk_bytes: int
    palette_fitted: bool
    parameters: Mapping[str, Mapping[str, float]]
    lacking_detail: int = 0
    servers: tuple[ServerInfo, ...] = field(default=(), compare=False)
    features: tuple[str, ...] = ()
    thumbnails: bool = True
    lacking: Mapping[str, int] = field(default_factory=dict)
    lacking_frames: int = 0
    uncounted_shards: int = 0
    methods: tuple[str, ...] = ()
    vectors: Mapping[str, int] = field(default_factory=dict)
    model: Model | None = None


@dataclass(frozen=True, slots=True)
class CheckReport:
    """How many records were read, and what is wrong. No problems means a consistent database."""

    records: int
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a long call has come. While tuning, it carries the best fitness and parameters so far."""

    stage: str
    done: int
    total: int
    fitness: float | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
