"""The last check, of two files' bytes."""

from palettedb.library import fullsize
from palettedb.library.whole_file import WholeFile


def loss(keeper, spare, **options):
    return fullsize.loss(WholeFile(keeper, "the keeper"), WholeFile(spare, "it"), **options)


def loss_beside_pixels(keeper, spare):
    return fullsize.loss_beside_pixels(WholeFile(keeper, "the keeper"), WholeFile(spare, "it"))
