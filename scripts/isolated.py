"""Runs a command where loopback is the only network, with dummy credentials. It needs Linux.

    python scripts/isolated.py COMMAND...

Ray and the S3 clients look for a cloud's metadata service, which no test or benchmark may reach.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

MISSING = "this needs a network namespace, and `unshare --net` cannot make one here"
VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, it keeps Ray on loopback anywhere
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
}
_UNSHARE = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"])]
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
_ENTERED = "--entered"


def is_inside() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"] and VARIABLES.items() <= os.environ.items()


def is_possible() -> bool:
    try:
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def around(*command: str) -> list[str]:
    return [*_UNSHARE, sys.executable, os.path.abspath(__file__), _ENTERED, *command]


def enter(*command: str) -> None:
    """Go on as this command, isolated. It returns only if this process is isolated already."""
    if is_inside():
        return
    if not is_possible():
        sys.exit(MISSING)
    os.execvp(_UNSHARE[0], around(*command))


def _run(command: list[str]) -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    kept = {name: it for name, it in os.environ.items() if not name.upper().endswith("_PROXY")}
    kept = {name: it for name, it in kept.items() if not name.startswith(("AWS_", "RAY_ADDRESS"))}
    os.execvpe(command[0], command, kept | VARIABLES)


if __name__ == "__main__":
    if sys.argv[1:2] == [_ENTERED]:
        _run(sys.argv[2:])
    enter(*sys.argv[1:])
    os.execvp(sys.argv[1], sys.argv[1:])
