"""The server's certificate, for gRPC and for HTTP. It can be read again while both are serving."""

import ssl
from pathlib import Path
from typing import Any

import grpc

from palettedb_core.errors import InvalidArgumentError


def context_of(cert: Path, key: Path, client_ca: Path | None) -> ssl.SSLContext:
    """It also vets the files for gRPC, which would report a bad one only as a failure to bind."""
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key, password="")
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        files = ", ".join(str(path) for path in (cert, key, client_ca) if path)
        raise InvalidArgumentError(f"cannot use the TLS files {files}: {error}") from None
    # A resumed session would let a client in under an authority that has since been replaced.
    context.options |= ssl.OP_NO_TICKET
    context.num_tickets = 0
    return context


class Certificate:
    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._files = cert, key, client_ca
        self.reload()

    def reload(self) -> None:
        """New connections get what the files now hold. Unusable ones raise, and change nothing."""
        cert, key, client_ca = self._files
        context = context_of(cert, key, client_ca)
        pairs, authority = (
            [(key.read_bytes(), cert.read_bytes())],
            client_ca.read_bytes() if client_ca else None,
        )
        self._context = context
        self._current = grpc.ssl_server_certificate_configuration(pairs, authority)

    def for_grpc(self) -> grpc.ServerCredentials:
        given = self._current

        def fetch() -> Any:
            nonlocal given
            earlier, given = given, self._current
            return None if given is earlier else given

        return grpc.dynamic_ssl_server_credentials(given, fetch, self._files[2] is not None)

    def for_http(self) -> ssl.SSLContext:
        def choose(connection: Any, name: str | None, first: Any) -> None:
            connection.context = self._context

        listening = context_of(*self._files)
        listening.sni_callback = choose  # called at each handshake, whether or not the client names a host
        return listening
