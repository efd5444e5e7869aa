"""Brings HDR and wide-gamut video to sRGB."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from palettedb.pictures.color_spaces import hlg_light, pq_light, srgb_light

_PQ, _HLG = 16, 18  # the code points of H.273
_TO_SRGB = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),  # BT.2020
    12: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),  # Display P3
}
_LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
_HLG_GAMMA = 1.2
_KNEE = 0.8  # of paper's white. What is brighter is pressed into the rest of the range, as exports do
_SIGNAL_BITS = 12
_LIGHT_STEPS = 2**14


def is_hdr(transfer: int) -> bool:
    return transfer in (_PQ, _HLG)


def is_like_srgb(primaries: int, transfer: int) -> bool:
    """The primaries of SD and HD count as such: converters swap their tags and leave the pixels."""
    return not is_hdr(transfer) and primaries not in _TO_SRGB


def in_srgb(signal: NDArray[np.uint16], primaries: int, transfer: int) -> NDArray[np.uint8]:
    """Rows of 16-bit RGB, in 8 bits of sRGB."""
    light = _lights(transfer).take(signal >> 16 - _SIGNAL_BITS)
    if transfer == _HLG:  # whose gamma applies to the luminance, not to each primary
        light *= ((light @ _LUMINANCE) ** (_HLG_GAMMA - 1))[..., None]
    if matrix := _TO_SRGB.get(primaries, _TO_SRGB[9] if is_hdr(transfer) and primaries == 2 else None):
        light = light @ np.array(matrix, np.float32).T
    if is_hdr(transfer):
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
        over = peak - _KNEE
        light *= ((_KNEE + (1 - _KNEE) * over / (over + 1 - _KNEE)) / peak)[..., None]
    return np.asarray(_shades().take((light.clip(0, 1) * _LIGHT_STEPS + 0.5).astype(np.uint16)))


@cache
def greys(transfer: int) -> NDArray[np.uint8]:
    """The shade of each 8-bit luma of an HDR video."""
    ramp = np.repeat(257 * np.arange(256, dtype=np.uint16), 3).reshape(1, 256, 3)
    return in_srgb(ramp, 1, transfer)[0, :, 0].copy()


@cache
def _lights(transfer: int) -> NDArray[np.float32]:
    signal = np.linspace(0, 1, 2**_SIGNAL_BITS)
    if transfer == _HLG:
        return (hlg_light(signal) ** (1 / _HLG_GAMMA)).astype(np.float32)
    return (pq_light if transfer == _PQ else srgb_light)(signal).astype(np.float32)


@cache
def _shades() -> NDArray[np.uint8]:
    borders = srgb_light((np.arange(255) + 0.5) / 255)
    return np.searchsorted(borders, np.linspace(0, 1, _LIGHT_STEPS + 1)).astype(np.uint8)
