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

_BAND_EDGES = 8 * 2 ** (np.arange(64) / 4)  # in cycles along the longer side
_STEPS_A_DECIBEL, _QUIETEST_DECIBELS = 4, -30
_ENLARGED_GAIN, _ENLARGED_BEYOND, _ENLARGED_SUM = -0.5, -6.25, -8.5
_FAR_BANDS, _FAR_GAIN = 3, 1.0  # a reduction by so much loses more than the noise of a JPEG adds


@dataclass(frozen=True, slots=True)
class Quality:
    """The defaults are those of a record that was stored without it.

    `saved_at` is the file's own JPEG quality, and `worst` the lowest that has left traces in its pixels.
    `spectrum` is the energy above each of _BAND_EDGES, as far as the picture was measured.
    """

    saved_at: int = _UNSTATED_OTHERWISE
    worst: int = _UNSTATED_OTHERWISE
    spectrum: bytes = b""
    is_measured_whole: bool = False
    has_exif: bool = False
    is_damaged: bool = False
    has_transparency: bool = False

    @classmethod
    def of(cls, picture: Picture, luminance: Pixels | None = None) -> Self:
        """`luminance` is the picture at full size, if that is at hand."""
        if not (original := picture.original):
            return cls()
        plane = original.large if luminance is None else luminance
        is_whole = plane.shape == (picture.height, picture.width)
        unstated = LOSSLESS if original.is_lossless else _UNSTATED.get(original.format, _UNSTATED_OTHERWISE)
        saved_at = original.jpeg_quality or unstated
        return cls(
            saved_at,
            min(saved_at, quality_in_pixels(plane) or LOSSLESS) if is_whole else saved_at,
            spectrum_of(plane),
            is_whole,
            original.has_camera_exif,
            original.is_damaged,
            original.opacity is not None,
        )

    def pack(self) -> list[Value]:
        flags = self.is_measured_whole, self.has_exif, self.is_damaged, self.has_transparency
        return [self.saved_at, self.worst, self.spectrum.hex(), *map(int, flags)]

    @classmethod
    def in_facts(cls, facts: Mapping[str, Any]) -> Self:
        if "quality" not in facts:
            return cls()
        saved_at, worst, spectrum, *flags = facts["quality"]
        return cls(saved_at, worst, bytes.fromhex(spectrum), *map(bool, flags))


def spectrum_of(plane: Pixels) -> bytes:
    """Its frequencies are counted across the picture, so that two sizes of it can be compared."""
    edges = _BAND_EDGES[max(plane.shape) / 2 > _BAND_EDGES]
    energy = np.full(len(edges), 1e-9)
    for are_columns in (False, True):
        lines = level_lines(plane, are_columns)
        spectra = np.fft.rfft(lines, norm="forward").view(np.float32)
        add_energy(spectra, edges * lines.shape[1] / max(plane.shape), energy)
    steps = (10 * np.log10(energy) - _QUIETEST_DECIBELS) * _STEPS_A_DECIBEL
    return bytes(steps.round().clip(0, 255).astype(np.uint8))


class Detail(NamedTuple):
    """In decibels, against the finest detail that the smaller of two pictures holds."""

    gain: float  # how much of that the larger has
    beyond: float  # how much the larger has of what the smaller is too small for
    bands: int  # by which it is larger

    @property
    def is_enlargement(self) -> bool:
        """A reduction that was sharpened gains too, but leaves much beyond it."""
        has_little_beyond = self.beyond <= _ENLARGED_BEYOND or self.gain + self.beyond <= _ENLARGED_SUM
        most_gain = _FAR_GAIN if self.bands >= _FAR_BANDS else _ENLARGED_GAIN
        return self.gain <= most_gain and has_little_beyond


def detail_of(larger: bytes, smaller: bytes) -> Detail | None:
    """Any resampling weakens the finest detail, so whichever was made from the other has less of it."""
    top = min(len(larger), len(smaller))
    if (band := top - 3) < 0:
        return None
    past = larger[top] if top < len(larger) else 0
    gain, beyond = larger[band] - smaller[band], past - larger[band]
    return Detail(gain / _STEPS_A_DECIBEL, beyond / _STEPS_A_DECIBEL, len(larger) - top)
