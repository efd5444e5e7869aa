"""The server's certificate, for gRPC and for HTTP. It can be read again while both are serving."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from palettedb_core.errors import InvalidArgumentError

_PEM_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


class Certificate:
    """A server's TLS files, as last read. With a `client_ca`, it admits its `authorities`' clients."""

    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._cert, self._key, self._client_ca = cert, key, client_ca
        self._pair = self._read_pair()
        self.authorities = self._read_authorities()
        self._publish()

    def reload(self) -> list[str]:
        """New connections get what the files now hold. Gives their mistakes.

        An unusable certificate leaves the old one, which grants nothing. Unusable authorities leave none.
        """
        problems = []
        try:
            self._pair = self._read_pair()
        except InvalidArgumentError as error:
            problems.append(f"{error}; the old certificate stays")
        try:
            self.authorities = self._read_authorities()
        except InvalidArgumentError as error:
            self.authorities = frozenset()
            problems.append(f"{error}; no client is admitted")
        self._publish()
        return problems

    def for_grpc(self) -> grpc.ServerCredentials:
        given = self._current

        def fetch() -> Any:
            nonlocal given
            earlier, given = given, self._current
            return None if given is earlier else given

        return grpc.dynamic_ssl_server_credentials(given, fetch, self._client_ca is not None)

    def for_http(self) -> ssl.SSLContext:
        def choose(connection: Any, name: str | None, first: Any) -> None:
            connection.context = self._context

        listening = self._new_context(self._pair, self.authorities)
        listening.sni_callback = choose  # called at each handshake, whether or not the client names a host
        return listening

    def _read_pair(self) -> tuple[bytes, bytes]:
        with _vetting(self._cert, self._key):
            pair = self._key.read_bytes(), self._cert.read_bytes()
            self._new_context(pair, frozenset())
        return pair

    def _read_authorities(self) -> frozenset[bytes]:
        if self._client_ca is None:
            return frozenset()
        with _vetting(self._client_ca):
            if not (authorities := frozenset(_PEM_BLOCK.findall(self._client_ca.read_bytes()))):
                raise ValueError("it holds no certificate in PEM")
            self._new_context(self._pair, authorities)
        return authorities

    def _publish(self) -> None:
        self._context = self._new_context(self._pair, self.authorities)
        trusted = b"\n".join(self.authorities) or None
        self._current = grpc.ssl_server_certificate_configuration([self._pair], trusted)

    def _new_context(self, pair: tuple[bytes, bytes], authorities: frozenset[bytes]) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with _as_file(pair[0]) as key, _as_file(pair[1]) as cert:
            context.load_cert_chain(cert, key, password="")
        if self._client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
        if authorities:
            context.load_verify_locations(cadata=b"\n".join(authorities).decode("ascii"))
        # A resumed session would let a client in under an authority that has since been replaced.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        return context


@contextmanager
def _vetting(*files: Path) -> Iterator[None]:
    """For gRPC too, which would report a bad file only as a failure to bind."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(
            f"cannot use the TLS files {', '.join(map(str, files))}: {error}"
        ) from None


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """The ssl module reads a key only from a path. A pipe keeps it off the disk."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            os.set_blocking(writing, False)  # what does not fit is then an error, and not a hang
            pipe.write(content)
        yield f"/dev/fd/{reading}"
