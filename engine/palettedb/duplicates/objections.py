"""Why a copy is no spare. It is one only if all that it holds is known to be with its keeper."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from palettedb.companions import attributes, companion
from palettedb.companions.folders import Companions
from palettedb.duplicates import keepers
from palettedb.duplicates.keepers import Relate
from palettedb.duplicates.rivals import Candidate
from palettedb.library import facts, fullsize
from palettedb.library.holdings.kinds import UNREAD, Kind
from palettedb.library.holdings.listing import kinds_only_in
from palettedb.library.quality import Quality
from palettedb.pictures.picture import LARGE_PIXELS
from palettedb_core import disk
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.files import as_text, on_disk
from palettedb_core.inputs import read_file
from palettedb_core.reasons import REASONS
from palettedb_core.relations import IDENTICAL, SAME, Relation
from palettedb_core.results import Member

_PACKAGES = (".photoslibrary", ".aplibrary", ".photolibrary")  # whose program alone may change them
_USERS_WORD = ("chosen", "preferred")
_TIES = ("protected", "file_size", "name", "overall")
_ANNOTATIONS = (Kind.POSITION, Kind.CAPTION, Kind.KEYWORDS, Kind.RATING)
_REMEMBERED = 2**16  # so that to ask again after a choice decodes nothing


class Evidence:
    """What is known of some candidates: their records and, unless `as_indexed`, their files that are here."""

    def __init__(self, as_indexed: bool) -> None:
        self._as_indexed, self._companions = as_indexed, Companions()
        self._here: set[str] = set()
        self._beside: dict[str, frozenset[str]] = {}

    def informed(self, rivals: Sequence[Candidate]) -> list[Candidate]:
        """With their companions among what they hold, and measured at full size if the index could not."""
        if not self._as_indexed:
            stored = [facts.stored_file(each.record) for each in rivals if each.path]
            self._here |= {each.id for each in stored} - disk.unfit(stored)[0].keys()
        rivals = [replace(each, holds=each.holds | self._held_beside(each)) for each in rivals]
        is_large = any(each.width * each.height > LARGE_PIXELS for each in rivals)
        are_here = all(each.id in self._here for each in rivals)
        if is_large and are_here and len({each.content for each in rivals}) > 1:
            with suppress(PictureError):  # the last check will say so
                return [
                    replace(each, quality=_quality(each.path, each.record.digest.hex())) for each in rivals
                ]
        return rivals

    def _held_beside(self, candidate: Candidate) -> frozenset[str]:
        held = frozenset(file.companions if (file := facts.file_of(candidate.record)) else ())
        if candidate.id in self._here:
            with suppress(OSError):
                path = Path(on_disk(candidate.path))
                held = companion.holds(self._companions.of(path)) | attributes.notes_on(path)
        self._beside[candidate.id] = held
        return held

    def objection(
        self, keeper: Candidate, spare: Candidate, pair: tuple[Member, Member], relate: Relate
    ) -> str:
        """Why the spare stays, or nothing. `pair` is the same two as members."""
        are_here = {keeper.id, spare.id} <= self._here
        if keeper.path and keeper.id not in self._here and spare.id in self._here:
            return "the keeper's file is no longer as it was indexed"
        if are_here and (found := objection_of_files(*pair, self._companions)):
            return found
        if lacking := self._beside[spare.id] - self._beside[keeper.id]:
            return f"the keeper lacks its {min(lacking).partition(':')[0]}"
        bare = [replace(each, holds=each.holds - self._beside[each.id]) for each in (spare, keeper)]
        is_compared = are_here and pair[1].relation == SAME
        if not is_compared and (lacking := bare[0].holds - bare[1].holds - {UNREAD}):
            return f"the keeper lacks its {' and its '.join(sorted(lacking))}"
        # A companion made the other the keeper, but does not make its picture the better.
        if pair[1].reason == "holds" and (merit := keepers.reason(bare[0], bare[1], relate)) not in _TIES:
            return f"it {REASONS[merit]}"
        return ""


def objection_of_files(keeper: Member, spare: Member, beside: Companions) -> str:
    """Why the spare stays, as two files on this machine tell, or nothing."""
    checkpoint()
    kept, given_up = Path(on_disk(keeper.path)), Path(on_disk(spare.path))
    if any(part.endswith(_PACKAGES) for part in given_up.parts):
        return "it is inside another program's library"
    try:
        if os.path.samefile(kept, given_up):
            return "it is the keeper under another name"
        if lacking := companion.first_lacking(beside.of(given_up), beside.of(kept)):
            return f"the keeper lacks what is in its {lacking.kind}, {as_text(lacking.path.name)}"
        if attributes.notes_on(given_up) - attributes.notes_on(kept):
            return f"the keeper lacks its {attributes.KIND}"
        if spare.relation == IDENTICAL:
            return ""
        return _loss((keeper.path, keeper.digest), (spare.path, spare.digest), spare.relation, spare.reason)
    except PictureError as error:
        return str(error)
    except OSError as error:
        return f"{as_text(error.filename or 'a file')} cannot be read: {error.strerror}"


def as_indexed(path: str, digest: str, name: str) -> bytes:
    """A file's bytes. Raises PictureError, which calls it `name`, unless they are those that were indexed."""
    if os.path.islink(on_disk(path)):
        raise PictureError(f"{name} is a link", "unreadable")
    if hashlib.sha256(data := read_file(on_disk(path), name) or b"").hexdigest() != digest:
        raise PictureError(f"{name} has changed since it was indexed", "unreadable")
    return data


@lru_cache(_REMEMBERED)
def _quality(path: str, digest: str) -> Quality:
    checkpoint()
    return keepers.rival_of_file(path, as_indexed(path, digest, "it")).quality


@lru_cache(_REMEMBERED)
def _loss(keeper: tuple[str, str], spare: tuple[str, str], relation: Relation, reason: str) -> str:
    """Each file is a path and its digest."""
    kept, given_up = as_indexed(*keeper, "the keeper"), as_indexed(*spare, "it")
    if relation != SAME:  # the user gave up its pixels, but not what was noted about it
        own = kinds_only_in(kept, given_up)[1]
        return next((f"the keeper lacks its {kind}" for kind in _ANNOTATIONS if kind in own), "")
    if lost := fullsize.loss(kept, given_up, of_quality=reason not in _USERS_WORD):
        return lost
    if reason == "pixels":  # a server went by the sizes alone
        rivals = keepers.rival_of_file("it", given_up), keepers.rival_of_file("the keeper", kept)
        if keepers.reason(*rivals, lambda a, b: (SAME, None)) == "detail":
            return "the keeper is an enlargement of it"
    return ""
