"""The kernels of search by colour."""
