"""Whether a file that is named like a picture is its companion, and of what kind.

A name only suggests one. What the file is decides, and one that cannot be understood counts as a whole.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from palettedb.companions import names, sidecars
from palettedb.companions.companion import Companion
from palettedb_core.signatures import OTHER_VIDEO, RAW, VIDEO, signature_of

FILM, RAW_FILE, SOUND, SUBTITLES, UNKNOWN = "film", "RAW file", "voice memo", "subtitles", "sidecar"

_HEAD_BYTES, _SIDECAR_BYTES = 4096, 16 * 2**20
_RAW_ENDINGS = "3fr arw cr2 cr3 crw dcr dng erf gpr iiq kdc mos mrw nef nrw orf pef raf raw rw2 rwl srw x3f"
_EDITORS_ENDINGS = "xmp aae pp3 dop on1 arp acr cos"
_WORLD_FILE_ENDINGS = "jgw pgw tfw gfw bpw jpgw pngw tifw wld"  # which place a picture on a map
# A file that ends so, and cannot be understood, is a damaged or unknown companion, and not a stranger.
_KIND_OF_ENDING = {
    **dict.fromkeys(("mov", "mp4", "m4v", "mp"), FILM),
    **dict.fromkeys(_RAW_ENDINGS.split(), RAW_FILE),
    **dict.fromkeys(f"{_EDITORS_ENDINGS} {_WORLD_FILE_ENDINGS}".split(), UNKNOWN),
    "wav": SOUND,
}
_APPLE_DOUBLE = b"\0\5\x16\7"
_FINDER_NOTES = (b"kMDItemUserTags", b"kMDItemFinderComment")


def signature_at(path: Path) -> str | None:
    """What a file is, if it may have companions. One that cannot be read may be a picture."""
    with suppress(OSError):
        return signature_of(_start(path, _HEAD_BYTES)) if path.is_file() else None
    return "picture" if path.exists() else None


def as_companion(path: Path, owner: str) -> Companion | None:
    """The companion, if any, that a file is whose name shares a key with that of `owner`."""
    _, ending = names.split(path.name)
    if not path.is_file() or ending == "mdb":  # to open a database's lock file would drop its locks
        return None
    head, size = _start(path, _HEAD_BYTES), path.stat().st_size
    signature = signature_of(head)
    kind = _KIND_OF_ENDING.get(ending, UNKNOWN if names.names_in_full(path.name, owner) else None)
    if ending in names.VIDEO_SIDECAR_ENDINGS and signature_at(path.with_name(owner)) == VIDEO:
        kind = UNKNOWN if ending == "nfo" else SUBTITLES
    elif signature in (VIDEO, OTHER_VIDEO, RAW):
        kind = RAW_FILE if signature == RAW else FILM
    elif signature and kind != RAW_FILE:  # which may begin as a TIFF does
        return None
    elif not signature and size <= _SIDECAR_BYTES and not path.is_symlink():
        told = sidecars.parse(data := _start(path, _SIDECAR_BYTES))
        if told.kind == sidecars.TAKEOUT and not names.is_takeout_of(path.name, told.values[0], owner):
            return None
        if told.kind:
            return Companion(path, told.kind, told.statements, True)
        is_about_it = any(names.is_path_of(value, owner) for value in told.values)
        if ending in ("json", "xml") and not told.values:  # it is damaged
            is_about_it = owner.encode(errors="replace") in data
        kind = kind or (UNKNOWN if is_about_it else None)
        if kind and _says_nothing(data, told, owner):
            return Companion(path, kind, frozenset(), True)
    sample = f"{size} {hashlib.sha256(head).hexdigest()}"
    return Companion(path, kind, frozenset([sample]), False) if kind else None


def _says_nothing(data: bytes, told: sidecars.Sidecar, owner: str) -> bool:
    """Or nothing but its picture's name."""
    if data.startswith(_APPLE_DOUBLE):
        return not any(note in data for note in _FINDER_NOTES)
    return not data.strip() or set(map(names.folded, told.values)) == {names.folded(owner)}


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)
