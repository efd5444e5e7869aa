"""Takes a port only if no client could mistake another server on it for this one."""

import errno
import os
import socket
from contextlib import suppress

from palettedb_core.errors import UnavailableError
from palettedb_proto import wire

_LOOPBACKS = ("127.0.0.1", "::1")
_ALSO_LOOPBACK = ("localhost", *_LOOPBACKS, "", "0.0.0.0", "::")


def cannot_listen(host: str, port: int, why: str) -> UnavailableError:
    return UnavailableError(f"cannot listen on {wire.join_address(host, port)}: {why}")


def check_free(host: str, port: int) -> None:
    """gRPC is content to bind one of a name's addresses, and `localhost` reaches either loopback."""
    names = {host, *_LOOPBACKS} if host.lower() in _ALSO_LOOPBACK else {host}
    for name in names if port else ():
        with suppress(socket.gaierror):  # the real attempt says what is wrong
            for family, _, _, _, address in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM):
                if _is_taken(family, address):
                    raise cannot_listen(host, port, "the port is in use")


def _is_taken(family: socket.AddressFamily, address: tuple[object, ...]) -> bool:
    try:
        with socket.socket(family) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(address)
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def listen(host: str, port: int) -> socket.socket:
    check_free(host, port)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        why = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise cannot_listen(host, port, str(why)) from None
