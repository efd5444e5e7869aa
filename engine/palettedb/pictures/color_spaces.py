"""Converts to sRGB. However a file states its colour space, that becomes an ICC profile for LittleCMS."""

import io
import logging
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Signal: TypeAlias = NDArray[np.float64]
Points: TypeAlias = tuple[float, ...]  # the x and y of white, red, green and blue

log = logging.getLogger("palettedb.pictures")

_SRGB_POINTS = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_POINTS_BY_CODE = {
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # PAL
    6: (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # NTSC
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_GAMMAS = (0.1, 10)  # beyond these, the writer has mistaken the unit
_REFERENCE_NITS = 203  # the white of paper in an HDR picture (BT.2408). What is brighter is clipped


def srgb_light(signal: Signal) -> Signal:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def pq_light(signal: Signal) -> Signal:
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.asarray(10_000 / _REFERENCE_NITS * ratio ** (8192 / 1305))


def hlg_light(signal: Signal) -> Signal:
    """The light of an HLG signal, as a display of 1,000 nits shows it."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray(1000 / _REFERENCE_NITS * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2)


# Viewers show the curves of ordinary video, and unspecified ones, as that of sRGB.
_CURVES_BY_CODE: dict[int, Callable[[Signal], Signal]] = {8: np.asarray, 16: pq_light, 18: hlg_light}


def stated_profile(info: Mapping[Any, Any], mode: str) -> bytes | None:
    """The ICC profile for the `nclx`, or `gAMA` and `cHRM`, in an image's `info`. None stands for sRGB."""
    is_grey = mode[0] in "1LIF" and mode != "LAB"
    if tag := info.get("nclx_profile"):
        return profile_of_codes(tag["color_primaries"], tag["transfer_characteristics"], is_grey)
    if "srgb" in info or not _GAMMAS[0] <= info.get("gamma", 0) <= _GAMMAS[1]:
        return None
    points = tuple(info.get("chromaticity", ()))
    return _profile_of_gamma(points if len(points) == 8 else _SRGB_POINTS, info["gamma"], is_grey)


def profile_of_codes(primaries: int, transfer: int, is_grey: bool) -> bytes | None:
    """The ICC profile for the code points of H.273, which HEIC, AVIF and PNG use. None stands for sRGB."""
    if primaries not in _POINTS_BY_CODE and transfer not in _CURVES_BY_CODE:
        return None
    curve = _CURVES_BY_CODE.get(transfer, srgb_light)
    return _profile(_POINTS_BY_CODE.get(primaries, _SRGB_POINTS), curve, is_grey)


def _profile_of_gamma(points: Points, gamma: float, is_grey: bool) -> bytes | None:
    """The ICC profile of samples that are light to the power `gamma`. Writers say 1 / 2.2 for sRGB."""
    is_srgb_curve = abs(gamma * 2.2 - 1) < 0.05
    if is_srgb_curve and np.allclose(points, _SRGB_POINTS, atol=0.01):
        return None
    return _profile(points, srgb_light if is_srgb_curve else 1 / gamma, is_grey)


@lru_cache(maxsize=8)
def _profile(points: Points, curve: Callable[[Signal], Signal] | float, is_grey: bool) -> bytes | None:
    import imagecodecs

    signal = np.linspace(0, 1, 1021)  # each of the 256 levels is a node
    light = curve(signal) if callable(curve) else signal**curve
    try:
        return imagecodecs.cms_profile(
            "gray" if is_grey else "rgb",
            whitepoint=points[:2],
            primaries=None if is_grey else points[2:],
            transferfunction=np.rint(65535 * light.clip(0, 1)).astype(np.uint16),
        )
    except (imagecodecs.CmsError, ValueError):  # points that span no colours
        return None


def in_srgb(image: Image.Image, profile: object) -> Image.Image:
    """An image in mode L, RGB or CMYK and the colours of an ICC `profile`, as sRGB in mode RGB."""
    if isinstance(profile, bytes) and profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """The conversion to sRGB. None for sRGB, and for a damaged or unfit profile, which viewers ignore."""
    from PIL import ImageCms

    try:
        transform = _built(profile, mode)
    except ImageCms.PyCMSError as error:
        log.warning("Ignoring a colour profile that cannot be applied to mode %s: %s", mode, error)
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


@lru_cache(maxsize=8)
def is_srgb(profile: bytes) -> bool:
    """Or a grey one with its curve. False for one that is damaged."""
    from PIL import ImageCms

    try:
        return _changes_nothing(_built(profile, "L" if profile[16:20] == b"GRAY" else "RGB"))
    except ImageCms.PyCMSError:
        return False


def _built(profile: bytes, mode: str) -> "ImageCmsTransform":
    from PIL import ImageCms

    return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")


def _changes_nothing(transform: "ImageCmsTransform") -> bool:
    colors = (17 * np.indices((16, 16, 16))).reshape(3, 64, 64).T.astype(np.uint8)
    given = Image.fromarray(colors).convert(transform.input_mode)
    return bool(np.abs(np.asarray(transform.apply(given), int) - given.convert("RGB")).max() <= 1)
