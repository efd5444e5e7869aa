"""Decodes a video's sound as its packets go by, and keeps only what the fingerprint needs."""

import hashlib
from contextlib import suppress
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from palettedb.pictures.video import sound
from palettedb_core import limits
from palettedb_core.errors import PictureError

_BATCH = 4  # seconds that are resampled and transformed at once
_GAP = 0.1  # seconds. Timestamps that run further ahead of the samples leave a silence
_MOST_LOST = 4  # packets. A broken one at either end is common
_CANCELLED = 0.03  # of the power. Channels of opposite sign are no silence
_LOUDEST = 4.0  # times full scale. Damage can decode to any number


class Soundtrack:
    """All the tracks of sound together, and a digest of whatever is neither heard nor seen.

    The tracks' powers add up, so their order does not matter.
    """

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._origin: float | None = None
        self._powers = _Powers()
        self._undecoded = hashlib.blake2b(digest_size=16)
        self._has_unseen = False

    def add(self, packet: "av.Packet[Any]") -> None:
        """Takes every packet, of any stream."""
        stream = packet.stream
        if self._origin is None and packet.pts is not None and not packet.is_discard:
            self._origin = float(packet.pts * packet.time_base)
        if stream.type != "audio":
            return
        if (track := self._tracks.get(stream.index)) is None:
            if len(self._tracks) == limits.SOUND_TRACKS:
                raise PictureError(
                    f"has more tracks of sound than the limit of {len(self._tracks)}", "too_large"
                )
            track = self._tracks[stream.index] = _Track(self._powers, float(packet.time_base))
        try:
            if stream.codec_context is not None:
                for frame in stream.codec_context.decode(packet):
                    track.add(frame, self._origin or 0)
                return
        except (av.FFmpegError, ValueError):
            pass
        # What cannot be heard is the same only as the same bytes.
        self._undecoded.update(packet)
        track.lost += 1

    def add_unseen(self, packet: "av.Packet[Any]") -> None:
        """A packet with transparency, or of a second picture. It too is the same only as the same bytes."""
        for content in (packet, *packet.iter_sidedata()):
            self._undecoded.update(bytes(content))
        self._has_unseen = True

    def fingerprint(self) -> bytes:
        tracks = self._tracks.values()
        for track in tracks:
            with suppress(av.FFmpegError, ValueError):
                track.finish()
        is_partial = self._has_unseen or any(track.lost > _MOST_LOST for track in tracks)
        undecoded = self._undecoded.digest() if is_partial else b""
        rate = max((track.sample_rate for track in tracks), default=0)
        return sound.fingerprint_of(self._powers.rows[: self._powers.length], rate, undecoded)


class _Powers:
    def __init__(self) -> None:
        self.rows, self.length = np.zeros((0, sound.BANDS), np.float32), 0

    def add(self, at: int, rows: NDArray[np.float32]) -> None:
        end = at + len(rows)
        if end > sound.MOST_ROWS:
            raise PictureError(f"is longer than the limit of {limits.VIDEO_SECONDS:,} seconds", "too_large")
        if end > len(self.rows):
            self.rows = np.pad(self.rows, ((0, end + end // 2 - len(self.rows)), (0, 0)))
        self.rows[at:end] += rows
        self.length = max(self.length, end)


class _Track:
    """Brings one track to mono at the fingerprint's rate, in its place in time."""

    def __init__(self, powers: _Powers, tick: float) -> None:
        self.lost = self.sample_rate = 0
        self._powers, self._tick = powers, tick
        self._kind: tuple[str, str, int] | None = None
        self._queue, self._resampler = av.AudioFifo(), av.AudioResampler()
        self._heard = 0.0  # seconds
        self._row = 0
        self._samples = np.zeros(sound.WINDOW - sound.HOP, np.float32)  # from the start of that row's window

    def add(self, frame: av.AudioFrame, origin: float) -> None:
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        gap = 0 if frame.pts is None else frame.pts * self._tick - origin - self._heard
        if kind != self._kind or _GAP < gap < limits.VIDEO_SECONDS:
            self._flush()
            if 0 < gap < limits.VIDEO_SECONDS:
                self._pause(gap)
            self._kind, self.sample_rate = kind, max(self.sample_rate, frame.sample_rate)
            self._queue, self._resampler = (
                av.AudioFifo(),
                av.AudioResampler("fltp", "stereo", sound.RATE, threads=1),
            )
        frame.pts = None
        self._queue.write(frame)
        self._heard += frame.samples / max(frame.sample_rate, 1)
        if self._queue.samples >= _BATCH * frame.sample_rate:
            self._resample(self._queue.read())

    def finish(self) -> None:
        self._flush()
        self._append(np.zeros(sound.WINDOW, np.float32))

    def _flush(self) -> None:
        if self._queue.samples:
            self._resample(self._queue.read())
        if self._kind:
            self._resample(None)

    def _resample(self, frame: av.AudioFrame | None) -> None:
        for stereo in self._resampler.resample(frame):
            left, right = np.fmin(np.fmax(stereo.to_ndarray(), -_LOUDEST), _LOUDEST)
            mid, side = (left + right) / 2, (left - right) / 2
            self._append(side if mid @ mid < _CANCELLED * (side @ side) else mid)

    def _pause(self, seconds: float) -> None:
        self._heard += seconds
        samples = round(seconds * sound.RATE)
        skipped = max(samples - 2 * sound.WINDOW, 0) // sound.HOP  # rows, which are silent throughout
        self._append(np.zeros(samples - skipped * sound.HOP, np.float32))
        self._row += skipped

    def _append(self, samples: NDArray[np.float32]) -> None:
        self._samples = np.concatenate([self._samples, samples])
        if len(self._samples) >= sound.WINDOW:
            rows = sound.band_powers(self._samples)
            self._powers.add(self._row, rows)
            self._row, self._samples = self._row + len(rows), self._samples[len(rows) * sound.HOP :]
