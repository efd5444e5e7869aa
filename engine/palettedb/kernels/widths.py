"""How many items each kind of explicit vector holds."""

FLOAT_LANES = 16
BYTE_LANES = 32  # the length of a vector for `squared_distance` must be a multiple of this
SIGNATURE_LANES = 16
