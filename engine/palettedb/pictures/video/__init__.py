"""Videos, read through PyAV in a decoder process."""
