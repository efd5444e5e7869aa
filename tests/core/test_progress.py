import pytest

from palettedb import FileProgress, watching
from palettedb.threads import ordered_map
from palettedb_core.progress import advance


def read(name, steps=10_000):
    for done in range(steps + 1):
        advance(name, "reading", done, steps)


def test_a_watcher_sees_both_ends_of_each_file_from_any_thread_and_little_between():
    seen = []
    with watching(seen.append):
        list(ordered_map(read, "abc"))
    read("unwatched")
    assert {each.name for each in seen} == set("abc")
    for name in "abc":
        own = [each for each in seen if each.name == name]
        assert own[0] == FileProgress(name, "reading", 0, 10_000)
        assert own[-1] == FileProgress(name, "reading", 10_000, 10_000)
    assert len(seen) < 1000


def test_an_estimate_that_is_overrun_ends_once():
    seen = []
    with watching(seen.append):
        for done in (5, 6, 7):
            advance("a", "reading", done, 5)
    assert seen == [FileProgress("a", "reading", 5, 5)]


def test_a_watcher_that_raises_stops_the_work():
    def stop(progress):
        raise KeyError(progress.name)

    with watching(stop), pytest.raises(KeyError, match="a"):
        list(ordered_map(read, "abc"))
