"""`palettedb serve` in processes forked from one that has loaded the kernels, so that a restart is quick."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import local_cluster

from serving import wait_until


class Forked(local_cluster.Server):
    def __init__(self, parent, folder, *options):
        super().__init__(folder, *options)
        self._parent, self._output = parent, folder.with_suffix(".out")
        self.routes = {}
        """By a peer's address, the one through which it reaches that peer."""

    def start(self):
        self._output.write_text("")
        print(
            json.dumps([self.arguments, str(self._output), str(self.log), self.routes]),
            file=self._parent.stdin,
            flush=True,
        )
        self.pid = int(self._parent.stdout.readline())

    def wait(self):
        wait_until(lambda: "Listening" in self._output.read_text() or not self._is_running(), 300)
        assert self._is_running(), self.log.read_text()

    def kill(self):
        if self.pid and self._is_running():
            os.kill(self.pid, signal.SIGKILL)
            wait_until(lambda: not self._is_running())
        self.pid = None

    def terminate(self, seconds):
        os.kill(self.pid, signal.SIGTERM)
        wait_until(lambda: not self._is_running(), seconds)
        self.pid = None

    def _is_running(self):
        with suppress(ProcessLookupError):
            return os.kill(self.pid, 0) is None
        return False


@contextmanager
def forking():
    """Gives a maker of servers."""
    variables = local_cluster.environment() | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, Path(__file__)], text=True, env=variables, **pipes) as parent:
        yield lambda folder, *options: Forked(parent, folder, *options)


def reroute(routes):
    import grpc

    channel = grpc.insecure_channel
    grpc.insecure_channel = lambda address, options: channel(routes.get(address, address), options)


def main():
    import palettedb
    from palettedb_cli import main as cli

    with tempfile.TemporaryDirectory() as folder, palettedb.open(folder) as db:
        db.warm_up()
    palettedb.Database.warm_up = lambda db: None
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        arguments, output, log, routes = json.loads(line)
        if pid := os.fork():
            print(pid, flush=True)
            continue
        for descriptor, path in ((1, output), (2, log)):
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        sys.argv[1:] = arguments
        reroute(routes)
        cli.main()


if __name__ == "__main__":
    main()
