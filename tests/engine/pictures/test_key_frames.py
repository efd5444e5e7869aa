"""Which frames of a video are kept, and the strip that they carry."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import palettedb
from films import film, scene, video
from palettedb.pictures.video.key_frames import KeyChooser, Tick
from palettedb.pictures.video.strip import FINE, RATE, SIDE, Part, coded, halved, is_whole_strip

PLANE = (SIDE * FINE, SIDE * FINE)


def picture(seed):
    return np.random.default_rng(seed).integers(0, 256, (8, 8), np.uint8).repeat(8, 0).repeat(8, 1)


def keys_of(seeds, is_query=False):
    """For a picture at each tick. Each frame is its tick's number."""
    chooser, colors = KeyChooser(1, is_query), bytes(48)
    ticks = (Tick(n, 125 * n, picture(seed), b"" if n % RATE else colors) for n, seed in enumerate(seeds))
    return [*chooser.keys(ticks), *chooser.finish(125 * len(seeds) - 20)]


shots = st.lists(
    st.tuples(st.integers(0, 5), st.sampled_from([1, 1, 2, 3, 7, 16, 40, 700])), min_size=1, max_size=12
)


@settings(max_examples=40)
@given(shots, st.booleans())
def test_the_parts_hold_every_tick_once_and_each_its_own_key_frame(shots, is_query):
    seeds = [seed for seed, ticks in shots for _ in range(ticks)]
    keys = keys_of(seeds, is_query)
    parts = [Part.unpack(key.part.pack()) for key in keys]
    assert is_whole_strip(parts) and parts == [key.part for key in keys]
    assert all(key.part.start <= 125 * key.frame <= key.part.end for key in keys if key.part.ticks)
    planes = np.concatenate([part.planes() for part in parts]).astype(int)
    assert np.abs(planes - halved(np.array(list(map(picture, seeds))))).max() <= 2


def test_a_record_keeps_a_key_frame_in_two_seconds_at_most_however_fast_it_cuts():
    assert 48 <= len(keys_of([n // 3 for n in range(120 * RATE)])) <= 61


def test_a_query_keeps_each_picture_that_it_shows_for_three_ticks():
    seeds = [n // 3 for n in range(20 * RATE + 2)]
    assert {seeds[key.frame] for key in keys_of(seeds, is_query=True)} == set(seeds)


def test_a_cut_is_where_one_key_frame_gives_way_to_the_next():
    keys = keys_of([1] * 21 + [2] * 50 + [3] * 33)
    assert [(key.part.start, key.part.is_held) for key in keys] == [(0, True), (2625, True), (8875, True)]


def test_noise_in_a_still_scene_costs_no_bytes():
    random, plane = np.random.default_rng(0), halved(picture(1)) // 6 * 3 + 30
    noisy = [plane, *((plane + random.integers(-2, 3, plane.shape)).astype(np.uint8) for _ in range(80))]
    assert len(coded(noisy)) == len(coded([plane] * 81))


def bytes_a_second(file, seconds):
    (item,) = palettedb.describe([palettedb.Item("a", file)])
    return len(item.description) / seconds


def test_a_second_takes_under_10_kb_and_far_less_in_a_still_scene():
    assert bytes_a_second(film(1, seconds=12, size=(320, 180)), 12) < 10_000
    assert bytes_a_second(video(scene(1, 0.1, size=(320, 180)) * 120, rate=1), 120) < 500
