"""Other processes, for tests of what a database's users do to each other."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def running(*arguments, under=()):
    """A Python process in the helpers' folder, killed at the end of the block."""
    command = [*map(str, under), sys.executable, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parent, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def evaluating(under=()):
    """Gives a function that has another process evaluate an expression, and gives its repr or error."""
    script = """
import sys
from pathlib import Path
from plain_store import *
for line in sys.stdin:
    try:
        print(repr(eval(line)), flush=True)
    except Exception as error:
        print(getattr(error, "reason", type(error)), error, flush=True)
"""
    with running("-c", script, under=under) as process:

        def evaluate(expression):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield evaluate


def unshared(*options):
    """The start of a command that runs in namespaces of its own, as in a container."""
    command = ["unshare", "--map-root-user", *options]
    if subprocess.run(["sh", "-c", " ".join([*command, "true"])], capture_output=True).returncode:
        pytest.skip("this machine does not allow `unshare`")
    return command


def mounted_read_only(folder):
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    return [*unshared("--mount"), "sh", "-c", script, folder]
