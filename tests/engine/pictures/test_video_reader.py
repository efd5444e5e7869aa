import io

import numpy as np
import pytest

from films import FORMATS, film, scene
from palettedb.pictures.video.reader import VideoReader


def read(data):
    with VideoReader(io.BytesIO(data)) as reader:
        return reader, list(reader)


def gap(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("format", FORMATS)
def test_each_container_gives_its_frames_times_and_sound(format):
    reader, frames = read(film(1, format, sound=True))
    assert reader.format == format
    assert reader.duration == pytest.approx(3, abs=0.11)
    assert reader.stated_duration == pytest.approx(3, abs=0.11)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 10, abs=0.101)
    for frame, filmed in zip(frames, scene(1), strict=True):
        assert frame.size == (192, 144)
        assert gap(frame.rgb(frame.size), filmed) < 5
        assert gap(frame.grey(50), frame.rgb((50, 50)) @ [0.299, 0.587, 0.114]) < 1.5
    assert 3 * 192 <= len(reader.sound) < 4 * 192
    assert read(film(1, format, seconds=1))[0].sound == b""
