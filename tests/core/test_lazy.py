import threading
from concurrent.futures import ThreadPoolExecutor

from palettedb_core.lazy import lazy


class Meeting:
    def __init__(self, barrier):
        self.barrier = barrier

    @lazy
    def place(self):
        return self.barrier.wait()


def test_two_threads_work_out_their_own_values_at_once_and_only_once():
    barrier = threading.Barrier(2, timeout=20)
    meetings = [Meeting(barrier), Meeting(barrier)]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda meeting: meeting.place, meetings))
    assert sorted(places) == [0, 1] and [meeting.place for meeting in meetings] == places
