"""A link on loopback that can be cut, black-holed or slowed, in one direction or both."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

OUT, BACK = "out", "back"  # from the end that connects, and to it
BOTH = (OUT, BACK)
_CHUNK_BYTES = 2**14
_POLL_SECONDS = 0.02


class Link:
    """A TCP proxy to a port. As on a real network, what a black hole held arrives when it heals."""

    def __init__(self, port):
        self._port, self._listener = int(port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._pairs, self._held, self._delays = set(), set(), dict.fromkeys(BOTH, 0)
        self._spared_from = float("inf")
        self._is_cut = self._is_closed = False
        self.is_trapped = lambda direction, data: False
        """Once it says so of some bytes, they and all that follows them in that direction are held."""
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._is_closed = True
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for pair in list(self._pairs):
            _reset(*pair)

    @contextmanager
    def black_hole(self, directions=BOTH, spare_new=False):
        self._held, self._spared_from = set(directions), time.monotonic() if spare_new else float("inf")
        try:
            yield
        finally:
            self._held = set()

    @contextmanager
    def cut(self, directions=BOTH):
        """The ends that these lead to get a reset. Another end hears nothing until it heals."""
        with self.black_hole():
            self._is_cut = True
            try:
                for near, far in list(self._pairs):
                    _reset(*({OUT: far, BACK: near}[each] for each in directions))
                yield
            finally:
                self._is_cut = False

    @contextmanager
    def slow(self, seconds, directions=BOTH):
        """Each chunk takes so long."""
        self._delays |= dict.fromkeys(directions, seconds)
        try:
            yield
        finally:
            self._delays = dict.fromkeys(BOTH, 0)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=self._listener.accept()[:1], daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError):
            if self._is_cut:
                return
            with socket.create_connection(("127.0.0.1", self._port)) as far:
                for end in (pair := (near, far)):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._pairs.add(pair)
                made = time.monotonic()
                back = threading.Thread(target=self._pump, args=(far, near, BACK, made), daemon=True)
                back.start()
                self._pump(near, far, OUT, made)
                back.join()
                self._pairs.discard(pair)

    def _pump(self, source, sink, direction, made):
        data, is_trapped = b"?", False
        while data:
            try:
                data = source.recv(_CHUNK_BYTES)
            except OSError:
                data = b""
            time.sleep(self._delays[direction])
            is_trapped = is_trapped or self.is_trapped(direction, data)
            while not self._is_closed and (
                is_trapped or (direction in self._held and made < self._spared_from)
            ):
                time.sleep(_POLL_SECONDS)
            try:
                sink.sendall(data) if data else sink.shutdown(socket.SHUT_RDWR)
            except OSError:
                return


def _reset(*ends):
    for end in ends:
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            end.shutdown(socket.SHUT_RDWR)
