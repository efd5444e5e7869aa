"""What the loads share: a server process, an HTTP client, and pictures."""

import http.client
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from typing import IO, Any, NamedTuple
from urllib.parse import urlencode

from PIL import Image


class Running(NamedTuple):
    pid: int
    address: str
    http_address: str

    def megabytes(self, field: str = "RssAnon") -> float:
        """By default, resident memory without the files, which the kernel can drop at will. Linux only."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6

    def http(
        self, method: str, path: str, body: bytes | IO[bytes] | None = None, /, **parameters: Any
    ) -> Any:
        """The JSON of an answer, which may be an error."""
        query = urlencode(
            {name: it if isinstance(it, str) else json.dumps(it) for name, it in parameters.items()}
        )
        with closing(http.client.HTTPConnection(self.http_address, timeout=3600)) as connection:
            connection.request(method, f"{path}?{query}", body)
            return json.loads(connection.getresponse().read() or "null")


@contextmanager
def serving(folder: Path, *options: str) -> Iterator[Running]:
    command = [sys.executable, "-m", "palettedb_cli", "serve", str(folder), *options]
    command += ["--port", "0", "--http-port", "0", "--log-level", "error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            http_address, address = (process.stdout.readline().partition("://")[2].strip() for _ in range(2))
            yield Running(process.pid, address, http_address)
        finally:
            process.terminate()
        expect(process.wait(60), 0)  # it drains


def picture(seed: int, side: int = 256, quality: int = 90) -> bytes:
    """Blotches of colour. Different seeds give unrelated pictures."""
    blotches = Image.frombytes("RGB", (12, 9), Random(seed).randbytes(12 * 9 * 3))
    file = io.BytesIO()
    blotches.resize((side, side * 3 // 4), Image.Resampling.BICUBIC).save(file, "JPEG", quality=quality)
    return file.getvalue()


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")
