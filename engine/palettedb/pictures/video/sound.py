"""The fingerprint of a video's sound: a coarse mel spectrogram, of 192 bytes a second.

It is a header, then a row of levels for each eighth of a second. No sound, or silence, is no bytes at all.
"""

import struct
from functools import cache

import numpy as np
from numpy.typing import NDArray

from palettedb_core import limits

RATE = 16_000  # samples a second
HOP = RATE // 8
WINDOW = 4096
BANDS = 24
_LOWEST, _HIGHEST = 40, 7600  # Hz
_STEP = 0.5  # dB, between levels
_LEAST = -120  # dB of full scale, at level 0
_SILENCE = -70  # dB, in the loudest band of the loudest moment
# How many bands lie under half of the sample rate, and a digest of the tracks that cannot be decoded
_HEADER = struct.Struct("B16s")
MOST_ROWS = (limits.VIDEO_SECONDS + 2) * RATE // HOP

_MOST_LAG = 1.25  # rows. Encoders delay the sound, and not every container says by how much
_MOST_GAIN = 7.0  # dB. Mixers differ by 6 in how they make mono
_MASKED = 10 ** (-25 / 10)  # under a moment's loudest band
_FAINT = 10 ** (-40 / 10)  # under the loud moments
_ALLOWED = 1.5  # dB in any band
_STRETCH = 8  # rows
_MOST_EXCESS = 0.25  # dB, on average over a stretch


def band_powers(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """A row for each whole window in these samples."""
    windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP]
    spectra = np.fft.rfft(windows * _taper())
    return np.asarray((spectra.real**2 + spectra.imag**2) @ _filters(), np.float32)


def fingerprint_of(powers: NDArray[np.float32], sample_rate: int, undecoded: bytes = b"") -> bytes:
    """From rows of `band_powers`. `undecoded` is a digest of 16 bytes, if a track has an unknown codec."""
    if powers.max(initial=0) < 10 ** (_SILENCE / 10):
        if not undecoded:
            return b""
        powers = powers[:0]
    levels = (10 * np.log10(powers + np.float32(10 ** (_LEAST / 10))) - _LEAST) / _STEP
    bands = max(int(np.count_nonzero(_edges()[2:] <= 0.48 * sample_rate)), 1)
    return _HEADER.pack(bands, undecoded) + bytes(np.rint(levels).clip(0, 255).astype(np.uint8))


def is_fingerprint(data: bytes) -> bool:
    rows, rest = divmod(len(data) - _HEADER.size, BANDS)
    return not data or (0 <= rows <= MOST_ROWS and not rest and 1 <= data[0] <= BANDS)


def is_same_sound(a: bytes, b: bytes) -> bool:
    """Whether two fingerprints differ by no more than another encoding explains."""
    if a == b:
        return True
    if min(len(a), len(b)) <= _HEADER.size or a[1 : _HEADER.size] != b[1 : _HEADER.size]:
        return False
    return difference(a, b) <= _MOST_EXCESS


def difference(a: bytes, b: bytes) -> float:
    """By how many dB the worst stretch differs beyond what is allowed, at the best lag."""
    bands, rows = min(a[0], b[0]), (max(len(a), len(b)) - _HEADER.size) // BANDS + 4
    first, second = (_powers(each, rows)[:, :bands] for each in (a, b))
    lags = np.arange(-_MOST_LAG, _MOST_LAG + 0.01, 0.125)
    return min(_excess(_delayed(first, lag / 2), _delayed(second, -lag / 2)) for lag in lags)


def _excess(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    most = 10 ** (_MOST_GAIN / 10)
    second = second * np.clip(first.sum() / second.sum(), 1 / most, most)
    loudest = np.maximum(first, second).max(axis=1, keepdims=True)
    floor = _MASKED * loudest + _FAINT * loudest.max()
    gaps = np.abs(10 * np.log10((first + floor) / (second + floor)))
    excess = np.maximum(gaps - _ALLOWED, 0).mean(axis=1)
    return float(np.convolve(excess, np.ones(_STRETCH) / _STRETCH).max())


def _delayed(powers: NDArray[np.float32], lag: float) -> NDArray[np.float32]:
    share = np.float32(abs(lag))
    return np.asarray((1 - share) * powers + share * np.roll(powers, 1 if lag > 0 else -1, axis=0))


def _powers(fingerprint: bytes, rows: int) -> NDArray[np.float32]:
    levels = np.frombuffer(fingerprint, np.uint8, offset=_HEADER.size).reshape(-1, BANDS)
    powers = 10 ** ((_LEAST + _STEP * np.arange(256, dtype=np.float32)) / 10)
    return np.asarray(powers[np.pad(levels, ((2, rows - 2 - len(levels)), (0, 0)))], np.float32)


@cache
def _taper() -> NDArray[np.float32]:
    """A Hann window, so scaled that a spectrum's powers add up to the mean square."""
    window = np.hanning(WINDOW)
    return np.asarray(window * np.sqrt(2 / WINDOW / (window**2).sum()), np.float32)


def _edges() -> NDArray[np.float64]:
    return np.geomspace(_LOWEST + 300, _HIGHEST + 300, BANDS + 2) - 300


@cache
def _filters() -> NDArray[np.float32]:
    """Triangles that overlap, so that a tone's pitch shows in the ratio of two."""
    hertz, edges = np.fft.rfftfreq(WINDOW, 1 / RATE), _edges()
    return np.array([np.interp(hertz, edges[at : at + 3], (0, 1, 0)) for at in range(BANDS)], np.float32).T
