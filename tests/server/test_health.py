"""Watchers of the health service hear of each change, and cannot hang the server by leaving."""

import threading

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from palettedb_server.server import Server
from palettedb_server.settings import Settings
from serving import is_healthy, wait_until

STATUS = health_pb2.HealthCheckResponse


def watch(channel, service=""):
    return health_pb2_grpc.HealthStub(channel).Watch(
        health_pb2.HealthCheckRequest(service=service), timeout=60
    )


def test_a_watcher_hears_of_each_change(db):
    with Server(db, Settings(port=0)) as server, grpc.insecure_channel(server.address) as channel:
        assert next(watch(channel, "other")).status == STATUS.SERVICE_UNKNOWN
        statuses = (each.status for each in watch(channel))
        assert next(statuses) == STATUS.NOT_SERVING
        for is_serving in (True, False, True):
            server.set_healthy(is_serving)
            assert next(statuses) == (STATUS.SERVING if is_serving else STATUS.NOT_SERVING)


def test_watchers_that_leave_while_the_health_changes_hang_nothing(db):
    server = Server(db, Settings(port=0))  # not in a block, whose end would hang with it
    with grpc.insecure_channel(server.address) as channel:
        for _ in range(10):
            watchers = [watch(channel) for _ in range(20)]
            for each in watchers:
                next(each)
            changing = threading.Thread(
                target=lambda: [server.set_healthy(n % 2) for n in range(6)], daemon=True
            )
            changing.start()
            for each in watchers:
                each.cancel()
            changing.join(10)
            assert is_healthy(channel)
        wait_until(lambda: not server._health._watchers)
    server.stop()
