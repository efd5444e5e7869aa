"""Converts to sRGB from the colour space that a HEIC or AVIF file states by the code points of H.273."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels: TypeAlias = NDArray[np.float64]
Tag: TypeAlias = Mapping[str, Any]

_LIKE_SRGB = (1, 2)  # the primaries of BT.709, and unspecified ones
_SRGB_POINTS = np.array([(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)])
_D65 = (0.3127, 0.329)
_REFERENCE_NITS = 203  # the white of paper in an HDR picture (BT.2408). What is brighter is clipped


def _srgb_light(signal: Levels) -> Levels:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_light(signal: Levels) -> Levels:
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    light: Levels = 10_000 / _REFERENCE_NITS * ratio ** (8192 / 1305)
    return light


def _hlg_light(signal: Levels) -> Levels:
    """As a display of 1,000 nits shows it."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, upper)
    luminance = scene @ [[0.2627], [0.678], [0.0593]]
    light: Levels = 1000 / _REFERENCE_NITS * scene * luminance**0.2
    return light


# Viewers show the curves of ordinary video, and unspecified ones, as that of sRGB.
_CURVES: dict[int, Callable[[Levels], Levels]] = {8: lambda signal: signal, 16: _pq_light, 18: _hlg_light}


def tag_of(file: bytes) -> Tag | None:
    """That of the main picture. Pillow's AVIF plugin drops it, so libheif reads it for both formats."""
    import pi_heif

    try:
        tag: Tag | None = pi_heif.open_heif(file).info.get("nclx_profile")
    except Exception:  # a damaged tag is no reason to refuse the pixels
        return None
    return tag


def in_srgb(image: Image.Image, tag: Tag) -> Image.Image:
    """From and to mode RGB."""
    curve = _CURVES.get(tag["transfer_characteristics"])
    points = np.array(
        [[tag[f"color_primary_{name}_{axis}"] for axis in "xy"] for name in ("red", "green", "blue")]
    )
    is_other_gamut = tag["color_primaries"] not in _LIKE_SRGB and points.any()
    if not (curve or is_other_gamut):
        return image
    light = (curve or _srgb_light)(np.asarray(image) / 255)
    if is_other_gamut:
        light = light @ np.linalg.solve(_to_xyz(_SRGB_POINTS), _to_xyz(points)).T
    light = light.clip(0, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * signal).astype(np.uint8))


def _to_xyz(points: Levels) -> Levels:
    """The matrix of three (x, y) primaries. It makes equal channels D65, since the eye adapts to a white."""
    primaries = np.vstack([points.T, 1 - points.sum(axis=1)])
    matrix: Levels = primaries * np.linalg.solve(primaries, np.array([*_D65, 1 - sum(_D65)]) / _D65[1])
    return matrix
