"""The kernels of `similar`."""
