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

    token_file = os.environ.get("PALETTEDB_TOKEN_FILE")
    token = os.environ.get("PALETTEDB_TOKEN", "").strip()
    if token_file:
        token = read_tokens(Path(token_file))[0].partition(" collections=")[0].strip()
    try:
        timeout = float(os.environ.get("PALETTEDB_TIMEOUT") or DEFAULT_TIMEOUT)
    except ValueError:
        raise InvalidArgumentError("PALETTEDB_TIMEOUT must be a number of seconds") from None
    insecure = os.environ.get("PALETTEDB_INSECURE") == "1"
    options: Options = {**tls_files(), "token": token or None, "timeout": timeout, "insecure": insecure}
    return connect(location, **options)


def read_tokens(path: Path) -> list[str]:
    """One token a line, besides blank lines and comments."""
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    if tokens := [line for line in lines if line and not line.startswith("#")]:
        return tokens
    raise InvalidArgumentError(f"{path} holds no token")
