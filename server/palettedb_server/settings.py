"""How a server listens, and the refusal of unsafe ways to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from palettedb.cores import cores
from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError
from palettedb_proto import wire
from palettedb_server.access import Tokens
from palettedb_server.tls import Certificate


def default_workers() -> int:
    return max(4, 2 * cores())


@dataclass(frozen=True, slots=True)
class Settings:
    """A server's addresses, protection and capacity.

    `workers` searches run at once, and `queue` more wait for a turn before calls are refused. `grace` is how
    many seconds a stop may take. With `http_port`, the same host also serves JSON over HTTP. The videos
    and PDFs of the calls under way take up to `spool_bytes` of disk. It may load the `models`, and the one
    that a single database has when the server starts.
    """

    host: str = "127.0.0.1"
    port: int = 50051
    tokens: Tokens = field(default_factory=Tokens)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    insecure: bool = False
    workers: int = field(default_factory=default_workers)
    queue: int = 128
    grace: float = 20.0
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    http_port: int | None = None
    spool_bytes: int = limits.SPOOL_BYTES
    models: Sequence[str] = ()

    @property
    def is_unprotected(self) -> bool:
        """Whether only loopback keeps strangers out, and nobody has said that this is enough."""
        return not (self.tokens or self.insecure)

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None) or (self.tls_client_ca and not self.tls_cert):
            raise InvalidArgumentError("TLS needs both --tls-cert and --tls-key")
        if self.tls_cert and self.tls_key:
            Certificate(self.tls_cert, self.tls_key, self.tls_client_ca)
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
