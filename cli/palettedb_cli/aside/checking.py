"""Whether a spare may go, asked of the files themselves just before it does."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from palettedb_core.errors import PictureError
from palettedb_core.files import file_at, on_disk
from palettedb_core.inputs import read_file
from palettedb_core.relations import SAME
from palettedb_core.results import Member

_PACKAGES = (".photoslibrary", ".aplibrary", ".photolibrary")  # whose program alone may change them
_USERS_WORD = ("chosen", "preferred")


class _Objection(Exception):
    pass


def objection(keeper: Member, spare: Member, digests: Mapping[str, str], folder: Path) -> str | None:
    """Why the spare must stay, or None. `digests` are the indexed ones, and `folder` is where it would go."""
    from palettedb.library.fullsize import loss

    if not (keeper.path and spare.path):
        return f"the database has no path for {'it' if keeper.path else 'the keeper'}; index its folder again"
    paths = Path(on_disk(keeper.path)), Path(on_disk(spare.path))
    if any(part.endswith(_PACKAGES) for part in paths[1].parts):
        return "it is inside another program's library"
    if any(path.resolve().is_relative_to(folder) for path in paths):
        return f"it or its keeper is already in {folder}"
    before = [file_at(path) for path in paths]
    try:
        kept = _as_indexed(paths[0], digests.get(keeper.id), "the keeper")
        given_up = _as_indexed(paths[1], digests.get(spare.id), "it")
        if os.path.samefile(*paths):
            return "it is the keeper under another name"
        if spare.relation == SAME and (
            lost := loss(kept, given_up, of_quality=spare.reason not in _USERS_WORD)
        ):
            return lost
    except (_Objection, PictureError, OSError) as error:
        return str(error)
    return None if [file_at(path) for path in paths] == before else "one of the two changed during the check"


def _as_indexed(path: Path, digest: str | None, name: str) -> bytes:
    if path.is_symlink():
        raise _Objection(f"{name} is a link")
    if hashlib.sha256(data := read_file(path, name) or b"").hexdigest() != digest:
        raise _Objection(f"{name} has changed since it was indexed")
    return data
