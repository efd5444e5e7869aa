"""What companions hold, and whether a keeper's hold all that a spare's do."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from palettedb_core.disk import digest_of
from palettedb_core.files import stamp_of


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
    """What a record keeps of `holds`: one short checksum a file, from which no position can be worked out."""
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


def _digest(path: Path) -> str | None:
    """Films are long, and a review asks again after each choice."""
    return _digest_while(path, stamp_of(path.stat(), 0))


@lru_cache(2**16)
def _digest_while(path: Path, stamp: str) -> str | None:
    return digest_of(path)
