"""The list of moves into a folder. Each is on disk before it begins, and the files tell how far it got."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from palettedb_cli.aside.moving import sync
from palettedb_cli.folders import JOURNAL
from palettedb_core.errors import BusyError, InvalidArgumentError


class Entry(NamedTuple):
    """`source` is absolute, and was on `device`. `target` is within the folder, which may itself be moved."""

    source: str
    target: str
    device: int
    keeper: str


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

    def entries(self) -> list[Entry]:
        entries = []
        for number, line in enumerate(self.path.read_bytes().splitlines() if self.path.exists() else (), 1):
            with suppress(json.JSONDecodeError, UnicodeDecodeError):  # cut short, so its move never began
                entries.append(self._entry(json.loads(line), number))
        return entries

    def _entry(self, fields: object, number: int) -> Entry:
        match fields:
            case {"source": str(source), "target": str(target), "device": int(device), "keeper": str(keeper)}:
                is_inside = not os.path.isabs(target) and ".." not in Path(target).parts
                if os.path.isabs(source) and is_inside and "\0" not in source + target:
                    return Entry(source, target, device, keeper)
        raise InvalidArgumentError(f"{self.path}, line {number}: not a move that palettedb wrote")

    def add(self, entries: Sequence[Entry]) -> None:
        with self.path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.write(b"\n")
            file.write("".join(f"{json.dumps(entry._asdict())}\n" for entry in entries).encode())
            file.flush()
            os.fsync(file.fileno())
        if not size:
            sync(self.path.parent)
