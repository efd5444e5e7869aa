"""How many cores, and how much memory, this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from palettedb_core.errors import InvalidArgumentError

_SETTING = "PALETTEDB_CORES"
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_is_on_one = ContextVar("is on one core", default=False)


@contextmanager
def one_core() -> Iterator[None]:
    """For a task of a scheduler that gives each core its own. It starts no threads and no compilers."""
    token = _is_on_one.set(True)
    try:
        yield
    finally:
        _is_on_one.reset(token)


def cores() -> int:
    """The setting, or else what the process's affinity and its container's CPU quota allow."""
    if _is_on_one.get():
        return 1
    if setting := os.environ.get(_SETTING):
        if not (setting.isdecimal() and 1 <= int(setting[:9]) <= 4096):
            raise InvalidArgumentError(f"{_SETTING} must be a whole number from 1 to 4096")
        return int(setting)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(allowed, quota()))


@cache
def memory() -> int:
    """The bytes of the machine, or of the container."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or no limit
            size = min(size, int(Path(path).read_text()))
    return size


@cache
def quota(groups: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> float:
    """The least CPU quota, in cores, of this process's control group and of those above it."""
    quotas = [math.inf]
    with suppress(OSError):
        for line in groups.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(path.lstrip("/"))
                quotas += [_quota_in(mount / controllers / group) for group in (own, *own.parents)]
    return min(quotas)


def _quota_in(group: Path) -> float:
    """Version 2 has one file, which says "max" for none. Version 1 has two, and says -1."""
    for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((group / name).read_text() for name in names).split())
            return allowed / period if allowed > 0 else math.inf
    return math.inf
