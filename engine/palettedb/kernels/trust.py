"""Tells whether another account could change a file or folder, and so make this process run its code."""

import errno
import grp
import os
import pwd
import stat
from functools import cache
from pathlib import Path

_MOST_LINKS = 40


class UntrustedError(PermissionError):
    """Another account can write to `filename`."""

    def __init__(self, path: str) -> None:
        super().__init__(errno.EPERM, f"another account can write to {path}", path)


def require_trusted(path: Path, create: bool = False) -> None:
    """Raise UntrustedError if another account can change it, a folder above it, or a link on the way.

    A missing one raises FileNotFoundError, or with `create` is made as a folder that passes under any umask.
    """
    # Whoever owns this file or the root folder can change the running code anyway.
    accounts = frozenset((0, os.geteuid(), *_installers()))
    reached, waiting, links = "", list(reversed(path.absolute().parts)), 0
    while waiting:
        step = os.path.normpath(os.path.join(reached, waiting.pop()))
        if create and not os.path.lexists(step):
            Path(step).mkdir(0o755, exist_ok=True)
        status = os.lstat(step)
        if status.st_uid not in accounts:
            raise UntrustedError(step)
        if stat.S_ISLNK(status.st_mode):
            if (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), step)
            waiting += reversed(Path(os.readlink(step)).parts)
            continue
        # Nobody can replace another's entry in a sticky folder, such as /tmp.
        is_sticky_parent = waiting and status.st_mode & stat.S_ISVTX
        if not is_sticky_parent and _lets_others_write(step, status, accounts):
            raise UntrustedError(step)
        reached = step


@cache
def _installers() -> tuple[int, int]:
    return os.stat(__file__).st_uid, os.stat("/").st_uid


def _lets_others_write(path: str, status: os.stat_result, accounts: frozenset[int]) -> bool:
    if status.st_mode & stat.S_IWOTH:
        return True
    if not status.st_mode & stat.S_IWGRP:
        return False
    # With an access control list, the group's bits stand for everyone that it names.
    has_list = hasattr(os, "listxattr") and "system.posix_acl_access" in os.listxattr(path)
    return has_list or not _is_private_group(status.st_gid, accounts)


@cache
def _is_private_group(gid: int, accounts: frozenset[int]) -> bool:
    """Whether it is named after one of these accounts, and has no member but them."""
    try:
        group = grp.getgrgid(gid)
        members = [pwd.getpwnam(name) for name in (group.gr_name, *group.gr_mem)]
    except KeyError:
        return False
    members += [user for user in pwd.getpwall() if user.pw_gid == gid]
    return all(member.pw_uid in accounts for member in members)
