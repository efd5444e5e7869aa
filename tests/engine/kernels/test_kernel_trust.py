"""Which files and folders count as beyond other accounts' reach."""

import grp
import os
import pwd
import struct

import pytest

from palettedb.kernels import trust
from palettedb.kernels.trust import UntrustedError, require_trusted

STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def culprit(path):
    try:
        require_trusted(path)
    except UntrustedError as error:
        return os.path.basename(error.filename)
    return None


@pytest.fixture
def cache(tmp_path):
    require_trusted(folder := tmp_path / "parent" / "cache", create=True)
    return folder


@pytest.mark.parametrize(
    ("parent_mode", "mode", "expected"),
    [(0o755, 0o755, None), (0o1777, 0o700, None), (0o757, 0o700, "parent"), (0o700, 0o1777, "cache")],
)
def test_only_a_sticky_parent_may_be_open_to_all(cache, parent_mode, mode, expected):
    cache.parent.chmod(parent_mode)
    cache.chmod(mode)
    assert culprit(cache) == expected


def test_a_link_is_as_safe_as_its_folder_and_its_target(cache, tmp_path):
    (links := tmp_path / "links").mkdir(0o755)
    (link := links / "link").symlink_to("../parent/cache")  # as systemd links a dynamic user's cache
    assert culprit(link) is None
    cache.parent.chmod(0o777)
    assert culprit(link) == "parent"
    links.chmod(0o777)
    assert culprit(link) == "links"


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="levels of symbolic links"):
        require_trusted(tmp_path / "loop")


@as_root
def test_what_a_stranger_owns_is_not_trusted(cache):
    (link := cache.with_name("link")).symlink_to(cache)
    os.lchown(link, STRANGER, -1)
    assert [culprit(cache), culprit(link)] == [None, "link"]
    os.chown(cache, STRANGER, -1)
    assert culprit(cache) == "cache"


@as_root
def test_an_account_trusts_its_own_folders_and_roots(cache, monkeypatch):
    os.chown(cache, STRANGER, -1)
    monkeypatch.setattr(os, "geteuid", lambda: STRANGER)
    assert culprit(cache) is None


@pytest.fixture
def accounts(monkeypatch):
    """Sets the name and the members of every group, and the primary group of the one other account."""

    def set_up(name="me", members=(), other_gid=STRANGER):
        users = {
            "me": pwd.struct_passwd(("me", "", os.geteuid(), os.getegid(), "", "", "")),
            "other": pwd.struct_passwd(("other", "", STRANGER, other_gid, "", "", "")),
        }
        monkeypatch.setattr(grp, "getgrgid", lambda gid: grp.struct_group((name, "", gid, members)))
        monkeypatch.setattr(pwd, "getpwnam", users.__getitem__)
        monkeypatch.setattr(pwd, "getpwall", users.values)
        trust._is_private_group.cache_clear()

    yield set_up
    trust._is_private_group.cache_clear()


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ({}, None),
        ({"members": ["me"]}, None),
        ({"members": ["other"]}, "cache"),
        ({"other_gid": os.getegid()}, "cache"),
        ({"name": "staff"}, "cache"),
    ],
)
def test_only_a_private_group_may_write(cache, accounts, group, expected):
    accounts(**group)
    cache.chmod(0o775)
    assert culprit(cache) == expected


def test_an_access_control_list_that_lets_a_stranger_write_is_seen(cache, accounts):
    accounts()
    # The owner, a named user, the group, the mask and the rest.
    entries = [(1, 7, -1), (2, 7, STRANGER), (4, 5, -1), (16, 7, -1), (32, 5, -1)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(cache, "system.posix_acl_access", packed)
    except (AttributeError, OSError):
        pytest.skip("this file system has no POSIX access control lists")
    assert culprit(cache) == "cache"
