"""The server: the gRPC service, health checking and reflection on one port, and HTTP on another."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

import grpc
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from palettedb_core.api import PaletteDB
from palettedb_core.errors import AccessError
from palettedb_proto import streamed, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server import accounts, health, ports
from palettedb_server.collections import Collections, served
from palettedb_server.endpoint import Endpoint
from palettedb_server.gate import CallKind, Gate
from palettedb_server.service import Send, handler_of
from palettedb_server.settings import Settings
from palettedb_server.tls import Certificate

if TYPE_CHECKING:
    from palettedb_server.http.server import HttpServer

_DRAIN_POLL_SECONDS = 0.05
_CLOSING_SECONDS = 2.0  # for cancelled calls to stop, and for the process to end
_LAST_ANSWERS_SECONDS = 2.0  # for answers that are made but still on their way

_OPTIONS = [
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", wire.REQUEST_BYTES),
    # A fixed window: the adaptive one would let every waiting call send megabytes ahead.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 256 * 2**10),
    # Pictures do not compress, and a compressed body could grow past the limit.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    ("grpc.keepalive_time_ms", wire.KEEPALIVE_MS),
    ("grpc.http2.min_ping_interval_without_data_ms", wire.QUICK_KEEPALIVE_MS // 2),
]


class Server:
    """Listens as soon as it is made, and reports itself healthy from `set_healthy` until `stop`.

    It does not close what it serves. `attach` is called once it has its address, before it takes calls.
    """

    def __init__(
        self,
        source: PaletteDB | Collections,
        settings: Settings,
        attach: "Callable[[Server], None] | None" = None,
    ) -> None:
        self._settings = settings
        self.gate = gate = Gate(served(source), settings)
        self.metrics = gate.metrics
        cert, key = settings.tls_cert, settings.tls_key
        self._certificate = Certificate(cert, key, settings.tls_client_ca) if cert and key else None
        self._pool = ThreadPoolExecutor(gate.lanes.threads, "grpc")
        self._handlers: list[grpc.GenericRpcHandler] = []
        self._add_service()
        self._add_reflection()
        self._health = health.Health(("", wire.SERVICE.full_name))
        self._add_health()
        self._server, self._port = self._bind(settings.port)
        self.address = wire.join_address(settings.host, self._port)
        self._http_port = 0
        if settings.is_unprotected and not settings.tls_client_ca and accounts.are_told():
            gate.check_peer = self._check_account
        if attach:
            attach(self)
        self._start()
        try:
            self._http = None if settings.http_port is None else self._serve_http(settings.http_port)
        except BaseException:
            self._server.stop(0).wait()
            raise
        self.http_url = self._http.url if self._http else None

    def set_healthy(self, is_healthy: bool = True) -> None:
        self._health.set(is_healthy)

    def add_calls(self, service: str, kinds: Iterable[CallKind], answer: Callable[..., bytes]) -> None:
        """From `attach`. They pass the gate like any other. In a long lane, a request comes in chunks."""
        handlers = {}
        for kind in kinds:
            endpoint, is_long = Endpoint(self.gate, kind), kind.lane in self.gate.lanes.long
            handlers[kind.name] = (
                endpoint.chunked(answer) if is_long else endpoint.raw(lambda body, _: answer(body))
            )
        self._register(service, handlers)

    def reload_certificate(self) -> list[str]:
        """Gives the files' mistakes. If a client authority is gone, so are all the open connections."""
        if self._certificate is None:
            return []
        trusted, problems = self._certificate.authorities, self._certificate.reload()
        if trusted - self._certificate.authorities:
            if self._http:
                self._http.disconnect()
            self._server.stop(0).wait()  # gRPC has no other way to end a connection
            self._server, _ = self._bind(self._port)
            self._start()
        return problems

    def stop(self) -> None:
        """Refuse new calls, and cancel those that are still under way in time to end within the grace."""
        grace = min(self._settings.grace, wire.LONGEST_SECONDS)
        grace -= min(_CLOSING_SECONDS, grace / 4)
        self._health.shut_down()
        if self._http:
            self._http.begin_stop(grace)
        stopped = self._server.stop(grace)
        while not stopped.wait(_DRAIN_POLL_SECONDS):
            if self.gate.lanes.are_idle():
                self._server.stop(_LAST_ANSWERS_SECONDS).wait()
        self._pool.shutdown()
        if self._http:
            self._http.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _register(self, service: str, handlers: dict[str, Any]) -> None:
        self._handlers.append(grpc.method_handlers_generic_handler(service, handlers))

    def _add_service(self) -> None:
        handlers = {}
        for method in wire.SERVICE.methods:
            name, streams, reads = method.name, method.server_streaming, wire.only_reads(method)
            if name in (streamed.READ, streamed.WRITE):
                kind = CallKind(name, self.gate.lanes.for_long_files(reads=reads), reads)
                handlers[name] = Endpoint(self.gate, kind).streamed()
                continue
            kind = CallKind(name, self.gate.lanes.choose(reads=reads, streams=streams), reads)
            endpoint = Endpoint(self.gate, kind)
            handler = endpoint.streaming if streams else endpoint.unary
            handlers[name] = handler(handler_of(method), getattr(pb, method.input_type.name))
        self._register(wire.SERVICE.full_name, handlers)

    def _add_reflection(self) -> None:
        """Behind an Endpoint like the rest, or idle reflection streams could take every thread."""
        servicer: Any = reflection.ReflectionServicer(
            [wire.SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        )

        def reflect(bodies: Iterator[bytes], send: Send) -> None:
            requests = map(reflection_pb2.ServerReflectionRequest.FromString, bodies)
            for response in servicer.ServerReflectionInfo(requests, None):
                send(response)

        kind = CallKind("ServerReflectionInfo", self.gate.lanes.reflections, reads=True)
        self._register(reflection.SERVICE_NAME, {kind.name: Endpoint(self.gate, kind).two_way(reflect)})

    def _add_health(self) -> None:
        """Behind an Endpoint too, or stalled checks, which need no token, could take every thread."""
        handlers = {}
        for name, streams in (("Check", False), ("Watch", True)):
            kind = CallKind(f"Health{name}", self.gate.lanes.health_checks, reads=True, needs_token=False)
            endpoint = Endpoint(self.gate, kind)
            method = getattr(self._health, name)
            handlers[name] = endpoint.standard(method, health_pb2.HealthCheckRequest, streams=streams)
        self._register(health.SERVICE_NAME, handlers)

    def _bind(self, port: int) -> tuple[grpc.Server, int]:
        host, server = self._settings.host, grpc.server(self._pool, options=_OPTIONS)
        ports.check_free(host, port)
        try:
            if self._certificate is None:
                return server, server.add_insecure_port(wire.join_address(host, port))
            return server, server.add_secure_port(wire.join_address(host, port), self._certificate.for_grpc())
        except RuntimeError:
            why = "the port is in use, or the address is not this machine's"
            raise ports.cannot_listen(host, port, why) from None

    def _start(self) -> None:
        self._server.add_generic_rpc_handlers(self._handlers)
        self._server.start()

    def _serve_http(self, port: int) -> "HttpServer":
        from palettedb_server.http.server import HttpServer  # a server without HTTP need not load it

        settings, listening = self._settings, ports.listen(self._settings.host, port)
        self._http_port = listening.getsockname()[1]
        context = self._certificate.for_http() if self._certificate else None
        return HttpServer(
            self.gate, settings.host, listening, context, only_loopback_names=settings.is_unprotected
        )

    def _check_account(self, peer: str) -> None:
        """At each call: gRPC knows a connection only by its port, which another account may get next."""
        scheme, _, address = unquote(peer).partition(":")
        host, _, port = address.rpartition(":")
        listening = self._settings.host, self._http_port if scheme == "http" else self._port
        if not (port.isdecimal() and accounts.is_own((host.strip("[]"), int(port)), *listening)):
            raise AccessError(
                "without tokens, this server serves only its own account and root; "
                "start it with --token-file, or with --insecure to serve every local user",
                "permission_denied",
            )
