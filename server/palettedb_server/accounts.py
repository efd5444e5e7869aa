"""Asks Linux which account owns the other end of a loopback connection, as sock_diag(7) describes."""

import ipaddress
import os
import socket
import struct
import sys
from contextlib import suppress
from typing import TypeAlias

Address: TypeAlias = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ESTABLISHED = 1
_ANY_COOKIE = b"\xff" * 8
_HEADER = struct.Struct("=IHHII")  # nlmsghdr
_REQUEST = struct.Struct("=BBxxI36s4x8s")  # inet_diag_req_v2
_ENDS = struct.Struct("!HH16s16s")  # the start of inet_diag_sockid
_ANSWER = struct.Struct("=4xH10xxB62xII")  # the header's type, and inet_diag_msg's state, uid and inode


def owner(client: Address, server: Address) -> int | None:
    """The user id of the client's socket, or None if that is closed or is not on this machine."""
    if sys.platform != "linux":
        return None
    source, target = ipaddress.ip_address(client[0]), ipaddress.ip_address(server[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    ends = _ENDS.pack(client[1], server[1], source.packed, target.packed)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _ESTABLISHED, ends, _ANY_COOKIE)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        kind, state, uid, inode = _ANSWER.unpack_from(kernel.recv(4096).ljust(_ANSWER.size, b"\0"))
    # What is left of a closed socket is said to be root's.
    return uid if (kind, state) == (_SOCK_DIAG_BY_FAMILY, _ESTABLISHED) and inode else None


def are_told() -> bool:
    """Whether this system tells owners. Others than Linux do not, nor do some sandboxes."""
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", 0)) as listening,
        socket.create_connection(listening.getsockname()) as client,
    ):
        return owner(client.getsockname(), client.getpeername()) == os.geteuid()
    return False


def is_own(client: Address, host: str, port: int) -> bool:
    """Whether a client of that loopback address runs as this process's account, or as root."""
    if host.lower() == "localhost":
        host = "::1" if ":" in client[0] else "127.0.0.1"
    return owner(client, (host, port)) in (0, os.geteuid())
