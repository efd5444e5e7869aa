"""PostgreSQL and servers on loopback, in temporary folders. Run, it shows a cluster answering a query."""

import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import psycopg

COMMAND = (sys.executable, "-m", "palettedb_cli")
MISSING = "PostgreSQL's programs were not found; on Debian, apt-get install postgresql"


def programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    return Path(found[-1]).resolve().parent if found else None


def pgbouncer() -> str | None:
    return shutil.which("pgbouncer", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")


def free_port() -> int:
    """Below those of outgoing connections, which could take it while its server is down."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := random.randrange(20000, 32000))):
            return port


class Postgres:
    """With `standby`, a second one gets every commit before it is acknowledged."""

    def __init__(self, standby: bool = False, durable: bool = True) -> None:
        self.password = secrets.token_hex(12)
        self.ports = [free_port() for _ in range(1 + standby)]  # the primary's comes first
        self._hosts = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._is_durable = durable
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # PostgreSQL refuses root

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="palettedb-postgres-"))
        try:
            self._create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for port in self.ports:
            with suppress(RuntimeError):
                self.stop(port)
        shutil.rmtree(self._folder)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://palettedb:{self.password}@{self._hosts}/{database}"

    @property
    def data_folder(self) -> Path:
        """The primary's."""
        return self._folder / str(self.ports[0])

    def new_database(self, options: str = "") -> str:
        self.execute(f"create database {(name := f'test_{secrets.token_hex(4)}')} {options}")
        return self.url(name)

    def execute(self, statement: str) -> None:
        with psycopg.connect(self.url(), autocommit=True, target_session_attrs="read-write") as connection:
            connection.execute(statement)

    def start(self, port: int | None = None) -> None:
        port = port or self.ports[0]
        self.run("pg_ctl", "start", "-D", str(port), "-l", f"{port}.log", "-o", f"-p {port}", "-t", "300")

    def stop(self, port: int | None = None) -> None:
        """As in a crash."""
        self.run("pg_ctl", "stop", "-D", str(port or self.ports[0]), "-m", "immediate")

    def fail_over(self) -> None:
        """Stop the primary for good, promote the standby, and give it a new one."""
        self.stop()
        self.ports.reverse()
        self.run("pg_ctl", "promote", "-D", str(self.ports[0]), "-t", "300")
        shutil.rmtree(self._folder / str(self.ports[1]))
        self._add_standby()

    @contextmanager
    def pooled(self, settings: str) -> Iterator[int]:
        """Gives the port of a PgBouncer before the primary."""
        (self._folder / "users").write_text(f'"palettedb" "{self.password}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.ports[0]}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {(port := free_port())}\nunix_socket_dir =\nauth_file = users\n{settings}\n"
        )
        command = [*self._as_user(), pgbouncer(), "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, stderr=subprocess.PIPE, text=True) as process:
            try:
                if not any("process up" in line for line in process.stderr):
                    raise RuntimeError("PgBouncer did not start")
                yield port
            finally:
                process.kill()

    def run(self, program: str, *arguments: str) -> None:
        if (folder := programs()) is None:
            raise RuntimeError(MISSING)
        command = [*self._as_user(), folder / program, *arguments]
        variables = {"PATH": os.defpath, "PGPASSWORD": self.password, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=self._folder, env=variables, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr.decode()}")

    def _as_user(self) -> list[str]:
        """With `user=`, subprocess forks, which gRPC's threads do not survive."""
        if (user := self._user) is None:
            return []
        return ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]

    def _create(self) -> None:
        (self._folder / "password").write_text(self.password)
        for path in (self._folder, self._folder / "password") if self._user else ():
            shutil.chown(path, self._user.pw_uid)
        primary = str(self.ports[0])
        self.run(
            "initdb",
            primary,
            "-U",
            "palettedb",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        )
        with (self._folder / primary / "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            settings.write("" if self._is_durable else "fsync = off\n")
            settings.write("synchronous_standby_names = '*'\n" if self.ports[1:] else "")
        self.start()
        if self.ports[1:]:
            self._add_standby()

    def _add_standby(self) -> None:
        primary, standby = self.ports
        source = ("-h", "127.0.0.1", "-p", str(primary), "-U", "palettedb")
        self.run("pg_basebackup", *source, "-D", str(standby), "-R", "-N", "--checkpoint=fast")
        self.start(standby)


class Server:
    """`palettedb serve`, which comes back on the same port."""

    def __init__(self, folder: Path, *options: str) -> None:
        self.folder, self.log = folder, folder.with_suffix(".log")
        self.address = f"127.0.0.1:{(port := free_port())}"
        self.arguments = ["serve", str(folder), "--port", str(port), *options]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, *self.arguments], stdout=subprocess.PIPE, stderr=log, text=True, env=environment()
            )
        self.pid = self.process.pid

    def wait(self) -> None:
        """Until it is healthy."""
        if not any(line.startswith("Listening") for line in self.process.stdout):
            raise RuntimeError(f"the server did not start: {self.log.read_text()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)


def environment() -> dict[str, str]:
    """Without the user's settings, which are for other servers."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PALETTEDB_")}


@contextmanager
def servers(
    root: Path, url: str, *shards: str, make: Callable[..., Server] = Server
) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        started = [
            stack.enter_context(make(root / secrets.token_hex(4), "--postgres", url, "--shard", shard))
            for shard in shards
        ]
        for server in started:
            server.wait()
        yield started


def main() -> None:
    from skimage.data import data_dir

    def palettedb(*arguments: object) -> None:
        print(f"\n$ palettedb {' '.join(map(str, arguments))}", flush=True)
        subprocess.run([*COMMAND, *map(str, arguments)], check=True, cwd=root, env=environment())

    if programs() is None:
        sys.exit(MISSING)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print("Starting PostgreSQL, two servers for shard 0/2, and one for shard 1/2.", flush=True)
    with (
        tempfile.TemporaryDirectory() as root,
        Postgres() as postgres,
        servers(Path(root), postgres.url(), "0/2", "0/2", "1/2") as started,
    ):
        Path(root, "photos").mkdir()
        for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "camera.png", "coins.png"):
            shutil.copy(Path(data_dir, name), Path(root, "photos"))
        everyone = f"grpc://{','.join(server.address for server in started)}"
        palettedb("index", everyone, "photos")
        time.sleep(2)  # until each has reported again
        palettedb("info", everyone)
        print(f"\nKilling {started[0].address}.")
        started[0].kill()
        palettedb("query", everyone, "photos/coffee.png", "-k", 3)
    print("\nAll are stopped, and their folders removed.")


if __name__ == "__main__":
    main()
