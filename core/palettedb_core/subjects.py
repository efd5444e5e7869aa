"""Checks on what an item is made of, and on what a query is for."""

from palettedb_core import limits, validation
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError
from palettedb_core.files import file_at
from palettedb_core.inputs import without_wrapping
from palettedb_core.records import Item
from palettedb_core.validation import brief
from palettedb_core.vectors import check_vectors


def check_item(item: object) -> Item:
    """The item with all its fields checked, but for its image, which is not read."""
    if not isinstance(item, Item):
        raise InvalidArgumentError(f"index takes Item(id, image, metadata) objects, not {brief(item)}")
    id, file = validation.check_id(item.id), item.file or file_at(without_wrapping(item.image))
    vectors = {} if item.vectors is None else check_vectors(item.vectors)
    if item.image is None and item.pdq is None and item.description is None and not any(vectors.values()):
        if vectors:
            raise InvalidArgumentError(
                f"the item {brief(id)} only removes vectors, which update_vectors does"
            )
        raise PictureError(
            f"the item {brief(id)} has neither a picture nor a pdq hash nor a vector", "not_a_picture"
        )
    return Item(
        id,
        item.image,
        validation.check_changes(item.metadata),
        validation.check_origin(item.origin),
        file and validation.check_file(file),
        None if item.pdq is None else validation.check_pdq(item.pdq),
        None if item.description is None else _check_description(item),
        vectors or None,
    )


def _check_description(item: Item) -> bytes:
    if item.image is not None or not isinstance(item.description, bytes):
        raise InvalidArgumentError("a description is the bytes that `describe` gave, in place of an image")
    if len(item.description) > limits.DESCRIPTION_BYTES:
        raise LimitError(f"a description is larger than the limit of {limits.DESCRIPTION_BYTES >> 20} MiB")
    return item.description


def check_subject(
    image: object = None,
    like: object = None,
    pdq: object = None,
    vector: object = None,
    text: object = None,
    colors: object = None,
    **others: object,
) -> None:
    """A stored id stands in for a picture and its hash. A vector or a text, and colours, go with any."""
    has_picture = image is not None or pdq is not None
    is_empty = not has_picture and like is None and vector is None and text is None and colors is None
    if is_empty or (has_picture and like is not None):
        raise InvalidArgumentError(
            "a query takes either a picture, pdq=<a hash> or like=<a stored id>"
            + ", or else vector=, text= or colors=" * is_empty
        )
    if vector is not None and text is not None:
        raise InvalidArgumentError("a query takes a vector or a text, not both")
    if like is not None:
        validation.check_id(like)
    if pdq is not None:
        validation.check_pdq(pdq)
