"""The standard health service.

gRPC's own servicer sends to its watchers under a lock that the server's one polling thread takes when a
watcher leaves. A watcher that leaves during a change of health then hangs the whole server.
"""

import threading
from collections.abc import Callable, Collection

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

SERVICE_NAME = "grpc.health.v1.Health"

Send = Callable[[HealthCheckResponse | None], None]


class _Watcher:
    def __init__(self, send: Send, status: Callable[[], int]) -> None:
        self._send, self._status = send, status
        self._sent: int | None = None
        self._sending = threading.Lock()

    def update(self) -> None:
        """Send the status if it is news. A thread that is sending already will see to that."""
        while self._sent != self._status() and self._sending.acquire(blocking=False):
            try:
                if self._sent != (status := self._status()):
                    self._send(HealthCheckResponse(status=status))
                    self._sent = status
            finally:
                self._sending.release()


class Health:
    """One status for all of `services`: not serving at first, and for good after `shut_down`."""

    def __init__(self, services: Collection[str]) -> None:
        self._services = services
        self._is_serving = self._is_shut_down = False
        self._watchers: set[_Watcher] = set()

    def set(self, is_serving: bool) -> None:
        """It waits for no watcher, since one may have stopped reading."""
        self._is_serving = is_serving
        for watcher in list(self._watchers):
            threading.Thread(target=watcher.update, name="health", daemon=True).start()

    def shut_down(self) -> None:
        self._is_shut_down = True
        self.set(False)

    def Check(self, request: HealthCheckRequest, context: grpc.ServicerContext) -> HealthCheckResponse:
        if request.service not in self._services:
            context.set_code(grpc.StatusCode.NOT_FOUND)
        return HealthCheckResponse(status=self._status(request.service))

    def Watch(self, request: HealthCheckRequest, context: grpc.ServicerContext, send: Send) -> None:
        self._watchers.add(watcher := _Watcher(send, lambda: self._status(request.service)))
        if context.add_callback(lambda: self._watchers.discard(watcher)):
            watcher.update()
        else:
            self._watchers.discard(watcher)

    def _status(self, service: str) -> int:
        if service not in self._services:
            return int(HealthCheckResponse.SERVICE_UNKNOWN)
        is_serving = self._is_serving and not self._is_shut_down
        return int(HealthCheckResponse.SERVING if is_serving else HealthCheckResponse.NOT_SERVING)
