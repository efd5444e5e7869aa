import isolated

from warm import compiled_kernels  # noqa: F401

collect_ignore = [] if isolated.is_inside() else ["isolated"]  # test_isolated.py runs those
