"""Decoder processes: what they give, how they fail, and when they end."""

import ctypes
import os
import pickle
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoder_jobs as jobs
from palettedb import CancelledError, PictureError
from palettedb.pictures.isolation import isolated
from palettedb.pictures.processes import messages, pool, turns
from palettedb.threads import ordered_map
from palettedb_core.cancellation import cancellable
from palettedb_core.inputs import take_file
from processes import running
from serving import wait_until

FILM = b"\0\0\0\x14ftypqt  " + bytes(range(256))
PRELUDE = f"""
import os, sys, decoder_jobs as jobs
sys.path.append(os.getcwd())
from palettedb.pictures.isolation import isolated
from palettedb_core.inputs import take_file
file = take_file({FILM!r})
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


@pytest.fixture
def file():
    with take_file(FILM) as taken:
        yield taken


def pid(file):
    (number,) = isolated(jobs.pid, file)
    return number


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def failure(items):
    with pytest.raises(PictureError) as caught:
        list(items)
    return f"{caught.value.reason}: {caught.value.message}"


def received(data):
    def fill(buffer):
        if len(part := stream[: len(buffer)]) < len(buffer):
            raise EOFError
        buffer[:], stream[: len(buffer)] = part, b""

    stream = bytearray(data)
    return messages.receive(fill)


def test_one_process_serves_file_after_file_with_plain_data_and_arrays(file):
    array = np.arange(2**20, dtype="f4").reshape(4, -1)[:, ::2]
    plain = [1, None, "\udc80", (b"", [0.5, b"a"]), {"bytes": 1, 2: True}]
    first = pid(file)
    *back, pixels, nothing = isolated(jobs.echo, file, *plain, array, np.zeros((0, 3)))
    assert (back, nothing.shape, pixels.dtype) == (plain, (0, 3), array.dtype)
    assert np.array_equal(pixels, array)
    assert list(isolated(jobs.part, file, 12, 3)) == [b"\0\1\2"]
    assert pid(file) == first != os.getpid()


@pytest.mark.parametrize(
    "text",
    [
        b'{"array": ["O", [1]]}',
        b'{"bytes": 1000000000000}',
        b'{"bytes": -1}',
        b"[" * 10**5,
        pickle.dumps(print),
    ],
    ids=["objects", "huge", "negative", "deep", "pickle"],
)
def test_a_message_cannot_make_an_object_or_take_much_memory(text):
    with pytest.raises(ValueError):
        received(len(text).to_bytes(4, "little") + text)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.integers() | st.text() | st.binary(), lambda it: st.lists(it) | st.tuples(it, it)
    )
)
def test_any_plain_value_arrives_as_it_was(value):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        messages.send(theirs, value)
        assert received(ours.recv(2**20)) == (value,)


def test_an_error_is_its_files_alone(file):
    first = pid(file)
    assert failure(isolated(jobs.fail, file, "clearly")) == "empty: has only sound"
    assert failure(isolated(jobs.fail, file, "oddly")) == "damaged: is a damaged video: 'moov'"
    assert pid(file) == first
    assert "crashed (Segmentation fault" in failure(isolated(jobs.crash, file))
    assert pid(file) != first


def test_a_process_that_was_killed_while_idle_fails_no_file(file):
    os.kill(first := pid(file), signal.SIGKILL)
    assert pid(file) != first


@on_linux
def test_silence_ends_a_process_but_reading_is_no_silence(file, monkeypatch):
    pid(file)
    monkeypatch.setattr(pool, "SILENT_SECONDS", 1)
    assert list(isolated(jobs.read_slowly, file, 1.5)) == ["read"]
    hung = next(items := isolated(jobs.hang, file))
    assert "made no progress for 1 s" in failure(items)
    assert has_ended(hung)


@on_linux
def test_closing_cancelling_and_idling_each_end_a_process(file, monkeypatch):
    with closing(isolated(jobs.hang, file)) as items:
        closed = next(items)
    assert has_ended(closed)
    cancelled, asked = next(items := isolated(jobs.hang, file)), iter([False, False, True])
    with cancellable(lambda: next(asked)), pytest.raises(CancelledError):
        next(items)
    assert has_ended(cancelled)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    idle = pid(file)
    wait_until(lambda: not Path(f"/proc/{idle}").exists())


@on_linux
def test_an_interrupted_batch_does_not_wait_for_its_files(file, monkeypatch):
    def items():
        yield 1
        wait_until(lambda: pids)
        raise KeyboardInterrupt

    monkeypatch.setenv("PALETTEDB_CORES", "2")
    pids, errors = [], []

    def decode(_):
        try:
            for each in isolated(jobs.hang, file):
                pids.append(each)
        except Exception as error:
            errors.append(type(error))

    with pytest.raises(KeyboardInterrupt):
        list(ordered_map(decode, items()))
    assert (errors, has_ended(*pids)) == ([CancelledError], True)


def test_a_short_file_passes_long_ones_which_lose_no_item(file, monkeypatch):
    monkeypatch.setenv("PALETTEDB_CORES", "2")
    monkeypatch.setattr(turns, "TRIAL_SECONDS", 0)
    may_end, seen = threading.Event(), [[] for _ in range(4)]

    def long(items):
        for number, process, _ in isolated(jobs.count, file, 400, 0, 2**18):
            items.append((number, process))
            may_end.wait(0.2)

    with ThreadPoolExecutor(4) as threads:
        try:
            ends = [threads.submit(long, each) for each in seen]
            wait_until(lambda: all(seen))
            assert pid(file)
            assert not any(each.done() for each in ends)
        finally:
            may_end.set()
    assert [[number for number, _ in each] for each in seen] == [list(range(400))] * 4
    assert {len({process for _, process in each}) for each in seen} == {1, 2}  # some began again


def test_files_that_nobody_reads_on_hold_up_no_other(file, monkeypatch):
    monkeypatch.setenv("PALETTEDB_CORES", "2")
    left = [isolated(jobs.count, file, 9) for _ in range(3)]
    assert [next(each)[0] for each in left] == [0, 0, 0]  # one thread does not wait for itself
    monkeypatch.setattr(turns, "UNATTENDED_SECONDS", 0.2)
    with ThreadPoolExecutor() as threads:
        assert threads.submit(pid, file).result()


@on_linux
def test_a_process_has_nothing_of_its_parents(db, file, monkeypatch):
    pool.end_idle()
    monkeypatch.setenv("PALETTEDB_TOKEN", "secret")
    with socket.socket() as inheritable:
        inheritable.set_inheritable(True)
        ((descriptors, modules, variables),) = isolated(jobs.surroundings, file)
    assert descriptors == 5  # the standard three, its channel and the file
    assert {"numba", "lmdb"}.isdisjoint(modules)
    assert "PALETTEDB_TOKEN" not in variables
    assert failure(isolated(jobs.fail, file, "memory")).startswith("too_large: needs more memory")


@on_linux
def test_a_process_opens_no_other_file_and_makes_no_socket(file, tmp_path):
    if ctypes.CDLL(None).syscall(444, None, ctypes.c_long(0), ctypes.c_long(1)) < 1:
        pytest.skip("this kernel has no Landlock")
    (tmp_path / "private").touch()
    assert list(isolated(jobs.attempt, file, str(tmp_path / "private"))) == [False] * 3


@on_linux
def test_a_hung_process_ends_with_its_parent_though_a_fork_lives_on():
    script = """
hung = next(items := isolated(jobs.hang, file))
(idle,) = isolated(jobs.pid, file)
if not os.fork():
    items.close()
    print(hung, idle, *isolated(jobs.pid, file), flush=True)
sys.stdin.read()
"""
    with running("-c", PRELUDE + script) as host:
        hung, idle, forks_own = map(int, host.stdout.readline().split())
        assert forks_own not in (hung, idle)
        assert not (has_ended(hung) or has_ended(idle))
        host.kill()
        wait_until(lambda: has_ended(hung) and has_ended(idle))
    wait_until(lambda: has_ended(forks_own))


def test_it_serves_a_daemon_and_outlasts_ctrl_c():
    script = """
import signal
os.setsid(), signal.signal(signal.SIGINT, lambda *_: None)
out = os.dup(1)
os.closerange(0, 3)
(first,) = isolated(jobs.pid, file)
os.killpg(0, signal.SIGINT)
os.write(out, b"%d" % (list(isolated(jobs.pid, file)) == [first]))
"""
    with running("-c", PRELUDE + script) as host:
        assert host.stdout.read() == "1"
