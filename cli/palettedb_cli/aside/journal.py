"""The list of moves into a folder. Each is on disk before it begins, and the files tell how far it got."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from palettedb_cli.aside.safe_move import sync
from palettedb_core.disk import JOURNAL
from palettedb_core.errors import BusyError, InvalidArgumentError
from palettedb_core.records import Metadata

# Release 0.2.0 did not mark companions, but moved only these, each straight after its picture.
_SIDECAR_ENDINGS = (".xmp", ".aae", ".json", ".pp3", ".dop", ".on1", ".arp", ".txt", ".xml")


class Entry(NamedTuple):
    """One file's move.

    `source` is absolute, and was on `device`. `target` is within the folder, which may itself be moved.
    A companion follows its picture. `inodes` are those of the folders above `source`, up to its mount point.
    """

    source: str
    target: str
    device: int
    keeper: str
    is_companion: bool
    digest: str
    inodes: tuple[int, ...]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL

    @contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(f"another palettedb is moving files in {self.path.parent}") from None
            yield
        finally:
            os.close(descriptor)

    def sets(self) -> list[list[Entry]]:
        """Each picture with its companions."""
        sets: list[list[Entry]] = []
        for number, line in enumerate(self.path.read_bytes().splitlines() if self.path.exists() else (), 1):
            with suppress(json.JSONDecodeError, UnicodeDecodeError):  # cut short, so its move never began
                entry = self._entry(json.loads(line), number)
                if entry.is_companion and sets:
                    sets[-1].append(entry)
                else:
                    sets.append([entry])
        return sets

    def _entry(self, fields: object, number: int) -> Entry:
        match fields:
            case {
                "source": str(source),
                "target": str(target),
                "device": int(device),
                "keeper": str(keeper),
                **rest,
            }:
                is_inside = not os.path.isabs(target) and ".." not in Path(target).parts
                name = os.path.basename(source).lower()
                is_companion = rest.get(
                    "is_companion", name.endswith(_SIDECAR_ENDINGS) or name.startswith("._")
                )
                digest, inodes = str(rest.get("digest", "")), rest.get("inodes", [])
                if (
                    os.path.isabs(source)
                    and is_inside
                    and "\0" not in source + target
                    and isinstance(inodes, list)
                ):
                    return Entry(source, target, device, keeper, bool(is_companion), digest, tuple(inodes))
        raise InvalidArgumentError(f"{self.path}, line {number}: not a move that palettedb wrote")

    def add(self, entries: Sequence[Entry], metadata: Metadata) -> None:
        """Append the moves of a picture and its companions. `metadata` is only for people to read."""
        lines = [
            entry._asdict() | ({} if entry.is_companion else {"metadata": metadata}) for entry in entries
        ]
        with self.path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
            file.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
        if not size:
            sync(self.path.parent)
