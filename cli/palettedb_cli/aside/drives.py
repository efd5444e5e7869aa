"""Whether the drive that a file came from is there. A drive may come back under another device number."""

from itertools import takewhile
from pathlib import Path

from palettedb_cli.aside.journal import Entry
from palettedb_core.disk import has_entries, nearest_folder
from palettedb_core.files import on_disk


def folder_inodes(file: Path) -> tuple[int, ...]:
    """The inodes of the folders above a file, up to its drive's mount point."""
    below = len(list(takewhile(lambda folder: not folder.is_mount(), file.parents)))
    return tuple(folder.stat().st_ino for folder in list(file.parents)[: below + 1])


def is_mounted(entry: Entry) -> bool:
    folders, nearest = list(Path(entry.source).parents), Path(nearest_folder(entry.source))
    if not entry.inodes:  # release 0.2.0 noted the device alone
        is_in_use = nearest == folders[0] and has_entries(nearest)
        return nearest.stat().st_dev == entry.device or nearest.is_mount() or is_in_use
    inodes = dict(zip(folders, entry.inodes, strict=False))
    if not (mount_point := list(inodes)[-1]).is_mount():
        keeper = Path(on_disk(entry.keeper))  # the whole library may have been copied to that place
        return keeper.is_relative_to(mount_point) and keeper.exists()
    # A bind mount shows only as an empty folder in place of another. FAT numbers all but its top folder anew.
    above = nearest.parent
    has_lasting_inodes = inodes.get(above) == above.stat().st_ino and (
        above != mount_point or above == Path("/")
    )
    return not has_lasting_inodes or inodes[nearest] == nearest.stat().st_ino or has_entries(nearest)
