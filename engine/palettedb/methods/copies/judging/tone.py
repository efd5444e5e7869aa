"""How much brighter, harder or more colourful one picture is than another of its frame."""

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.judging.tone_kernels import tone_changes

# For brightness, contrast and colour: the least gain that counts, and the shades that coding may explain.
_LIMITS = ((0.02, 0.6, 0.8), (0.025, 0.5, 1.1), (0.028, 0.15, 0.45))


def tone_strain(first: Array, second: Array, loss: float) -> float:
    """Of float32 (luminance or blue or red difference, row, column). Past 1, the tone was changed."""
    changes = zip(tone_changes(first, second).tolist(), _LIMITS, strict=True)
    strain: float = max(
        min(abs(gain) / least_gain, abs(size) / (least + rise * loss))
        for (gain, size), (least_gain, least, rise) in changes
    )
    return strain
