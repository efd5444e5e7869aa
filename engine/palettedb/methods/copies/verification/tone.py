"""How much brighter, harder or more colourful one picture is than another of its framing."""

from palettedb.kernels.compiling import Array
from palettedb.methods.copies.verification.tone_kernels import tone_changes

# For brightness, contrast and colour: the least gain that counts, and the shades that coding may explain.
_LIMITS = ((0.02, 0.6, 0.8), (0.025, 0.5, 1.1), (0.028, 0.15, 0.45))


def normalized_tone_residual(first: Array, second: Array, loss: float) -> float:
    """The change of tone between two float32 (3, row, column) YCbCr pictures, over what `loss` explains."""
    changes = zip(tone_changes(first, second).tolist(), _LIMITS, strict=True)
    worst: float = max(
        min(abs(gain) / least_gain, abs(size) / (least + rise * loss))
        for (gain, size), (least_gain, least, rise) in changes
    )
    return worst
