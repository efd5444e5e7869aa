"""Where to connect, and how safely."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit

import grpc

from palettedb_client.target import Target
from palettedb_client.write_ids import WriteIds
from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_core.validation import check_collection
from palettedb_proto import wire

DEFAULT_TIMEOUT = 60.0
FAILING_OVER = {
    "grpc.keepalive_time_ms": wire.QUICK_KEEPALIVE_MS,
    "grpc.keepalive_timeout_ms": 2 * wire.QUICK_KEEPALIVE_MS,
    "grpc.http2.ping_timeout_ms": 2 * wire.QUICK_KEEPALIVE_MS,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.min_reconnect_backoff_ms": 2 * wire.QUICK_KEEPALIVE_MS,  # which is how long a handshake may take
}
"""Where there is another server to turn to, one that has gone silent is given up within seconds."""
_BALANCED = {"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}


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
    """The same for long calls, such as tune, backup and any with a video or a PDF. The default is None."""


@dataclass(frozen=True, slots=True)
class ClientSettings:
    """A client's address and options, checked, with the state that its calls share."""

    address: str
    target: Target
    credentials: grpc.ChannelCredentials | None
    channel_options: list[tuple[str, Any]]
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    timeout: float | None
    job_timeout: float | None
    write_ids: WriteIds = field(default_factory=WriteIds, repr=False)


def parse_settings(address: str, options: Options) -> ClientSettings:
    """Check the address and the options, before anything is sent."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    scheme, servers, named = _split(address)
    remote = [host for host, _ in servers if not wire.is_loopback(host)]
    collection = options.get("collection")
    if named and collection not in (None, named):
        raise InvalidArgumentError(f"the address names the collection {named!r}, and `collection` another")
    collection = named or collection
    ca, cert, key = options.get("ca"), options.get("cert"), options.get("key")
    if (cert is None) != (key is None):
        raise InvalidArgumentError("mutual TLS needs both a certificate and its key")
    secure = bool(scheme == "grpcs" or options.get("tls") or ca or cert)
    token = options.get("token")
    if token is not None and remote and not (secure or options.get("insecure")):
        raise AccessError(
            f"refusing to send a token to {remote[0]} in clear text: "
            "use grpcs://, or allow it with `insecure`",
            "insecure_token",
        )
    headers = [] if token is None else [("authorization", f"Bearer {wire.check_token(token)}")]
    headers += [] if collection is None else [(wire.COLLECTION_HEADER, check_collection(collection))]
    target = Target(servers)
    channel_options: dict[str, Any] = {
        "grpc.max_receive_message_length": -1,
        # Each client has its own connection, and so its own record of failures to connect.
        "grpc.use_local_subchannel_pool": 1,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.keepalive_time_ms": wire.KEEPALIVE_MS,
        # Through a proxy, "loopback" traffic and its token would leave this machine.
        # Nor can a proxy take a list.
        "grpc.enable_http_proxy": int(bool(remote) and not target.are_several),
    }
    if target.are_several:
        channel_options |= FAILING_OVER
        channel_options |= {
            "grpc.service_config": json.dumps(_BALANCED),
            "grpc.default_authority": target.first,
        }
    return ClientSettings(
        address=",".join(wire.join_address(*each) for each in servers),
        target=target,
        credentials=grpc.ssl_channel_credentials(_read(ca), _read(key), _read(cert)) if secure else None,
        channel_options=list(channel_options.items()),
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


def _split(address: str) -> tuple[str, list[tuple[str, int]], str]:
    if "@" in address or "?" in address:  # not quoted, since it probably holds a secret
        raise InvalidArgumentError("an address is only host:port; give a token as `token` or PALETTEDB_TOKEN")
    scheme, _, rest = address.partition("://") if "://" in address else ("grpc", "", address)
    listed, _, path = rest.partition("/")
    try:
        urls = [urlsplit(f"//{each.strip()}") for each in listed.split(",")]
        servers = [(url.hostname, url.port) for url in urls if url.hostname and url.port]
        if (
            scheme.lower() in ("grpc", "grpcs")
            and len(servers) == len(urls)
            and not ("#" in rest or ":" in path)
        ):
            return scheme.lower(), servers, path.removesuffix("/")
    except ValueError:
        pass
    raise InvalidArgumentError(
        f"{address!r} is not host:port, grpc://host:port or grpcs://host:port; several are grpc://a:port,b:port"
    )


def _read(path: str | PathLike[str] | None) -> bytes | None:
    try:
        return None if path is None else Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
