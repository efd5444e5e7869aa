"""How a command reaches a server: its token, its TLS files and its timeout, from the environment."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from palettedb_core.errors import InvalidArgumentError

if TYPE_CHECKING:
    from palettedb_client import Client, Options


def tls_files() -> "Options":
    return {
        "ca": os.environ.get("PALETTEDB_TLS_CA") or None,
        "cert": os.environ.get("PALETTEDB_TLS_CERT") or None,
        "key": os.environ.get("PALETTEDB_TLS_KEY") or None,
    }


def connect_to(location: str) -> "Client":
    from palettedb_client import connect
    from palettedb_client.settings import DEFAULT_TIMEOUT

    try:
        timeout = float(os.environ.get("PALETTEDB_TIMEOUT") or DEFAULT_TIMEOUT)
    except ValueError:
        raise InvalidArgumentError("PALETTEDB_TIMEOUT must be a number of seconds") from None
    insecure = os.environ.get("PALETTEDB_INSECURE") == "1"
    options: Options = {**tls_files(), "token": _token(), "timeout": timeout, "insecure": insecure}
    return connect(location, **options)


def _token() -> str | None:
    from palettedb_server.token_lines import listing_of, read_file

    if file := os.environ.get("PALETTEDB_TOKEN_FILE"):
        return read_file(Path(file)).checked()[0].token
    if line := os.environ.get("PALETTEDB_TOKEN", "").strip():
        return listing_of([("PALETTEDB_TOKEN", line)]).checked()[0].token
    return None
