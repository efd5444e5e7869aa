"""Who may use the files and folders that palettedb makes: their owner, unless their folder is shared."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from palettedb_storage import files
from palettedb_storage.staging import staging_folder


def make_private_folder(folder: Path) -> None:
    """Make it and its missing parents, each closed to all with whom its parent is not shared.

    One that exists stays as it is.
    """
    if not folder.parent.exists():
        make_private_folder(folder.parent)
    try:
        folder.mkdir(0o700)
    except OSError:
        if not folder.is_dir():
            raise
    else:
        if group := _join_group(folder):
            folder.chmod(stat.S_ISGID | 0o700 | group)


def share_as_folder(file: Path, source: Path | None = None) -> None:
    """Open a new, private file to those with whom its folder is shared, if the file `source` is too."""
    group = _join_group(file) & 0o060
    if group and source:
        group &= _open_to(file.stat().st_gid, source)
    if group:
        file.chmod(0o600 | group)


def take_access_of(model: Path, path: Path) -> None:
    """Give a file another's owner, mode and access list, or raise PermissionError."""
    wanted, status = model.stat(), path.stat()
    if (wanted.st_uid, wanted.st_gid) != (status.st_uid, status.st_gid):
        os.chown(path, wanted.st_uid, wanted.st_gid)
    shutil.copystat(model, path)
    os.utime(path)


def _join_group(path: Path) -> int:
    """If its folder is shared on purpose, give it the folder's group. Gives the group's bits, or 0."""
    if _has_default_acl(folder := path.parent):
        return stat.S_IRWXG  # these bits are then a mask over the entries that it inherited
    status = folder.stat()
    mode = status.st_mode
    is_opened = mode & stat.S_IWGRP and not mode & stat.S_ISVTX  # unlike /tmp
    if mode & stat.S_ISGID or (is_opened and not _plain_mode(folder) & stat.S_IWGRP):
        with suppress(PermissionError):
            os.chown(path, -1, status.st_gid)
            return mode & stat.S_IRWXG
    return 0


def _has_default_acl(folder: Path) -> bool:
    with suppress(OSError):  # a file system without extended attributes
        return sys.platform == "linux" and "system.posix_acl_default" in os.listxattr(folder)
    return False


def _plain_mode(folder: Path) -> int:
    """What `mkdir` gives there. To ask for the umask would change it, for every thread."""
    with staging_folder(folder) as scratch:
        (probe := scratch / "probe").mkdir()
        return probe.stat().st_mode


def _open_to(gid: int, file: Path) -> int:
    """What any member of a group may do with a file, as a mode's group bits."""

    def bits(path: Path) -> int:
        status = path.stat()
        return (status.st_mode if status.st_gid == gid else status.st_mode << 3) & stat.S_IRWXG

    return bits(file) if all(bits(each) & stat.S_IXGRP for each in files.real(file).parents) else 0
