"""From any image argument to a small, upright sRGB picture."""
