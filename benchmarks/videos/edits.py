"""Edited copies of a video, each with where its source lies in it."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks.videos.files import RATE, SMALL

Clip = list[Image.Image]
_PIECE = 3 * RATE


class Edited(NamedTuple):
    """From `start` to `end` of the source, it is shown from `at` on, `speed` times as fast."""

    clip: Clip
    start: float
    end: float
    at: float = 0
    speed: float = 1
    rate: int = RATE


Edit = Callable[[Clip, Clip, Random], Edited]
"""Takes the source and a stranger."""


def _painted(make: Callable[[tuple[int, int], Random], Callable[[Image.Image], Image.Image]]) -> Edit:
    return lambda clip, _, random: Edited(list(map(make(clip[0].size, random), clip)), 0, len(clip) / RATE)


def _retimed(clip: Clip, speed: float, rate: int) -> Edited:
    step = speed * RATE / rate
    return Edited(
        [clip[int(n * step)] for n in range(int(len(clip) / step))], 0, len(clip) / RATE, 0, speed, rate
    )


def _recoded(clip: Clip, _: Clip, random: Random) -> Edited:
    scale = random.choice((0.67, 0.8, 1.5))
    return _retimed([ImageOps.scale(each, scale) for each in clip], 1, random.choice((10, 24, 30)))


def _piece(clip: Clip, frames: int, random: Random) -> Edited:
    first = random.randrange(len(clip) - frames + 1)
    return Edited(clip[first : first + frames], first / RATE, (first + frames) / RATE)


@_painted
def _cropped(size: tuple[int, int], random: Random) -> Callable:
    left, top, right, bottom = (round(random.uniform(0, 0.2) * side) for side in size * 2)
    return lambda frame: ImageOps.crop(frame, (left, top, right, bottom))


@_painted
def _turned(_: tuple[int, int], random: Random) -> Callable:
    angle = random.choice((-8, -4, 3, 6, 90, 270))
    return lambda frame: frame.rotate(angle, Image.Resampling.BILINEAR, expand=angle >= 90)


@_painted
def _filtered(_: tuple[int, int], random: Random) -> Callable:
    gamma, color = random.choice((0.7, 1.4)), random.choice((0, 0.5, 1.6))
    curve = [round(255 * (shade / 255) ** gamma) for shade in range(256)] * 3
    return lambda frame: ImageEnhance.Color(frame.point(curve)).enhance(color).filter(ImageFilter.BoxBlur(1))


@_painted
def _branded(size: tuple[int, int], random: Random) -> Callable:
    (width, height), layer = size, Image.new("RGBA", size)
    draw, color = ImageDraw.Draw(layer), tuple(random.choices(range(256), k=3))
    draw.ellipse((0.8 * width, 0.05 * height, 0.95 * width, 0.25 * height), color)
    draw.rectangle((0, 0.82 * height, width, height), (*color, 210))
    draw.text((0.04 * width, 0.84 * height), "LIVE: as it happens", "white", font_size=height // 9)
    return lambda frame: Image.alpha_composite(frame.convert("RGBA"), layer).convert("RGB")


def _inset(clip: Clip, stranger: Clip, random: Random) -> Edited:
    share, frames = random.uniform(0.4, 0.6), []
    corner = [round(random.uniform(0, 1 - share) * side) for side in (512, 288)]
    for number, frame in enumerate(clip):
        frames.append(ImageOps.fit(stranger[number % len(stranger)], (512, 288)))
        frames[-1].paste(ImageOps.contain(frame, (round(512 * share), round(288 * share))), corner)
    return Edited(frames, 0, len(clip) / RATE)


def _spliced(clip: Clip, stranger: Clip, random: Random) -> Edited:
    piece, cut = _piece(clip, _PIECE, random), random.randrange(RATE, 2 * RATE)
    frames = [ImageOps.pad(each, SMALL) for each in (*stranger[:cut], *piece.clip, *stranger[cut : 4 * RATE])]
    return piece._replace(clip=frames, at=cut / RATE)


EDITS: dict[str, Edit] = {
    "Another size and frame rate": _recoded,
    "3 s of it": lambda clip, _, random: _piece(clip, _PIECE, random),
    "3 s of it, inside another video": _spliced,
    "Up to a fifth off each edge": _cropped,
    "Mirrored": _painted(lambda *_: ImageOps.mirror),
    "Tilted or turned": _turned,
    "Toned and blurred": _filtered,
    "Under a logo and a banner": _branded,
    "Between black bars": _painted(lambda *_: lambda frame: ImageOps.pad(frame, (400, 440))),
    "Inset at 40 to 60%": _inset,
    "At 0.75 to 1.5 times the speed": lambda clip, _, random: _retimed(
        clip, random.choice((0.75, 1.1, 1.2, 1.5)), RATE
    ),
    "One frame, as a JPEG": lambda clip, _, random: _piece(clip, 1, random),
}
