"""The fingerprint of a video's sound: a coarse mel spectrogram, of 192 bytes a second.

It is a header, then a row of levels for each eighth of a second. No sound, or silence, is no bytes at all.
"""

import struct
from functools import cache, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from palettedb_core import limits

RATE = 16_000  # samples a second
HOP = RATE // 8
_POOLED = 4  # short spectra to a row
_SHORT = 2 * HOP // _POOLED
_SPLINE = reduce(np.convolve, [np.full(_POOLED, 1 / _POOLED, np.float32)] * 4)
WINDOW = (len(_SPLINE) + 1) * _SHORT // 2  # the samples that a row is made of
BANDS = 24
_LOWEST, _HIGHEST = 40, 7600  # Hz
_STEP = 0.5  # dB, between levels
_LEAST = -120  # dB of full scale, at level 0
_SILENCE = -70  # dB, in the loudest band of the loudest moment
# How many bands lie under half of the sample rate, and a digest of the tracks that were not decoded
_HEADER = struct.Struct("B16s")
MOST_ROWS = (limits.VIDEO_SECONDS + 5) * RATE // HOP

_LAGS = np.linspace(-1.25, 1.25, 41)  # rows. Encoders delay the sound, and not every container says so
_BLUR, _REACH = 0.9, 4  # rows: the deviation of the Gaussian by which rows are shifted, and its radius
_GAINS = (1 / 5, 5)  # in power. Mixers differ by 4 in how they make mono
_LOUD = 10 ** (-30 / 10)  # of the loudest moment. The lag and the gain go by what is louder
_MASKED = 10 ** (-40 / 10)  # under a moment's loudest band
_END_ROWS, _MASKED_AT_ENDS = 4, 10 ** (-10 / 10)  # a codec garbles or trims its first and last frames
_FAINT = 10 ** (-55 / 10)  # under the loudest moment
# The dB by which a band may differ, and the unit of its excess. Encoders spare their bits at both ends.
_ALLOWED = np.interp(np.arange(BANDS), (0, 1, 14, 22), (2, 1, 1, 4)).astype(np.float32)
_STRETCH = 8  # rows
_MOST_EXCESS = 0.12  # on average over a stretch


def band_powers(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """A row for each whole window in these samples.

    Short spectra are pooled by a cubic B-spline, so that a row tells where within it a sound fell.
    """
    spectra = np.fft.rfft(sliding_window_view(samples, _SHORT)[:: _SHORT // 2] * _taper())
    powers = (spectra.real**2 + spectra.imag**2) @ _filters()
    return np.asarray(sliding_window_view(powers, len(_SPLINE), axis=0)[::_POOLED] @ _SPLINE, np.float32)


def fingerprint_of(powers: NDArray[np.float32], sample_rate: int, undecoded: bytes = b"") -> bytes:
    """From rows of `band_powers`. `undecoded` is a digest of 16 bytes, if a track was not decoded."""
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
    """By how much the worst stretch differs beyond what is allowed, at the best lag."""
    bands, rows = min(a[0], b[0]), (max(len(a), len(b)) - _HEADER.size) // BANDS
    first, second = (_powers(each, rows)[:, :bands] for each in (a, b))
    lag = _lag(first.sum(axis=1), second.sum(axis=1))
    first, second = _delayed(first, lag / 2), _delayed(second, -lag / 2)
    loudest = np.maximum(first, second).max(axis=1, keepdims=True)
    is_loud = np.minimum(first, second) >= np.minimum(first, second).max() * _LOUD
    second *= np.clip(np.median(first[is_loud] / second[is_loud]), *_GAINS)
    floor = _MASKED * loudest + _FAINT * loudest.max()
    for end in (slice(_END_ROWS), slice(-_END_ROWS - 1, None)):
        floor[end] += _MASKED_AT_ENDS * loudest[end]
    gaps = np.abs(10 * np.log10((first + floor) / (second + floor)))
    excess = np.maximum(gaps / _ALLOWED[:bands] - 1, 0).mean(axis=1)
    return float(np.convolve(excess, np.ones(_STRETCH) / _STRETCH).max())


def _lag(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """The delay of the first loudness at which it best follows the second."""

    def misfit(lag: float) -> float:
        ours, theirs = (
            _delayed(each / each.max(), by) for each, by in ((first, lag / 2), (second, -lag / 2))
        )
        return float(np.log((ours + _LOUD) / (theirs + _LOUD)).var())

    return float(min(_LAGS, key=misfit))


def _delayed(powers: NDArray[np.float32], lag: float) -> NDArray[np.float32]:
    weights = np.exp(-0.5 * ((np.arange(-_REACH, _REACH + 1) + lag) / _BLUR) ** 2)
    windows = sliding_window_view(powers, len(weights), axis=0)
    return np.asarray(windows @ (weights / weights.sum()).astype(np.float32))


def _powers(fingerprint: bytes, rows: int) -> NDArray[np.float32]:
    """With silence around them, up to that many rows and a margin."""
    levels = np.frombuffer(fingerprint, np.uint8, offset=_HEADER.size).reshape(-1, BANDS)
    powers = 10 ** ((_LEAST + _STEP * np.arange(256, dtype=np.float32)) / 10)
    return np.asarray(powers[np.pad(levels, ((_REACH, rows + _REACH - len(levels)), (0, 0)))], np.float32)


@cache
def _taper() -> NDArray[np.float32]:
    """A sine window, whose squares add up evenly, scaled so that powers are mean squares."""
    window = np.sin(np.pi * (np.arange(_SHORT) + 0.5) / _SHORT)
    return np.asarray(window * np.sqrt(2 / _SHORT / (window**2).sum()), np.float32)


def _edges() -> NDArray[np.float64]:
    return np.geomspace(_LOWEST + 300, _HIGHEST + 300, BANDS + 2) - 300


@cache
def _filters() -> NDArray[np.float32]:
    """Triangles that overlap, so that a tone's pitch shows in the ratio of two."""
    hertz, edges = np.fft.rfftfreq(_SHORT, 1 / RATE), _edges()
    return np.array([np.interp(hertz, edges[at : at + 3], (0, 1, 0)) for at in range(BANDS)], np.float32).T
