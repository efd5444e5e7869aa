"""What gRPC is told to connect to: one server, or several among which it balances and fails over."""

import socket
from collections.abc import Sequence
from contextlib import suppress

from palettedb_proto import wire


class Target:
    """A channel's target, as its `name`.

    gRPC takes a list only of IP addresses, so several names are looked up here, and again after a failure.
    """

    def __init__(self, servers: Sequence[tuple[str, int]]) -> None:
        self._servers, self.are_several = servers, len(servers) > 1
        self.first = self.name = wire.join_address(*servers[0])
        self.look_up()

    def look_up(self) -> None:
        found: set[tuple[str, int]] = set()
        for host, port in self._servers if self.are_several else ():
            with suppress(OSError, UnicodeError):  # the name of a server that is down may be gone too
                found |= {(str(each[4][0]), port) for each in socket.getaddrinfo(host, port)}
        if any(":" in ip for ip, _ in found):
            listed = (wire.join_address(ip if ":" in ip else f"::ffff:{ip}", port) for ip, port in found)
            self.name = f"ipv6:{','.join(sorted(listed))}"
        elif found:
            self.name = f"ipv4:{','.join(sorted(wire.join_address(*each) for each in found))}"
