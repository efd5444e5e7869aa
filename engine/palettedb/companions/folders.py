"""Finds a picture's companions in its folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path

from palettedb.companions import names
from palettedb.companions.companion import Companion
from palettedb.companions.kinds import as_companion, is_picture

_FOLDERS = 4096  # whose listings are remembered


class Companions:
    """Finds companions, for one pass over a library. A folder is listed once, and may raise OSError."""

    def __init__(self) -> None:
        self._followers = lru_cache(_FOLDERS)(partial(_by_key, names.followed_keys))
        self._owners = lru_cache(_FOLDERS // 16)(partial(_by_key, names.own_keys))  # many keys a file

    def of(self, picture: Path) -> list[Companion]:
        """The companions of a picture, with those of its film and its RAW file."""
        followers, found = self._followers(picture.parent), dict[str, Companion]()
        for owner in (owners := [picture.name]):
            for name in sorted({name for key in names.own_keys(owner) for name in followers.get(key, ())}):
                if name in found or name == picture.name:
                    continue
                if companion := as_companion(picture.with_name(name), owner):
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
        staying = (path for path in others if path not in gone and is_picture(path))
        shared = {each.path for other in staying for each in self.of(other)}
        return [path for path in own if path not in shared and path not in gone]


def _by_key(keys_of: Callable[[str], set[str]], folder: Path) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in os.listdir(folder):
        for key in keys_of(name):
            found[key].append(name)
    return found
