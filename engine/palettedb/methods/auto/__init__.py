"""`auto`: verified pictures first, then lookalikes."""

from palettedb.methods.auto.method import AUTO

METHODS = (AUTO,)
FEATURES = ()
