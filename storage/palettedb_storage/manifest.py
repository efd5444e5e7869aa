"""What a database says of itself: its segments, and the generation that gives their rows a meaning."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from palettedb_core.errors import StorageError
from palettedb_core.lazy import lazy
from palettedb_storage.layout import Array, pack_json

Columns: TypeAlias = Mapping[str, tuple[str, Sequence[int]]]


class Segment(NamedTuple):
    """Rows in order of serial, up to `last`. Only which of them are dead ever changes."""

    group: int
    rows: int
    dead: int
    last: int
    term_bytes: int

    @property
    def live(self) -> int:
        return self.rows - self.dead


class JointIndex(NamedTuple):
    """An index over several segments, which then need not be probed one by one. It can be made again.

    `members` are their groups. Its entries for a member that has since been rewritten count for nothing.
    """

    group: int
    members: list[int]
    chunks: dict[str, int]  # how many each of its arrays has


@dataclass(slots=True)
class Manifest:
    """Rewritten by every commit. A *group* numbers a set of arrays, and no number is used twice."""

    revision: int = 0
    generation: int = 0
    next_serial: int = 0
    next_group: int = 0
    segments: list[Segment] = field(default_factory=list)
    staged: list[int] = field(default_factory=list)  # the groups of a rebuild that has not switched
    extras: dict[str, int] = field(default_factory=dict)  # how many live records have each
    resumable: dict[str, Any] | None = None  # how far an upgrade has come, if `staged` is one's
    later_frames: int = 0  # the live rows that are not a record's first
    joint: list[JointIndex] = field(default_factory=list)
    scraps: list[int] = field(
        default_factory=list
    )  # the groups of joint indexes that are unfinished or retired

    def pack(self) -> bytes:
        stated = {name: getattr(self, name) for name in self.__slots__}
        for name in ("later_frames", "joint", "scraps"):
            if not stated[name]:  # a backup in an earlier format must not have the field
                del stated[name]
        return pack_json(stated)

    @classmethod
    def unpack(cls, value: bytes) -> Self:
        manifest = cls(**json.loads(value))
        manifest.segments = list(map(Segment._make, manifest.segments))
        manifest.joint = list(map(JointIndex._make, manifest.joint))
        return manifest


class Schema:
    """Each feature's `version`, `columns` and whatever else its owner states, such as `made_from`.

    A packed row is the columns end to end, in order of name. Without `thumbnails`, no entry has one.
    """

    def __init__(self, features: Mapping[str, Mapping[str, Any]], thumbnails: bool = True) -> None:
        self.thumbnails = thumbnails
        self.features: dict[str, dict[str, Any]] = json.loads(json.dumps(features))
        columns = sorted(column for each in self.features.values() for column in each["columns"].items())
        self.dtype = np.dtype([(name, dtype, tuple(shape)) for name, (dtype, shape) in columns])
        self.names = [name for name, _ in columns]
        sizes = (self.dtype[name].itemsize for name in self.names)
        self.offsets = dict(zip(self.names, accumulate(sizes, initial=0), strict=False))
        self._types = [(name, self.dtype[name].base, bytes(self.dtype[name].itemsize)) for name in self.names]

    @classmethod
    def of(cls, features: Mapping[str, tuple[int, Columns]]) -> Self:
        return cls({name: {"version": v, "columns": dict(each)} for name, (v, each) in features.items()})

    @classmethod
    def from_stated(cls, stated: Mapping[str, Any]) -> Self:
        return cls(stated["features"], stated.get("thumbnails", True))

    def stated(self) -> dict[str, Any]:
        """As the fields of a JSON object."""
        return {"features": self.features} | ({} if self.thumbnails else {"thumbnails": False})

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Schema) and self.stated() == other.stated())

    def refuse_newer(self, stored: "Schema") -> None:
        """To rebuild without a stored feature, or to an earlier version of it, would lose data."""
        for name, feature in stored.features.items():
            if name not in self.features or feature["version"] > self.features[name]["version"]:
                raise StorageError(
                    f"the database has version {feature['version']} of the feature {name!r}, which this "
                    "release of palettedb does not know; upgrade palettedb",
                    "newer_format",
                )

    def has_versions_of(self, stored: "Schema") -> bool:
        return all(
            self.features[name]["version"] == each["version"] for name, each in stored.features.items()
        )

    def columns_of(self, feature: str) -> list[str]:
        return list(self.features[feature]["columns"])

    def pack(self, row: Mapping[str, Array]) -> bytes:
        """A column that is left out is zeros."""
        packed = b"".join(
            [
                np.asarray(row[name], dtype).tobytes() if name in row else zeros
                for name, dtype, zeros in self._types
            ]
        )
        if len(packed) != self.dtype.itemsize:
            raise ValueError("a row does not have the shapes that its features declare")
        return packed

    def unpack(self, packed: bytes, names: Iterable[str] | None = None) -> dict[str, Array]:
        row = np.frombuffer(packed, self.dtype)
        return {name: row[name][0, ...].copy() for name in (self.names if names is None else names)}


@dataclass(frozen=True)
class Generation:
    """`basis` is the group of the palettes. Rows made under one basis mean nothing under another."""

    number: int
    basis: int
    schema: Schema
    palettes: Mapping[str, Array]
    fitted: bool
    weights: Mapping[str, Mapping[str, float]]

    def pack(self) -> bytes:
        stated = {"basis": self.basis, **self.schema.stated(), "palettes": sorted(self.palettes)}
        return pack_json(stated | {"fitted": self.fitted, "weights": self.weights})

    @lazy
    def palettes_digest(self) -> str:
        """The same in any database that has these palettes."""
        digest = hashlib.sha256()
        for name, palette in sorted(self.palettes.items()):
            digest.update(name.encode() + palette.tobytes())
        return digest.hexdigest()[:32]

    @lazy
    def digest(self) -> str:
        """Of all that gives rows their meaning."""
        stated = json.dumps([self.schema.stated(), self.palettes_digest], sort_keys=True)
        return hashlib.sha256(stated.encode()).hexdigest()[:32]


class Members(Protocol):
    """The segments that a joint index is built from, by number."""

    @property
    def rows(self) -> Sequence[int]: ...

    def read(self, member: int, name: str, start: int = 0, stop: int | None = None) -> Array:
        """A copy of a slice of an array. It is zeros once the member has been rewritten."""
        ...


class Features(Protocol):
    """What the store needs from whoever knows the meaning of the columns. It asks as late as it can."""

    def first_generation(self) -> Generation:
        """That of a new database."""
        ...

    def current(self, stored: Schema) -> Schema:
        """The same choice of features as this release has them. Raises if it is a later release's."""
        ...

    def may_be_unverified(self, array: str) -> bool:
        """Whether a search reads little of a column or index array, and is safe whatever it holds."""
        ...

    def prepare(self, feature: str) -> None:
        """Do whatever makes a first `build` slow. The store calls it outside the write lock."""
        ...

    def build(
        self, feature: str, columns: Mapping[str, Array], palettes: Mapping[str, Array]
    ) -> Mapping[str, Array]:
        """A segment's index arrays for one feature, each named with the feature's name and a dot."""
        ...

    def is_joined(self, feature: str) -> bool:
        """Whether it has a part in joint indexes."""
        ...

    def join(self, feature: str, members: Members) -> Iterator[tuple[str, Array]]:
        """That part, as chunks of a few megabytes under the names of their arrays, in bounded memory."""
        ...
