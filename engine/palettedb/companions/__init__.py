"""The files that belong with a picture: a Live Photo's film, a RAW partner, and sidecars.

A name only suggests one. What the file is decides, and one that cannot be understood counts as a whole.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from palettedb.companions import names, sidecars
from palettedb.pictures.formats import RAW, VIDEO, signature_of
from palettedb_core.disk import digest_of
from palettedb_core.files import stamp_of

FILM, RAW_FILE, UNKNOWN = "film", "RAW file", "sidecar"

_FOLDERS = 4096  # whose listings are remembered
_HEAD_BYTES, _SIDECAR_BYTES = 4096, 16 * 2**20
_RAW_ENDINGS = "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl srw x3f"
# A file that ends so, and cannot be understood, is a damaged or unknown companion, and not a stranger.
_KIND_OF_ENDING = {
    **dict.fromkeys(("mov", "mp4", "m4v", "mp"), FILM),
    **dict.fromkeys(_RAW_ENDINGS.split(), RAW_FILE),
    **dict.fromkeys(("xmp", "aae", "pp3", "dop", "on1", "arp", "acr", "cos"), UNKNOWN),
}
_APPLE_DOUBLE = b"\0\5\x16\7"
_FINDER_NOTES = (b"kMDItemUserTags", b"kMDItemFinderComment")


class Companion(NamedTuple):
    """Unless it `is_understood`, its one statement is a sample of its bytes."""

    path: Path
    kind: str
    statements: frozenset[str]
    is_understood: bool


def holds(companions: Iterable[Companion]) -> frozenset[str]:
    """All that they say, each after its kind and a colon."""
    return frozenset(f"{each.kind}:{statement}" for each in companions for statement in each.statements)


def marks(companions: Iterable[Companion]) -> tuple[str, ...]:
    """As `holds`, for a record: one short checksum a file, from which no position can be worked out."""
    said = ((each.kind, "\n".join(sorted(each.statements))) for each in companions if each.statements)
    return tuple(sorted({f"{kind}:{hashlib.sha256(text.encode()).hexdigest()[:8]}" for kind, text in said}))


def first_lacking(spare: Iterable[Companion], keeper: Iterable[Companion]) -> Companion | None:
    """The first of a spare's companions that holds something that the keeper's do not."""
    kept = [each for each in keeper if not each.path.is_symlink()]  # it might point at the spare's
    said, paths = holds(kept), {each.path for each in kept}
    for each in (each for each in spare if each.path not in paths):
        if each.path.is_symlink() or not holds([each]) <= said:
            return each
        if not each.is_understood:
            alike = (other.path for other in kept if other.statements == each.statements)
            if (_digest(each.path) or "") not in map(_digest, alike):
                return each
    return None


class Companions:
    """For one pass over a library. A folder is listed once, and may raise OSError."""

    def __init__(self) -> None:
        self._followers = lru_cache(_FOLDERS)(partial(_by_key, names.followed_keys))
        self._owners = lru_cache(_FOLDERS // 16)(partial(_by_key, names.own_keys))  # seven keys a file

    def of(self, picture: Path) -> list[Companion]:
        """With those of its film and its RAW file."""
        followers, found = self._followers(picture.parent), dict[str, Companion]()
        for owner in (owners := [picture.name]):
            for name in sorted({name for key in names.own_keys(owner) for name in followers.get(key, ())}):
                if name in found or name == picture.name:
                    continue
                if companion := _companion(picture.with_name(name), owner):
                    found[name] = companion
                    owners.append(name)
        return list(found.values())

    def leaving_with(self, picture: Path, gone: Collection[Path]) -> list[Path]:
        """A companion of several pictures leaves with the last. Those in `gone` count as having left."""
        if not (own := [each.path for each in self.of(picture)]):
            return []
        owners = self._owners(picture.parent)
        kin = {name for path in own for key in names.followed_keys(path.name) for name in owners.get(key, ())}
        others = (path for path in map(picture.with_name, kin) if path not in (picture, *own))
        staying = (path for path in others if path not in gone and _is_picture(path))
        shared = {each.path for other in staying for each in self.of(other)}
        return [path for path in own if path not in shared and path not in gone]


def _by_key(keys_of: Callable[[str], set[str]], folder: Path) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in os.listdir(folder):
        for key in keys_of(name):
            found[key].append(name)
    return found


def _digest(path: Path) -> str | None:
    """Films are long, and a review asks again after each choice."""
    return _digest_while(path, stamp_of(path.stat(), 0))


@lru_cache(2**16)
def _digest_while(path: Path, stamp: str) -> str | None:
    return digest_of(path)


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _is_picture(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and signature_of(_start(path, _HEAD_BYTES)) not in (None, VIDEO)
    return True


def _companion(path: Path, owner: str) -> Companion | None:
    """Of a file whose name shares a key with that of `owner`."""
    stem, ending = names.split(path.name)
    if not path.is_file() or ending == "mdb":  # to open a database's lock file would drop its locks
        return None
    head, size = _start(path, _HEAD_BYTES), path.stat().st_size
    signature, kind = signature_of(head), _KIND_OF_ENDING.get(ending)
    is_named_in_full = stem == names.folded(owner) or path.name.startswith("._")
    if signature in (VIDEO, RAW):
        kind = FILM if signature == VIDEO else RAW_FILE
    elif signature and kind != RAW_FILE:  # which may begin as a TIFF does
        return None
    elif not signature and size <= _SIDECAR_BYTES and not path.is_symlink():
        data = _start(path, _SIDECAR_BYTES)
        if data.startswith(_APPLE_DOUBLE) and not any(note in data for note in _FINDER_NOTES):
            return Companion(path, UNKNOWN, frozenset(), True)
        is_named_in_full |= names.is_supplement(path.name)
        if told := sidecars.parse(data):
            if told.kind == sidecars.TAKEOUT and not names.is_takeout_of(path.name, told.names[0], owner):
                return None
            if told.kind:
                return Companion(path, told.kind, told.statements, True)
            is_named_in_full |= owner in map(os.path.basename, told.names)
            kind = None if ending == "xmp" else kind  # it is whole, and something else
    if not (kind or is_named_in_full):
        return None
    sample = f"{size} {hashlib.sha256(head).hexdigest()}"
    return Companion(path, kind or UNKNOWN, frozenset([sample]), False)
