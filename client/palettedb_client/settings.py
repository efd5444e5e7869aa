"""Where to connect, and how safely."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

import grpc

from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_core.validation import check_collection
from palettedb_proto import wire

DEFAULT_TIMEOUT = 60.0


class Options(TypedDict, total=False):
    """The keyword arguments of `connect` and `connect_async`."""

    collection: str | None
    """Which of the server's collections to use. An address may name it too: `grpc://host:port/shop`."""
    token: str | None
    """A bearer token."""
    tls: bool
    """Use TLS. Implied by a `grpcs://` address, by `ca` and by `cert`."""
    ca: str | PathLike[str] | None
    """A PEM file of the authorities to trust, in place of the public ones."""
    cert: str | PathLike[str] | None
    """A PEM file with this client's certificate, for mutual TLS."""
    key: str | PathLike[str] | None
    """A PEM file with the private key of `cert`."""
    insecure: bool
    """Send the token even in clear text beyond loopback."""
    timeout: float | None
    """Seconds for each request, with its retries. The default is 60; None waits for ever."""
    job_timeout: float | None
    """The same for tune, reset_tuning, evaluate, duplicates, check and backup. The default is None."""


@dataclass(frozen=True, slots=True)
class Settings:
    address: str
    credentials: grpc.ChannelCredentials | None
    channel_options: list[tuple[str, Any]]
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    timeout: float | None
    job_timeout: float | None


def settle(address: str, options: Options) -> Settings:
    """Check the address and the options, before anything is sent."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    scheme, host, port, named = _split(address)
    collection = options.get("collection")
    if named and collection not in (None, named):
        raise InvalidArgumentError(f"the address names the collection {named!r}, and `collection` another")
    collection = named or collection
    ca, cert, key = options.get("ca"), options.get("cert"), options.get("key")
    if (cert is None) != (key is None):
        raise InvalidArgumentError("mutual TLS needs both a certificate and its key")
    secure = bool(scheme == "grpcs" or options.get("tls") or ca or cert)
    token = options.get("token")
    if token is not None and not (secure or wire.is_loopback(host) or options.get("insecure")):
        raise AccessError(
            f"refusing to send a token to {host} in clear text: use grpcs://, or allow it with `insecure`",
            "insecure_token",
        )
    headers = [] if token is None else [("authorization", f"Bearer {wire.check_token(token)}")]
    headers += [] if collection is None else [(wire.COLLECTION_HEADER, check_collection(collection))]
    return Settings(
        address=wire.join_address(host, port),
        credentials=grpc.ssl_channel_credentials(_read(ca), _read(key), _read(cert)) if secure else None,
        channel_options=[
            ("grpc.max_receive_message_length", -1),
            # Each client has its own connection, and so its own record of failures to connect.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
            ("grpc.keepalive_time_ms", wire.KEEPALIVE_MS),
            # Through a proxy, "loopback" traffic and its token would leave this machine.
            ("grpc.enable_http_proxy", int(not wire.is_loopback(host))),
        ],
        headers=tuple(headers),
        timeout=_seconds(options.get("timeout", DEFAULT_TIMEOUT), "timeout"),
        job_timeout=_seconds(options.get("job_timeout"), "job_timeout"),
    )


def _seconds(timeout: object, what: str) -> float | None:
    if timeout is None:
        return None
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise InvalidArgumentError(f"{what} must be a number of seconds above 0, not {timeout!r}")
    return timeout if timeout < wire.LONGEST_SECONDS else None


def _split(address: str) -> tuple[str, str, int, str]:
    if "@" in address or "?" in address:  # not quoted, since it probably holds a secret
        raise InvalidArgumentError("an address is only host:port; give a token as `token` or PALETTEDB_TOKEN")
    try:
        url = urlsplit(address if "://" in address else f"grpc://{address}")
        if url.scheme in ("grpc", "grpcs") and url.hostname and url.port and not url.fragment:
            return url.scheme, url.hostname, url.port, url.path.removeprefix("/").removesuffix("/")
    except ValueError:
        pass
    raise InvalidArgumentError(f"{address!r} is not host:port, grpc://host:port or grpcs://host:port")


def _read(path: str | PathLike[str] | None) -> bytes | None:
    try:
        return None if path is None else Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
