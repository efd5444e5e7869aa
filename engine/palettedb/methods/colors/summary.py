"""A picture's own small palette: the colours that it really has, and how much of it each covers."""

from palettedb.kernels.cielab import to_lab
from palettedb.kernels.compiling import Array
from palettedb.methods.colors.kernels.summary import (
    cluster,
    find_background,
    sample_pixels,
    summary_entries,
)

SUMMARY = "colors.summary"


def summarise(pixels: Array) -> Array:
    """uint8 (RGB and share, ENTRIES). Pixels are sampled, since averaging them would invent colours."""
    rgb = sample_pixels(pixels)
    lab = to_lab(rgb)
    return summary_entries(rgb, cluster(lab, find_background(lab)))
