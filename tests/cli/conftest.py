from warm import compiled_kernels  # noqa: F401
