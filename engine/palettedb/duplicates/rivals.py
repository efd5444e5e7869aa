"""The records that may stand in a group, and those that must not stand in one together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from palettedb.duplicates.keepers import Rival
from palettedb.duplicates.pairs import Pairs
from palettedb.library import facts
from palettedb.library.quality import Quality
from palettedb_core.files import is_within
from palettedb_storage import Stored


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredRival(Rival):
    """One file on disk, under the first of its ids. `content` is the number that `Pairs` gives its bytes."""

    record: Stored
    content: int
    smallest_frame: Callable[[], int]
    apart: frozenset[str]
    apart_by_content: frozenset[str]

    @property
    def path(self) -> str:
        return str(facts.shown(self.record)["path"])

    def marks(self, other: "StoredRival") -> frozenset[str]:
        """The tokens that may part it from `other`. What a user says holds for identical copies too."""
        return self.apart if other.content == self.content else self.apart_by_content


class StoredRivals:
    def __init__(self, pairs: Pairs, prefer: Sequence[str], protect: Sequence[str]) -> None:
        self._pairs = pairs
        self._preferred = [{folder.rstrip("/")} for folder in prefer]
        self._protected = {folder.rstrip("/") for folder in protect}

    def of(self, content: int) -> list[StoredRival]:
        """A content's rivals. Links and missing files are none, and a file's several ids are one."""
        records = sorted(self._pairs.records(content), key=lambda record: record.id)
        marks = _tokens(records)
        by_file: dict[object, list[Stored]] = {}
        key_of_path: dict[str, object] = {}
        for record in (each for each in records if not facts.is_missing(each)):
            if not (file := facts.file_of(record)):
                by_file[record.id] = [record]
            else:
                key = key_of_path.setdefault(file.path, (file.device, file.inode or file.path))
                by_file.setdefault(key, []).append(record)
        candidates = (self._candidate(names, content, marks) for names in by_file.values())
        return [candidate for candidate in candidates if candidate]

    def _candidate(self, names: list[Stored], content: int, marks: frozenset[str]) -> StoredRival | None:
        real = [record for record in names if not ((file := facts.file_of(record)) and file.is_link)]
        if not real:
            return None
        record = max(real, key=lambda each: (_chosen(each), self._preference(each)))
        is_linked_to = len(real) < len(names)
        return StoredRival(
            record.id,
            record.width,
            record.height,
            facts.shown(record)["file_size"],
            Quality.in_facts(record.facts),
            partial(self._pairs.pixels, content),
            _chosen(record),
            self._preference(record),
            is_linked_to or bool(_chosen(record)) or any(_is_in(each, self._protected) for each in real),
            facts.holds(record.facts),
            self._pairs.frames(content),
            self._pairs.seconds(content),
            record=record,
            smallest_frame=partial(self._pairs.smallest_frame, content),
            content=content,
            apart=_tokens(names),
            apart_by_content=marks,
        )

    def _preference(self, record: Stored) -> int:
        ranks = enumerate(reversed(self._preferred), 1)
        return max((rank for rank, folder in ranks if _is_in(record, folder)), default=0)


def _is_in(record: Stored, folders: set[str]) -> bool:
    """A record from before paths were stored has its folder as its origin."""
    places = (record.id, facts.shown(record)["path"] or record.origin)
    return any(place and is_within(place, folders) for place in places)


def _chosen(record: Stored) -> Any:
    return record.facts.get(facts.CHOSEN, 0)


def _tokens(records: Sequence[Stored]) -> frozenset[str]:
    return frozenset(facts.with_choices({}, *(record.facts for record in records)).get(facts.APART, ()))
