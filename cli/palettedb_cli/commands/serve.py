"""palettedb serve"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palettedb_cli.arguments import (
    ANY_SCHEMA,
    Features,
    NoThumbnails,
    Schema,
    local_folder,
    postgres_required,
)
from palettedb_cli.connections import tls_files
from palettedb_cli.output import say
from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.vectors import DEFAULT_MODEL

if TYPE_CHECKING:
    from palettedb_server.access import TokenSource


def serve(
    location: Annotated[str, typer.Argument(metavar="DB", help="A database folder, created if missing.")],
    collections: Annotated[
        bool, typer.Option("--collections", help="Serve each sub-folder of DB as a named collection.")
    ] = False,
    features: Features = None,
    no_thumbnails: NoThumbnails = False,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME]", help=f"A model that it may load.  [without NAME: {DEFAULT_MODEL}]"),
    ] = None,
    postgres: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Join the cluster there. DB then holds only disposable copies."),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="N/COUNT", help="Its part of the cluster.  [default: 0/1]")
    ] = None,
    advertise: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where the cluster's other servers reach it.")
    ] = None,
    stale: Annotated[
        float, typer.Option(min=0, help="Seconds for which to go on searching while PostgreSQL is away.")
    ] = 0.0,
    host: Annotated[str, typer.Option(help="Beyond loopback, this needs a token and TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 50051,
    http_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also serve JSON over HTTP on this port.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(help="Read-write tokens, one a line. Or set PALETTEDB_TOKEN.")
    ] = None,
    read_token_file: Annotated[
        Path | None, typer.Option(help="Read-only tokens, one a line. Or set PALETTEDB_READ_TOKEN.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key, in PEM.")] = None,
    tls_client_ca: Annotated[
        Path | None, typer.Option(help="Admit only clients with a certificate from this authority.")
    ] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Serve other accounts and hosts even without a token or TLS.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Searches at once.  [default: twice the cores, at least 4]")
    ] = None,
    queue: Annotated[int, typer.Option(min=0, help="Calls that may wait before more are refused.")] = 128,
    open_collections: Annotated[
        int, typer.Option(min=1, max=256, help="The most collections to keep open.")
    ] = 32,
    idle: Annotated[float, typer.Option(min=1, help="Seconds until an unused collection is closed.")] = 300.0,
    decode_memory: Annotated[
        int | None,
        typer.Option(metavar="MIB", min=64, help="For all pictures being decoded.  [default: 2048]"),
    ] = None,
    spool: Annotated[
        int, typer.Option(metavar="MIB", min=1, help="Disk for the videos and PDFs of the calls under way.")
    ] = limits.SPOOL_BYTES >> 20,
    grace: Annotated[float, typer.Option(min=0, help="Seconds within which to end after SIGTERM.")] = 20.0,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve Prometheus metrics on this port.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="Beyond loopback, this needs --insecure.")] = "127.0.0.1",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="debug also logs successful reads.")
    ] = "info",
) -> None:
    """Serve a database until SIGTERM or Ctrl-C. SIGHUP rereads the tokens and the certificate."""
    from palettedb_server.access import Tokens
    from palettedb_server.settings import Settings, default_workers

    def tokens() -> "list[TokenSource]":
        return [
            *_sources(token_file, "PALETTEDB_TOKEN", writes=True),
            *_sources(read_token_file, "PALETTEDB_READ_TOKEN", writes=False),
        ]

    folder = local_folder(location, "serve takes a database folder, and listens at --host and --port")
    if postgres is None and (shard is not None or advertise is not None or stale):
        raise InvalidArgumentError("--shard, --advertise and --stale need --postgres")
    if (schema := Schema.of(features, no_thumbnails)) != ANY_SCHEMA and collections:
        raise InvalidArgumentError(
            "each collection has its own features: give them to `collections --create`"
        )
    settings = Settings(
        host=host,
        port=port,
        http_port=http_port,
        tokens=Tokens.of(tokens()),
        tls_cert=tls_cert,
        tls_key=tls_key,
        tls_client_ca=tls_client_ca,
        insecure=insecure,
        workers=workers or default_workers(),
        queue=queue,
        grace=grace,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
        spool_bytes=spool << 20,
        models=[name or DEFAULT_MODEL for name in model or ()],
    )

    from palettedb.pictures import budget
    from palettedb_server.process import one_database, run, sub_folders
    from palettedb_server.telemetry import log_as_json

    budget.set_decode_memory(decode_memory and decode_memory << 20)
    budget.decode_memory()  # a bad setting stops the start, and not the first call
    log_as_json(log_level)
    if postgres is None:
        opening = (
            sub_folders(folder, open_collections, idle) if collections else one_database(folder, *schema)
        )
    else:
        with postgres_required():
            from palettedb_cluster.backend import member
            from palettedb_cluster.node import Role
            from palettedb_cluster.shards import Shard

        role = Role(
            Shard.parse("0/1" if shard is None else shard), collections, stale, open_collections, *schema
        )
        opening = member(folder, postgres, role, settings, advertise, tls_files())
    run(opening, settings, tokens, say)


def _sources(file: Path | None, variable: str, *, writes: bool) -> "list[TokenSource]":
    from palettedb_server.access import TokenSource
    from palettedb_server.token_lines import listing_of, read_file

    named, line = file or _setting(f"{variable}_FILE"), _setting(variable)
    listings = [read_file(Path(named))] if named else []
    listings += [listing_of([(variable, line)])] if line else []
    return [TokenSource(listing, writes) for listing in listings]


def _setting(variable: str) -> str | None:
    if (value := os.environ.get(variable)) is None:
        return None
    if not value.strip():  # probably a secret that failed to load, which must not leave the server open
        raise InvalidArgumentError(f"{variable} is set but empty")
    return value.strip()
