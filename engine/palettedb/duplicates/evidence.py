"""What the records, and the files that are here, tell of some copies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from palettedb.companions import attributes, companion
from palettedb.companions.folders import Companions
from palettedb.duplicates import keepers
from palettedb.duplicates.keepers import Relate
from palettedb.duplicates.objections import (
    Indexed,
    is_long,
    kinds_in_video,
    objection_of_files,
    objection_of_formats,
    quality_of_file,
)
from palettedb.duplicates.rivals import StoredRival
from palettedb.library import facts
from palettedb.library.holdings.kinds import UNREAD
from palettedb.pictures.picture import LARGE_PIXELS
from palettedb_core import disk
from palettedb_core.errors import PictureError
from palettedb_core.files import on_disk
from palettedb_core.reasons import REASONS
from palettedb_core.relations import SAME, Relation, admits
from palettedb_core.results import Member
from palettedb_core.signatures import PDF

_TIES = ("protected", "file_size", "name", "overall")
_NEARLY_WHOLE = 0.95  # of a picture's area


class FileEvidence:
    """What is known of some candidates: their records and, unless `as_indexed`, their files that are here."""

    def __init__(self, as_indexed: bool) -> None:
        self.as_indexed, self._companions = as_indexed, Companions()
        self._here: set[str] = set()
        self._beside: dict[str, frozenset[str]] = {}

    def informed(self, rivals: Sequence[StoredRival]) -> list[StoredRival]:
        """The rivals with their companions as holdings, and with what only their files can tell."""
        if not self.as_indexed:
            stored = [facts.stored_file(each.record) for each in rivals if each.path]
            self._here |= {each.id for each in stored} - disk.unfit(stored)[0].keys()
        rivals = [replace(each, holds=each.holds | self._held_beside(each)) for each in rivals]
        pictures = [each for each in rivals if not is_long(each.quality.format)]
        videos = [each for each in rivals if each.is_video]
        read: dict[StoredRival, StoredRival] = {}
        is_large = any(each.width * each.height > LARGE_PIXELS for each in pictures)
        with suppress(PictureError):  # the last check will say so
            if is_large and self._can_tell_apart(pictures):
                read |= {it: replace(it, quality=quality_of_file(_indexed(it))) for it in pictures}
        with suppress(PictureError):
            if self._can_tell_apart(videos):
                read |= {it: replace(it, holds=it.holds | kinds_in_video(_indexed(it))) for it in videos}
        return [read.get(each, each) for each in rivals]

    def _can_tell_apart(self, rivals: Sequence[StoredRival]) -> bool:
        """Whether their files are all here, and are not all one."""
        return all(each.id in self._here for each in rivals) and len({each.content for each in rivals}) > 1

    def _held_beside(self, candidate: StoredRival) -> frozenset[str]:
        held = frozenset(file.companions if (file := facts.file_of(candidate.record)) else ())
        if candidate.id in self._here:
            with suppress(OSError):
                path = Path(on_disk(candidate.path))
                held = companion.holds(self._companions.of(path)) | attributes.notes_on(path)
                if candidate.is_video and self._companions.stills_of(path):  # which it cannot leave
                    held |= {"still"}
        self._beside[candidate.id] = held
        return held

    def objection(
        self, keeper: StoredRival, spare: StoredRival, pair: tuple[Member, Member], relate: Relate
    ) -> str:
        """Why the spare stays, or nothing. `pair` is the same two as members."""
        found = self._objection(keeper, spare, pair, relate)
        theirs, its = (_kinds(self._beside[each.id]) for each in (keeper, spare))
        if found and (own := sorted(theirs - its)):
            return f"{found}; it lacks the keeper's {' and '.join(own)}"
        return found

    def _objection(
        self, keeper: StoredRival, spare: StoredRival, pair: tuple[Member, Member], relate: Relate
    ) -> str:
        are_here = {keeper.id, spare.id} <= self._here
        if keeper.path and keeper.id not in self._here and spare.id in self._here:
            return "the keeper's file is no longer as it was indexed"
        if found := objection_of_formats(*pair) or _in_frames(keeper, spare, pair[1].relation, relate):
            return found
        if are_here and (found := objection_of_files(*pair, self._companions)):
            return found
        if lacking := self._beside[spare.id] - self._beside[keeper.id]:
            return f"the keeper lacks its {min(_kinds(lacking))}"
        bare = [replace(each, holds=each.holds - self._beside[each.id]) for each in (spare, keeper)]
        is_compared = are_here and pair[1].relation == SAME
        if not is_compared and (lacking := bare[0].holds - bare[1].holds - {UNREAD}):
            return f"the keeper lacks its {' and its '.join(sorted(lacking))}"
        # A companion made the other the keeper, but does not make its picture the better.
        if pair[1].reason == "holds" and (reason := keepers.reason(bare[0], bare[1], relate)) not in _TIES:
            return f"it {REASONS[reason]}"
        return ""


def _in_frames(keeper: StoredRival, spare: StoredRival, relation: Relation, relate: Relate) -> str:
    """Why a copy that is not `same` stays, by the frames of the two, or nothing."""
    if admits(SAME, relation):
        return ""
    if spare.is_video:
        return "it may have frames or sound that the keeper lacks"
    if spare.frames > 1 or spare.quality.format == PDF:
        return "it may have frames or pages that the keeper lacks"
    if spare.width and not keeper.width:
        return "the keeper has only a hash"
    if keeper.frames == 1:
        return ""
    # As a photo is, of which a slideshow or a burst's animation was made.
    if spare.width * spare.height > keeper.smallest_frame():
        return "it is larger than the keeper's frames"
    if match := relate(keeper, spare)[1]:
        left, top, right, bottom = match.box
        if (right - left) * (bottom - top) < _NEARLY_WHOLE:
            return "the keeper's frames show only a part of it"
    return ""


def _indexed(rival: StoredRival) -> Indexed:
    return Indexed(rival.path, rival.record.digest.hex(), rival.width * rival.height)


def _kinds(held: frozenset[str]) -> set[str]:
    return {each.partition(":")[0] for each in held}
