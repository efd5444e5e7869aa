"""Finds a picture's companions in its folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path

from palettedb.companions import names
from palettedb.companions.companion import Companion
from palettedb.companions.kinds import FILM, RAW_FILE, as_companion, signature_at
from palettedb_core.signatures import OTHER_VIDEO, PDF, VIDEO

_LONG = (VIDEO, OTHER_VIDEO, PDF)
_FOLDERS = 4096  # whose listings are remembered


class Companions:
    """Finds companions, for one pass over a library. A folder is listed once, and may raise OSError."""

    def __init__(self) -> None:
        self._followers = lru_cache(_FOLDERS)(partial(_by_key, names.followed_keys))
        self._owners = lru_cache(_FOLDERS // 16)(partial(_by_key, names.own_keys))  # many keys a file

    def of(self, picture: Path) -> list[Companion]:
        """The companions of a picture, with those of its film and its RAW file.

        A video or a PDF has neither: `a.mp4` and `a.mkv` are two videos.
        """
        followers, found = self._followers(picture.parent), dict[str, Companion]()
        for owner in (owners := [picture.name]):
            for name in sorted({name for key in names.own_keys(owner) for name in followers.get(key, ())}):
                if name in found or name == picture.name:
                    continue
                companion = as_companion(picture.with_name(name), owner)
                if companion and (
                    companion.kind not in (FILM, RAW_FILE) or signature_at(picture) not in _LONG
                ):
                    found[name] = companion
                    owners.append(name)
        return list(found.values())

    def stills_of(self, film: Path) -> list[Path]:
        """The pictures that a video is the film of."""
        stills = (path for path in self._kin([film]) if signature_at(path) not in (None, *_LONG))
        return [still for still in stills if any(each.path == film for each in self.of(still))]

    def leaving_with(self, picture: Path, gone: Collection[Path]) -> list[Path]:
        """A companion of several pictures leaves with the last. Those in `gone` count as having left."""
        if not (own := [each.path for each in self.of(picture)]):
            return []
        others = (path for path in self._kin(own) if path != picture)
        staying = (path for path in others if path not in gone and signature_at(path))
        shared = {each.path for other in staying for each in self.of(other)}
        return [path for path in own if path not in shared and path not in gone]

    def _kin(self, paths: list[Path]) -> list[Path]:
        """The other files of their folder that these may follow, by their names."""
        owners = self._owners(paths[0].parent)
        kin = {
            name for path in paths for key in names.followed_keys(path.name) for name in owners.get(key, ())
        }
        return [path for path in map(paths[0].with_name, sorted(kin)) if path not in paths]


def _by_key(keys_of: Callable[[str], set[str]], folder: Path) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in os.listdir(folder):
        for key in keys_of(name):
            found[key].append(name)
    return found
