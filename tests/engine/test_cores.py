"""A container's CPU quota, and the setting that overrides it."""

import math
import os

import pytest

from palettedb import cores
from palettedb_core import InvalidArgumentError
from palettedb_server.settings import Settings


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/slice/unit", {"slice/cpu.max": "150000 100000", "slice/unit/cpu.max": "max 100000"}, 1.5),
        (
            "4:cpu,cpuacct:/docker/1f",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            0.5,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_the_quota_is_the_least_on_the_way_to_the_root(tmp_path, groups, files, expected):
    for name, text in {"groups": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cores.quota(tmp_path / "groups", tmp_path) == expected


def test_threads_and_workers_follow_the_quota_or_the_setting(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(cores, "quota", lambda: 1.5)
    monkeypatch.delenv("PALETTEDB_CORES", raising=False)
    assert (cores.cores(), Settings().workers) == (2, 4)
    monkeypatch.setenv("PALETTEDB_CORES", "5")
    assert (cores.cores(), Settings().workers) == (5, 10)
    for bad in ("0", "two", "-1"):
        monkeypatch.setenv("PALETTEDB_CORES", bad)
        with pytest.raises(InvalidArgumentError, match="PALETTEDB_CORES"):
            cores.cores()
