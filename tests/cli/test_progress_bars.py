"""What a terminal shows while a long file is read."""

import os
import pty
import sys
import threading
from contextlib import suppress

import pytest

from documents import report


@pytest.fixture
def terminal(cli, monkeypatch):
    """Runs a command with a terminal as its standard error, and gives what that showed."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        def read():
            with suppress(OSError):  # which is how a terminal ends
                shown.extend(iter(lambda: os.read(master, 2**16), b""))

        (master, slave), shown = pty.openpty(), []
        (reader := threading.Thread(target=read)).start()
        with open(slave, "w") as tty, monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", tty)
            assert cli(*arguments).status == 0
        reader.join()
        os.close(master)
        return b"".join(shown).decode()

    return run


def test_index_and_query_show_a_long_file_s_stages_under_a_harmless_name(terminal, cli, location, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (path := folder / "[red]\x1b]a.pdf").write_bytes(report(1, 2))
    indexing, querying = terminal("index", location, folder), terminal("query", location, path)
    for shown, stages in ((indexing, ["indexing", "reading"]), (querying, ["reading", "searching"])):
        assert all(stage in shown for stage in stages)
        assert "[red]\\x1b]a.pdf" in shown and "\x1b]" not in shown
    assert cli("query", location, path).err == ""
