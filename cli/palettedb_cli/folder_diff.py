"""Compares folders with the records that earlier runs made of them: what is new, what moved, what is gone."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from palettedb_cli.folders import FoundFile, Source, StoredStamps, walk
from palettedb_cli.metadata_merge import Merge, merge_missing
from palettedb_core import disk, limits
from palettedb_core.api import PaletteDB
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.files import File, Move, StoredFile, as_text, file_at, on_disk
from palettedb_core.records import Failure, Item


class Moved(NamedTuple):
    stored: StoredFile
    to: FoundFile


class FolderDiff:
    """How some folders differ from their records.

    `fresh` files have to be read. `unreachable` records may only be on a drive that is not there.
    """

    def __init__(
        self, db: PaletteDB, sources: Sequence[Source], location: str, passed_over: Callable[[Failure], None]
    ) -> None:
        self._db, self._sources, self._location = db, sources, location
        self._roots = [(_root(source), source.prefix) for source in sources if source.path.is_dir()]
        self.fresh: list[FoundFile] = []
        self.unchanged: list[str] = []
        self.moved: list[Moved] = []
        self.missing: list[StoredFile] = []
        self.unreachable: list[StoredFile] = []
        self.merges: list[Merge] = []
        self.replaced = 0  # records whose ids went to another picture that moved there
        self.has_stale_records = False  # which `prune` would move or drop
        self._unseen: dict[str, str] = {}
        for root, _ in self._roots:
            self._unseen |= db.stamps(root or "/")
        for source in sources:
            if not source.path.is_dir():
                singles = db.files(filter(_fits, (file.id for file in walk(source, location, passed_over))))
                self._unseen |= {each.id: each.file.stamp for each in singles if each.file}
        self._known_count = len(self._unseen)
        known = StoredStamps(self._unseen, self.unchanged)
        for file in (file for source in sources for file in walk(source, location, passed_over, known)):
            if self._unseen.pop(file.id, None) == file.stamp != "":
                self.unchanged.append(file.id)
            else:
                checkpoint()
                self.fresh.append(file)

    def files(self) -> Iterator[FoundFile]:
        for source in self._sources:
            yield from walk(source, self._location, lambda failure: None)

    def find_moves(self, thorough: bool) -> None:
        """Find what became of the records whose files were not seen. `thorough` also finds older moves."""
        if not (self._roots and (self.fresh or self._unseen or thorough)):
            return
        fresh = {file.id: file for file in self.fresh}
        rewritten = self._db.files(filter(_fits, fresh)) if self._db.count() else []
        is_worth_a_scan = (self.fresh or thorough) and self._db.count() > self._known_count
        foreign = self._from_other_folders(rewritten, fresh) if is_worth_a_scan else []
        own = [each for each in self._db.files(self._unseen) if self._root_of(each) is not None]
        left_out = disk.LeftOut()
        binned = [each for each in own if self._is_binned(each, left_out)]
        absent = [each for each in own if disk.is_absent(each) and not self._is_binned(each, left_out)]
        one_a_folder = {id.rpartition("/")[0]: id for id in (self.unchanged if absent else ())}
        present = [
            each for each in (*self._db.files(one_a_folder.values()), *rewritten) if not disk.is_absent(each)
        ]
        drives = disk.Drives(present)
        removed = {each.id for each in absent if drives.was_removed(each)}
        self._match(absent, removed, foreign, rewritten)
        # A root with none of its files is another drive at the same place, or none.
        with_root = (each for each in rewritten if each.file and each.file.inode == fresh[each.id].inode)
        inhabited = set(map(self._root_of, (*present, *with_root, *(old for old, _ in self.moved))))
        moved = {old.id for old, _ in self.moved}
        for each in absent:
            if each.id not in moved:
                is_gone = each.id in removed and self._root_of(each) in inhabited
                (self.missing if is_gone else self.unreachable).append(each)
        self.missing += binned

    def _root_of(self, stored: StoredFile) -> str | None:
        """The folder from which this very command would have made the record."""
        path = disk.path_of(stored)
        for root, prefix in self._roots:
            if (
                path.startswith(f"{root}/")
                and stored.id == prefix + path[len(root) + 1 :]
                and _is_walked(stored)
            ):
                return root
        return None

    def _is_binned(self, stored: StoredFile, left_out: disk.LeftOut) -> bool:
        return left_out.holds(stored.origin) and not left_out.holds(self._root_of(stored) or "/")

    def _from_other_folders(
        self, rewritten: list[StoredFile], fresh: dict[str, FoundFile]
    ) -> list[StoredFile]:
        """Records from other folders, whose files may have come here. A renamed root is not one."""
        for stored in rewritten[:1] if len(self._sources) == 1 else ():
            (_, prefix), path = self._roots[0], disk.path_of(stored)
            old_root = path.removesuffix(f"/{stored.id.removeprefix(prefix)}")
            is_same_file = stored.file and stored.file.inode == fresh[stored.id].inode
            if old_root != path and is_same_file and not os.path.lexists(on_disk(old_root)):
                self._roots.append((old_root, prefix))
                left = self._db.stamps(old_root)
                self._unseen |= {id: stamp for id, stamp in left.items() if id not in fresh}
        seen = {*fresh, *self.unchanged, *self._unseen}
        others = {id: stamp for id, stamp in self._db.stamps("/").items() if id not in seen}
        written = {_size_and_time(file.stamp) for file in self.files()} if others else set()
        ids = [id for id, stamp in others.items() if not stamp or _size_and_time(stamp) in written]
        return [each for each in self._db.files(ids) if _is_walked(each) and disk.is_absent(each)]

    def _match(
        self,
        absent: list[StoredFile],
        removed: set[str],
        foreign: list[StoredFile],
        rewritten: list[StoredFile],
    ) -> None:
        """Fill `moved`: a file went where its inode is, or if `removed`, to a new file with its bytes."""
        by_inode, digest_of = defaultdict(list), cache(disk.digest_of)
        digests = {each.id: each.digest for each in rewritten}
        inodes = {each.file.inode for each in (*absent, *foreign, *rewritten) if each.file}
        for file in self.files() if absent or foreign else self.fresh:
            if file.inode in inodes:
                by_inode[file.inode].append(file)
        found: dict[str, Moved] = {}
        claimed = set(self.unchanged)

        def claim(stored: StoredFile, places: Iterable[FoundFile]) -> bool:
            checkpoint()
            name, is_link = stored.id.rpartition("/")[2], bool(stored.file and stored.file.is_link)
            for file in sorted(places, key=lambda file: (file.id in claimed, not file.id.endswith(name))):
                if os.path.islink(file.path) == is_link and digest_of(file.path) == stored.digest:
                    found[stored.id] = Moved(stored, file)
                    claimed.add(file.id)
                    return True
            return False

        def by_its_inode(stored: StoredFile) -> bool:
            places = by_inode.get(stored.file.inode, []) if stored.file else []
            return all(file.id != stored.id for file in places) and claim(stored, places)

        copied = [each for each in absent if not by_its_inode(each) and each.id in removed]
        for each in (*foreign, *(each for each in rewritten if self._root_of(each) is not None)):
            by_its_inode(each)
        by_digest, sizes = defaultdict(list), {each.file_size for each in copied}
        for file in self.fresh:
            checkpoint()
            is_likely = 0 in sizes or int(file.stamp.partition(":")[0] or -1) in sizes
            if is_likely and digest_of(file.path) != digests.get(file.id):
                by_digest[digest_of(file.path)].append(file)
        for each in copied:
            claim(each, (file for file in by_digest[each.digest] if file.id not in claimed))
        # An edit may leave the old file under another name, and that is no move.
        paths = {file.id: file.path for file in self.fresh}
        for id in (found.keys() & digests.keys()) - {to.id for _, to in found.values()}:
            if self._is_edit(paths[id], found[id].to.path):
                del found[id]
        self.moved = list(found.values())

    def _is_edit(self, path: str, original: str) -> bool:
        try:
            return any(self._db.compare(*pair).is_copy for pair in ((path, original), (original, path)))
        except PictureError:  # indexing will report it, and leave the record alone
            return True

    def prune(self) -> None:
        """Give each moved record its new id, and drop the missing ones once their metadata is passed on."""
        self._follow(lambda move: True)
        self.merges = list(merge_missing(self._db, self.missing))
        unmerged = {each.id for each in self.merges if each.problem}
        self._mark(self._db.files(unmerged), {})
        self.missing = [each for each in self.missing if each.id not in unmerged]
        for ids in batched(each.id for each in self.missing):
            self._db.delete(ids)

    def _follow(self, is_due: Callable[[Moved], bool]) -> None:
        db, due = self._db, list(filter(is_due, self.moved))
        sources, places = {old.id for old, _ in due}, {to.id: to for _, to in due}
        digests = {to.id: old.digest for old, to in due}
        others = [each for each in db.files(places.keys() - sources) if each.digest != digests[each.id]]
        taken = {each.id for each in others if each.origin != places[each.id].origin}
        if taken:  # by pictures from elsewhere, as indexing will report
            self.moved = [each for each in self.moved if each.to.id not in taken]
            return self._follow(is_due)
        # Their files were overwritten. Indexing keeps their metadata only if that was by an edit.
        arrivals = [Item(each.id, places[each.id].path, origin=each.origin) for each in others]
        self.replaced += db.index(arrivals, merge_metadata=True).replaced if arrivals else 0
        moves = [Move(old.id, old.digest, to.id, to.origin, _file(to)) for old, to in due]
        is_chained = {move.id for move in moves if move.new_id in sources or move.id in places}
        db.move([move for move in moves if move.id in is_chained])
        for batch in batched(move for move in moves if move.id not in is_chained):
            db.move(batch)
        complete = {
            each.id for each in db.files(places) if each.file and each.file.stamp == places[each.id].stamp
        }
        arrived = {file.id for file in self.fresh} & complete
        self.unchanged += arrived
        self.fresh = [file for file in self.fresh if file.id not in arrived]

    def mark_stale(self) -> None:
        """Keep the records of files that left, but out of any group of duplicates.

        A moved one takes the inode of its new place, by which a later run finds it without reading. If
        another file has its id, it is followed at once, since to index that file would replace it.
        """
        fresh_ids = {file.id for file in self.fresh}
        self._follow(lambda move: move.stored.id in fresh_ids)
        stale = [*self.missing, *(old for old, _ in self.moved if old.id not in fresh_ids)]
        self.has_stale_records = bool(stale)
        self._mark(stale, {old.id: to.inode for old, to in self.moved})

    def _mark(self, stale: list[StoredFile], inodes: dict[str, int]) -> None:
        moves = []
        for old in stale:
            file = old.file or File(disk.path_of(old))
            marked = replace(file, stamp="", inode=inodes.get(old.id, file.inode), is_missing=True)
            moves += [Move(old.id, old.digest, old.id, old.origin, marked)] if marked != file else []
        for batch in batched(moves):
            self._db.move(batch)


def _fits(id: str) -> bool:
    return len(id.encode()) <= limits.ID_BYTES


def _root(source: Source) -> str:
    return as_text(os.path.realpath(source.path)).rstrip("/")


def _file(found: FoundFile) -> File:
    """The File to record, with the stamp from before it was read, so that a change since then shows."""
    return replace(file_at(found.path) or File(as_text(os.path.abspath(found.path))), stamp=found.stamp)


def _is_walked(stored: StoredFile) -> bool:
    """Whether its id was made from its file's name, and not given by a catalogue or a program."""
    return disk.path_of(stored) == f"{stored.origin.rstrip('/')}/{stored.id.rpartition('/')[2]}"


def _size_and_time(stamp: str) -> str:
    """The part of a stamp that a move leaves alone."""
    return stamp.rsplit(":", 2)[0]
