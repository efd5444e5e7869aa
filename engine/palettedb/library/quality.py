"""What tells the better of two files of one picture: real detail, and the compression it has been through."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from palettedb.library.quality_kernels import add_energy, level_lines
from palettedb.pictures.jpeg_traces import quality_in_pixels
from palettedb.pictures.picture import Picture, Pixels
from palettedb_core.records import Value

LOSSLESS = 101  # on the scale of JPEG qualities
_UNSTATED = {"HEIC": 92, "GIF": 50, "": LOSSLESS}  # what a format that states no quality is taken for
_UNSTATED_OTHERWISE = 75
PHONE_FORMATS = ("HEIC", "AVIF")

_BAND_EDGES = 8 * 2 ** (np.arange(64) / 4)  # in cycles along the longer side
_STEPS_A_DECIBEL, _QUIETEST_DECIBELS = 4, -30
_BANDS_TO_SPARE = 2  # a picture that was shrunk to be measured has lost its own finest bands
_ODDS_A_SIGN = 3.0
_COARSE_BAND = 8  # counted down from the smaller picture's last
_ENLARGED_GAIN, _ODDS_A_DECIBEL = -0.5, 3.0
# From scripts/fit_enlargement.py: the weights of `enlargement_terms` in two tests that it must both pass.
_ENLARGEMENT = np.array(
    [[2.74, 0.19, -1.64, 0.41, -1.72, -0.16, -2.28], [-4.79, -4.32, -0.86, 0.58, -0.26, 0.12, 3.48]]
)


@dataclass(frozen=True, slots=True)
class Quality:
    """A file's compression, detail and flags. The defaults are those of a record stored without them.

    `saved_at` is the file's own JPEG quality, and `worst` that of an earlier JPEG, if one has left traces.
    `spectrum` is the energy above each of _BAND_EDGES, as far as the picture was measured.
    """

    format: str = ""
    saved_at: int = _UNSTATED_OTHERWISE
    worst: int = _UNSTATED_OTHERWISE
    spectrum: bytes = b""
    is_measured_whole: bool = False
    has_exif: bool = False
    is_damaged: bool = False
    has_transparency: bool = False
    was_resized: bool = False

    @classmethod
    def of(cls, picture: Picture, luminance: Pixels | None = None) -> Self:
        """The quality of a decoded picture. `luminance` is that at full size, if it is at hand."""
        if not (original := picture.original):
            return cls()
        plane = original.large if luminance is None else luminance
        is_whole = plane.shape == (picture.height, picture.width)
        unstated = LOSSLESS if original.is_lossless else _UNSTATED.get(original.format, _UNSTATED_OTHERWISE)
        saved_at = original.jpeg_quality or unstated
        traced = quality_in_pixels(plane, original.jpeg_quality or LOSSLESS) if is_whole else None
        return cls(
            original.format,
            saved_at,
            traced or saved_at,
            spectrum_of(plane),
            is_whole,
            original.has_camera_exif,
            original.is_damaged,
            original.opacity is not None,
            original.was_resized,
        )

    def shows_beyond(self, smaller: "Quality") -> bool:
        """Whether its spectrum can tell if it is an enlargement of that one."""
        has_room = self.is_measured_whole or len(self.spectrum) >= len(smaller.spectrum) + _BANDS_TO_SPARE
        return smaller.is_measured_whole and has_room

    def was_resized_from(self, other: "Quality") -> bool:
        """Whether its EXIF tells so, where a soft original's detail would pass for an enlargement's."""
        return self.was_resized and other.has_exif and not other.was_resized

    def odds_of_being_later(self, other: "Quality") -> float:
        """The log odds that it was made from `other`, by its form: a camera writes EXIF, and no WebP."""
        ours, theirs = (
            (it.format == "WebP" and it.saved_at < LOSSLESS) - it.has_exif for it in (self, other)
        )
        return _ODDS_A_SIGN * (ours - theirs)

    def pack(self) -> list[Value]:
        flags = (
            self.is_measured_whole,
            self.has_exif,
            self.is_damaged,
            self.has_transparency,
            self.was_resized,
        )
        return [self.saved_at, self.worst, self.spectrum.hex(), *map(int, flags)]

    @classmethod
    def in_facts(cls, facts: Mapping[str, Any]) -> Self:
        if "quality" not in facts:
            return cls()
        saved_at, worst, spectrum, *flags = facts["quality"]
        return cls(facts["format"], saved_at, worst, bytes.fromhex(spectrum), *map(bool, flags))

    @property
    def is_in_range(self) -> bool:
        are_qualities = all(type(it) is int and 0 < it <= LOSSLESS for it in (self.saved_at, self.worst))
        return are_qualities and len(self.spectrum) <= len(_BAND_EDGES)


def spectrum_of(plane: Pixels) -> bytes:
    """A plane's energy above each of _BAND_EDGES, a byte each, comparable between two sizes of it."""
    edges = _BAND_EDGES[max(plane.shape) / 2 > _BAND_EDGES]
    energy = np.full(len(edges), 1e-9)
    for are_columns in (False, True):
        lines = level_lines(plane, are_columns)
        spectra = np.fft.rfft(lines, norm="forward").view(np.float32)
        add_energy(spectra, edges * lines.shape[1] / max(plane.shape), energy)
    steps = (10 * np.log10(energy) - _QUIETEST_DECIBELS) * _STEPS_A_DECIBEL
    return bytes(steps.round().clip(0, 255).astype(np.uint8))


class DetailGain(NamedTuple):
    """The fine detail of the larger of two pictures, against the smaller's."""

    gain: float  # in decibels, of the finest detail that the smaller holds
    enlargement: float  # the log of the odds that it was made from the smaller


def detail_of(larger: bytes, smaller: bytes) -> DetailGain | None:
    """The detail of one spectrum against another. Resampling weakens it, so a copy has less."""
    if (band := min(len(larger), len(smaller)) - 3) < 0:
        return None
    gain = (larger[band] - smaller[band]) / _STEPS_A_DECIBEL
    if (terms := enlargement_terms(larger, smaller)) is None:
        return DetailGain(gain, _ODDS_A_DECIBEL * (_ENLARGED_GAIN - gain))
    return DetailGain(gain, float((_ENLARGEMENT @ terms).min()))


def enlargement_terms(larger: bytes, smaller: bytes) -> list[float] | None:
    """The terms that _ENLARGEMENT weighs. None for tiny pictures, and unless the larger has a band more."""
    if not _COARSE_BAND <= (top := len(smaller)) < len(larger):
        return None
    ours, theirs = (np.frombuffer(each, np.uint8) / _STEPS_A_DECIBEL for each in (larger, smaller))

    def gain_between(low: int, high: int) -> float:
        within = (10 ** (each[top - low] / 10) - 10 ** (each[top - high] / 10) for each in (ours, theirs))
        return float(np.subtract(*(10 * np.log10(max(each, 1e-3)) for each in within)))

    return [
        np.clip(gain_between(_COARSE_BAND, 4), -3, 3),  # which sharpening lowers too
        np.clip(gain_between(3, 1), -3, 3),
        np.clip(ours[top - 2] - theirs[top - 2], -4, 4),
        max(ours[top] - ours[top - 3], -15),  # what is left where the smaller ends
        ours[top - 3] - ours[top - 6],  # how its detail falls before that
        min(theirs[top - 3] + _QUIETEST_DECIBELS, 8),  # in a smooth picture, all is the noise of coding
        1,
    ]
