"""Small, valid ICC profiles, written from their definitions."""

import itertools
import struct

import numpy as np

_D50 = (0.9642, 1.0, 0.8249)
# The XYZ of each primary, adapted to D50.
_SRGB = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
_P3 = np.array([[0.5151, 0.2412, -0.0011], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]])


def _fixed(values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def _profile(kind, space, connection, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed(_D50), **tags}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, kind, space, connection, b"acsp"
    )
    return (header + _fixed(_D50)).ljust(128, b"\0") + table + body


def _gamma(exponent):
    return b"curv\0\0\0\0" + struct.pack(">IH", 1, round(exponent * 256))


def _linear(image):
    values = np.asarray(image) / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


WIDE_GAMUT = _profile(
    b"mntr",
    b"RGB ",
    b"XYZ ",
    {
        channel + b"XYZ": b"XYZ \0\0\0\0" + _fixed(xyz)
        for channel, xyz in zip((b"r", b"g", b"b"), _P3, strict=True)
    }
    | {channel + b"TRC": _gamma(2.2) for channel in (b"r", b"g", b"b")},
)
LINEAR_GREY = _profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": _gamma(1.0)})


def in_wide_gamut(image):
    """The samples that look like an sRGB image under WIDE_GAMUT."""
    linear = _linear(image) @ _SRGB @ np.linalg.inv(_P3)
    return np.rint(255 * linear.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


def _srgb_signal(linear):
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def in_display_p3(image):
    return np.rint(255 * _srgb_signal((_linear(image) @ _SRGB @ np.linalg.inv(_P3)).clip(0, 1))).astype("u1")


def with_nclx(file, primaries, transfer):
    """A HEIC or AVIF file with the same samples, said to be in another colour space."""
    at = file.index(b"colrnclx") + 8
    return file[:at] + struct.pack(">HH", primaries, transfer) + file[at + 4 :]


def in_linear_grey(image):
    return np.rint(255 * _linear(image)).astype(np.uint8)


def _grey_inks():
    """A table from each corner of CMYK to Lab: paper is white, and cyan alone is a middle grey."""
    lightness = {(0, 0, 0, 0): 255, (1, 0, 0, 0): 128}
    corners = [(lightness.get(inks, 0), 128, 128) for inks in itertools.product((0, 1), repeat=4)]
    head = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + _fixed(np.eye(3).ravel())
    return head + bytes(range(256)) * 4 + bytes(itertools.chain(*corners)) + bytes(range(256)) * 3


GREY_INKS = _profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": _grey_inks()})
