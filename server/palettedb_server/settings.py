"""How a server listens, and the refusal of unsafe ways to."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from palettedb_core.errors import InvalidArgumentError
from palettedb_proto import wire
from palettedb_server.access import Tokens

DEFAULT_WORKERS = max(4, 2 * (os.cpu_count() or 1))


@dataclass(frozen=True, slots=True)
class Settings:
    """`workers` searches run at once, and `queue` more wait for a turn before calls are refused.

    `grace` is how many seconds calls may go on for after a stop.
    """

    host: str = "127.0.0.1"
    port: int = 50051
    tokens: Tokens = field(default_factory=Tokens)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    insecure: bool = False
    workers: int = DEFAULT_WORKERS
    queue: int = 128
    grace: float = 20.0
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None) or (self.tls_client_ca and not self.tls_cert):
            raise InvalidArgumentError("TLS needs both --tls-cert and --tls-key")
        if self.tls_cert and self.tls_key:
            _check_tls_files(self.tls_cert, self.tls_key, self.tls_client_ca)
        missing = [] if self.tokens else ["a token (--token-file)"]
        missing += [] if self.tls_cert else ["TLS (--tls-cert and --tls-key)"]
        if missing and not (wire.is_loopback(self.host) or self.insecure):
            raise InvalidArgumentError(
                f"refusing to serve on {self.host!r}, beyond loopback, without {' and '.join(missing)}; "
                "pass --insecure if something else protects the port"
            )
        if self.metrics_port is not None and not (wire.is_loopback(self.metrics_host) or self.insecure):
            raise InvalidArgumentError(
                "metrics have neither a token nor TLS, so serving them beyond loopback needs --insecure"
            )


def _check_tls_files(cert: Path, key: Path, client_ca: Path | None) -> None:
    """gRPC would report a bad file only as a failure to bind."""
    try:
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trial.load_cert_chain(cert, key, password="")
        if client_ca:
            trial.load_verify_locations(client_ca)
    except OSError as error:
        files = ", ".join(str(path) for path in (cert, key, client_ca) if path)
        raise InvalidArgumentError(f"cannot use the TLS files {files}: {error}") from None
