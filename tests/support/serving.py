"""Servers on loopback for the tests, in this process or in one of their own."""

import asyncio
import http.client
import json
import os
import queue
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

import palettedb_client
from palettedb_server.server import Server
from palettedb_server.settings import Settings

COMMAND = (sys.executable, "-m", "palettedb_cli")
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
SIDES = ("embedded", "grpc", "asyncio")


def environment(**variables):
    """This process's environment, without any settings that its user keeps for palettedb."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith("PALETTEDB_")
    } | variables


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def reached(db, side):
    """An open database as it is, or through a server and one of the two clients."""
    if side == "embedded":
        yield db
        return
    with Server(db, Settings(port=0)) as server:
        client = palettedb_client.connect(server.address) if side == "grpc" else Awaited(server.address)
        try:
            yield client
        finally:
            client.close()


class Awaited:
    """The asyncio client, with each call run to its end."""

    def __init__(self, address, **options):
        async def connect():
            return palettedb_client.connect_async(address, **options)

        self._runner = asyncio.Runner()
        self._client = self._runner.run(connect())

    def __getattr__(self, name):
        async def finished(answer):
            return iter([each async for each in answer]) if hasattr(answer, "__aiter__") else await answer

        method = getattr(self._client, name)
        return lambda *arguments, **options: self._runner.run(
            finished(method(*arguments, **options)), context=copy_context()
        )

    def close(self):
        self._runner.run(self._client.close())
        self._runner.close()


class ServerProcess:
    """`palettedb serve`, on a free port unless the options name one."""

    def __init__(self, folder, *options, **variables):
        self.folder = folder
        self.log_file = Path(f"{folder}.log")
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", folder, "--port", "0", "--metrics-port", "0", *map(str, options)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=environment(**variables),
            )

    def __enter__(self):
        try:
            announced = {}
            while "Listening" not in announced:
                words = self.process.stdout.readline().split()
                assert words, self.log_file.read_text()
                announced[words[0]] = words[-1]
        except BaseException:
            self.__exit__()
            raise
        self._metrics_url, self.http_url, self.url = map(announced.get, ("Metrics", "HTTP", "Listening"))
        self.address = self.url.partition("://")[2]
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def connect(self, **options):
        return palettedb_client.connect(self.url, **options)

    def channel(self):
        return grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])

    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().splitlines()]

    def metric(self, name, **labels):
        with build_opener(ProxyHandler({})).open(self._metrics_url) as page:
            families = text_string_to_metric_families(page.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def is_healthy(channel, service=""):
    answer = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(service=service), timeout=10
    )
    return answer.status == health_pb2.HealthCheckResponse.SERVING


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Http:
    """Calls the HTTP API. Keyword arguments become parameters: a string as it is, the rest as JSON."""

    def __init__(self, url, token=None, tls=None):
        self._netloc, self._tls = urlsplit(url).netloc, tls
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def connect(self):
        if self._tls:
            return http.client.HTTPSConnection(self._netloc, timeout=60, context=self._tls)
        return http.client.HTTPConnection(self._netloc, timeout=60)

    def __call__(self, method, path, body=None, headers=None, /, **parameters):
        query = urlencode({k: v if isinstance(v, str) else json.dumps(v) for k, v in parameters.items()})
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(self.connect()) as connection:
            connection.request(
                method, f"{path}?{query}" if query else path, body, self._headers | (headers or {})
            )
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())


def form(*parts, end=b"--edge--\r\n"):
    """Each part is what follows `name=` in its header, and its content."""
    head = "--edge\r\nContent-Disposition: form-data; name={}\r\n\r\n"
    return b"".join(head.format(name).encode() + content + b"\r\n" for name, content in parts) + end


class SlowCall:
    """A call over a slow link: it has begun, but its request arrives only on `finish`."""

    def __init__(self, channel, method, service="palettedb.v1.PaletteDB", headers=()):
        self._body = queue.SimpleQueue()
        call = channel.stream_unary(f"/{service}/{method}")
        self.answer = call.future(iter(self._body.get, None), timeout=60, metadata=headers)

    def abandon(self):
        self.answer.cancel()
        self._body.put(None)

    def finish(self, request):
        self._body.put(request.SerializeToString())
        self._body.put(None)
        return self.answer.result()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
