"""The gRPC server: the service, health checking and reflection on one port."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from palettedb_core.api import PaletteDB
from palettedb_core.errors import UnavailableError
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.access import Tokens
from palettedb_server.admission import Lane
from palettedb_server.endpoint import Endpoint
from palettedb_server.service import Send, Service
from palettedb_server.settings import Settings
from palettedb_server.telemetry import Metrics

_WRITES = {"Index", "FindUnchanged", "SetMetadata", "Delete", "Tune", "ResetTuning"}
_SPARE_THREADS = 8  # no lane can hold these, so a refusal always finds one
_DRAIN_POLL_SECONDS = 0.05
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
    ("grpc.http2.min_ping_interval_without_data_ms", wire.KEEPALIVE_MS // 6),
]


class Server:
    """Listens as soon as it is made, and reports itself healthy from `set_healthy` until `stop`.

    It does not close the database. Backups are staged in `scratch`, or else in the temporary folder.
    """

    def __init__(self, db: PaletteDB, settings: Settings, scratch: Path | None = None) -> None:
        self._settings = settings
        # Separate lanes, so that neither a bulk import nor a few long jobs can hold up searches.
        self._reads = Lane("reads", settings.workers, settings.queue)
        self._writes = Lane("writes", max(1, settings.workers // 2), settings.queue)
        self._jobs = Lane("jobs", 4, 0)
        self._reflection = Lane("reflections", 8, 0)
        self._health_checks = Lane("health checks", 2, 128)
        lanes = (self._reads, self._writes, self._jobs, self._reflection, self._health_checks)
        self.metrics = Metrics(db, lanes)
        self._pool = ThreadPoolExecutor(sum(lane.threads for lane in lanes) + _SPARE_THREADS, "grpc")
        self._server = grpc.server(self._pool, options=_OPTIONS)
        self._add_service(Service(db, scratch))
        self._add_reflection()
        self._health = health.HealthServicer()
        self._set_health(health_pb2.HealthCheckResponse.NOT_SERVING)
        self._add_health()
        self.address = wire.join_address(settings.host, self._bind())
        self._server.start()

    def set_healthy(self) -> None:
        self._set_health(health_pb2.HealthCheckResponse.SERVING)

    def stop(self) -> None:
        """Refuse new calls, give those under way the grace period, then cancel the rest and wait for them."""
        self._health.enter_graceful_shutdown()
        stopped = self._server.stop(self._settings.grace)
        while not stopped.wait(_DRAIN_POLL_SECONDS):
            # Health watches and reflection streams never end of themselves, and are not worth waiting for.
            if not any(lane.admitted for lane in (self._reads, self._writes, self._jobs)):
                self._server.stop(_LAST_ANSWERS_SECONDS).wait()
        self._pool.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _set_health(self, status: health_pb2.HealthCheckResponse.ServingStatus) -> None:
        for service in ("", wire.SERVICE.full_name):
            self._health.set(service, status)

    def _endpoint(self, name: str, lane: Lane) -> Endpoint:
        return Endpoint(name, lane, self._settings.tokens, self.metrics, writes=name in _WRITES)

    def _register(self, service: str, handlers: dict[str, Any]) -> None:
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])

    def _add_service(self, service: Service) -> None:
        handlers = {}
        for method in wire.SERVICE.methods:
            name, request_type = method.name, getattr(pb, method.input_type.name)
            if method.server_streaming:
                handlers[name] = self._endpoint(name, self._jobs).streaming(
                    getattr(service, name), request_type
                )
            else:
                lane = self._writes if name in _WRITES else self._reads
                handlers[name] = self._endpoint(name, lane).unary(getattr(service, name), request_type)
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

        name = "ServerReflectionInfo"
        self._register(
            reflection.SERVICE_NAME, {name: self._endpoint(name, self._reflection).two_way(reflect)}
        )

    def _add_health(self) -> None:
        """Behind an Endpoint too, or stalled checks, which need no token, could take every thread."""
        handlers = {}
        for name, streams in (("Check", False), ("Watch", True)):
            endpoint = Endpoint(f"Health{name}", self._health_checks, Tokens(), self.metrics, writes=False)
            method = getattr(self._health, name)
            handlers[name] = endpoint.standard(method, health_pb2.HealthCheckRequest, streams=streams)
        self._register(health.SERVICE_NAME, handlers)

    def _bind(self) -> int:
        address = wire.join_address(self._settings.host, self._settings.port)
        credentials = _credentials(self._settings)
        try:
            if credentials is None:
                return self._server.add_insecure_port(address)
            return self._server.add_secure_port(address, credentials)
        except RuntimeError:
            raise UnavailableError(
                f"cannot listen on {address}: the port is in use, or the address is not this machine's"
            ) from None


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if cert is None or key is None:
        return None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        root_certificates=client_ca.read_bytes() if client_ca else None,
        require_client_auth=client_ca is not None,
    )
