"""What a decoder process gives up before it reads a file. Each step is skipped where the system lacks it."""

import ctypes
import os
import resource
import struct
import sys
from contextlib import suppress
from pathlib import Path

_FONTS = ("/usr/share/fonts", "/usr/share/X11/fonts", "/usr/X11R6/lib/X11/fonts", "/usr/local/share/fonts")
_SHARED_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", f"{sys.base_prefix}/lib")
_PROCESSORS = "/sys/devices/system/cpu"

_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER_MODE = 38, 22, 2
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # Landlock's calls, the same on every processor
_READ_FILES_AND_FOLDERS = 0b1100
_RIGHTS_ON_FILES = {1: 13, 2: 14, 3: 15, 4: 15}  # how many each version of Landlock knows; later ones, 16
# For each processor: its audit number, and those of socket, socketpair, execve, execveat, ptrace,
# process_vm_readv, process_vm_writev and io_uring_setup.
_BARRED_CALLS = {
    "x86_64": (0xC000003E, (41, 53, 59, 322, 101, 310, 311, 425)),
    "aarch64": (0xC00000B7, (198, 199, 221, 281, 117, 270, 271, 425)),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE, _X32_CALLS = 0x7FFF0000, 0x00050001, 0x40000000

_libc = ctypes.CDLL(None)


def confine(memory: int) -> None:
    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, memory)):
        with suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (most, most))
    if sys.platform == "linux":
        with suppress(OSError):  # when memory runs out, this process goes before its parent
            Path("/proc/self/oom_score_adj").write_text("1000")
        if _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0:
            _read_only([*_code_folders(), *_SHARED_LIBRARIES, *_FONTS, _PROCESSORS])
            _bar_calls()


def _call(name: str, *arguments: int | bytes | None) -> int:
    return int(getattr(_libc, name)(*(ctypes.c_long(it) if isinstance(it, int) else it for it in arguments)))


def _code_folders() -> set[str]:
    """Those of the import path that have given a module, and so may be asked for another."""
    modules = [module for name, module in list(sys.modules.items()) if "." not in name]
    places = [
        place for each in modules for place in getattr(each, "__path__", [getattr(each, "__file__", "")])
    ]
    return {os.path.dirname(place) for place in places if place} & set(sys.path)


def _read_only(folders: list[str]) -> None:
    """With Landlock: no file is written, none outside these is read, and no other process is signalled."""
    if (version := _call("syscall", _CREATE_RULESET, None, 0, 1)) < 1:
        return
    on_files = 2 ** _RIGHTS_ON_FILES.get(version, 16) - 1
    handled = struct.pack("=3Q", on_files, 0b11 * (version >= 4), 0b11 * (version >= 6))
    if (ruleset := _call("syscall", _CREATE_RULESET, handled, len(handled), 0)) < 0:
        return
    for folder in folders:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            _call(
                "syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", _READ_FILES_AND_FOLDERS, descriptor), 0
            )
            os.close(descriptor)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _bar_calls() -> None:
    """With seccomp: no socket is made, no program is run, and no other process is looked into."""
    if (machine := os.uname().machine) not in _BARRED_CALLS or sys.maxsize < 2**32:
        return
    processor, calls = _BARRED_CALLS[machine]
    refuse = (_RETURN, 0, 0, _REFUSE)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, processor), refuse]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    steps += [step for call in calls for step in ((_IF_EQUAL, 0, 1, call), refuse)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    _call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)
