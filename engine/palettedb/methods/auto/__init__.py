"""`auto`: verified pictures first, then lookalikes."""

from palettedb.methods.auto.method import AUTO

__all__ = ["AUTO"]

METHODS = (AUTO,)
FEATURES = ()
