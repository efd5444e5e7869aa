"""The small files that belong to a picture: its edits, ratings and captions."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

_ENDINGS = ("xmp", "aae", "json", "supplemental-metadata.json", "pp3", "dop", "on1", "arp", "txt", "xml")


class Sidecars:
    def __init__(self) -> None:
        self._listing = lru_cache(64)(_by_first_word)

    def of(self, picture: Path) -> list[Path]:
        """`a.jpg.xmp` is this picture's. So is `a.xmp`, unless an `a.cr2` or an `a.png` shares it."""
        names = self._listing(picture.parent).get(_first_word(picture.name), [])
        kin = [picture.with_name(name) for name in names if name != picture.name]
        kin = [path for path in kin if os.path.lexists(path)]
        own = [path for path in kin if _follows(path.name, picture.name) or path.name == f"._{picture.name}"]
        by_stem = [path for path in kin if path not in own and _follows(path.name, picture.stem)]
        others = (path for path in kin if path not in own and path not in by_stem)
        is_shared = any(picture.stem in (path.stem, path.name) for path in others)
        return [
            path for path in own + ([] if is_shared else by_stem) if path.is_file() and not path.is_symlink()
        ]


def _follows(name: str, base: str) -> bool:
    return name.startswith(f"{base}.") and name[len(base) + 1 :].lower() in _ENDINGS


def _first_word(name: str) -> str:
    return name.removeprefix("._").partition(".")[0]


def _by_first_word(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in sorted(os.listdir(folder)):
        names[_first_word(name)].append(name)
    return names
