"""Image arguments and labels as messages. A PIL image or an array goes as its pixels."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from palettedb_client.steps import Steps, work
from palettedb_core import limits, validation
from palettedb_core.batches import BATCH_BYTES
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError
from palettedb_core.inputs import LongFile, name_of, read_file, reading, take_file
from palettedb_core.records import Failure, ImageInput
from palettedb_core.subjects import check_subject
from palettedb_core.tuning import Label
from palettedb_proto.streamed import is_long
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.values import text

_ORIENTATION = 0x0112
_LONG_FILES = 16  # in a batch, where they are small


def load(image: ImageInput, attachments: list[LongFile]) -> Steps[pb.Image]:
    """`message_of`, as a step wherever it could block."""
    if isinstance(image, bytes) and len(image) <= BATCH_BYTES:
        return message_of(image)
    return (yield from work(partial(message_of, image, "", attachments)))


def message_of(image: ImageInput, name: str = "", attachments: list[LongFile] | None = None) -> pb.Image:
    """Raises PictureError, calling the image `name` if one is given.

    A video or a PDF that is larger than a batch is added to the `attachments`, if the call has any.
    """
    name = name or name_of(image)
    data = read_file(image, name) if attachments is None else take_file(image, name)
    if data is None:
        with _naming(name):
            is_bitmap = hasattr(image, "getexif")
            return pb.Image(bitmap=_bitmap(image)) if is_bitmap else pb.Image(array=_array(image))
    path = image if isinstance(image, str | os.PathLike) else getattr(image, "name", None)
    stated = text(os.fsdecode(path)) if isinstance(path, str | os.PathLike) else ""
    if not isinstance(data, LongFile):
        return pb.Image(file=data, name=stated)
    if attachments is None or data.size <= BATCH_BYTES:
        with data, reading(name):
            return pb.Image(file=b"".join(data.chunks()), name=stated)
    data.title = name
    attachments.append(data)
    return pb.Image(attachment=len(attachments) - 1, name=stated)


def least_weight(image: pb.Image) -> int:
    """As bytes of a batch. An attachment goes alone."""
    if image.HasField("attachment"):
        return BATCH_BYTES + 1
    return BATCH_BYTES // _LONG_FILES if is_long(image) else 0


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except PictureError as error:
        raise PictureError(f"{name} {error}", error.reason) from None
    except Exception as error:  # a PIL image decodes its file only now, and decoders raise anything
        raise PictureError(f"{name} is a damaged image: {error}", "damaged") from None


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise PictureError(
            f"has more than {limits.FILE_BYTES >> 20} MiB of raw pixels: send its file instead", "too_large"
        )


def _bitmap(image: Any) -> pb.Bitmap:
    _check_size(image.width * image.height * len(image.getbands()))
    pixels = image.tobytes()  # first, as loading can turn the image and settle its palette
    _check_size(len(pixels))
    bitmap = pb.Bitmap(mode=image.mode, width=image.width, height=image.height, pixels=pixels)
    if image.mode in ("P", "PA"):
        bitmap.palette = bytes(image.getpalette("RGBA") or ())
    transparency = image.info.get("transparency")
    if isinstance(transparency, bytes):
        bitmap.palette_alpha = transparency
    elif transparency is not None:
        bitmap.transparent_color.extend([transparency] if isinstance(transparency, int) else transparency)
    if isinstance(profile := image.info.get("icc_profile"), bytes):
        bitmap.icc_profile = profile
    with contextlib.suppress(Exception):  # a damaged tag is no reason to refuse the pixels
        bitmap.orientation = image.getexif().get(_ORIENTATION, 0)
    return bitmap


def _array(array: Any) -> pb.Array:
    layout = array.__array_interface__
    if layout["typestr"][1] not in "buif" or not hasattr(array, "tobytes"):
        raise PictureError(
            f"is an array of {layout['typestr']}, not a numpy array of numbers", "not_a_picture"
        )
    _check_size(array.nbytes)
    return pb.Array(type=layout["typestr"], shape=layout["shape"], data=array.tobytes())


def labels_message(labels: Iterable[Label]) -> tuple[pb.LabelList, tuple[Failure, ...]]:
    """The labels as a message, and a failure for each whose picture could not be read."""
    message = pb.LabelList()
    unread: list[Failure] = []
    size = 0
    before = object()
    for number, label in enumerate(labels, 1):
        if number > limits.LABELS:
            raise LimitError(f"there are more labels than the limit of {limits.LABELS}")
        if not isinstance(label, Label):
            raise InvalidArgumentError(f"labels must be Label objects, not {validation.brief(label)}")
        check_subject(label.image, label.like)
        try:
            image = None if label.image is None else message_of(label.image)
        except PictureError as error:
            name = os.fspath(label.image) if isinstance(label.image, str | os.PathLike) else f"label {number}"
            unread.append(Failure(name, error.reason, error.message))
            continue
        repeats, before = label.relevant is before, label.relevant
        size += message.labels.add(
            image=image,
            like=label.like,
            relevant=None if repeats else validation.check_ids(label.relevant),
            relevant_as_before=repeats,
            group=validation.check_text(label.group, "a label's group", limits.ID_BYTES),
        ).ByteSize()
        if size > limits.FILE_BYTES:
            raise LimitError(
                f"the labels' pictures pass the {limits.FILE_BYTES >> 20} MiB that one request holds: "
                "shrink them, or index them and name them with like="
            )
    if unread and not message.labels:
        raise InvalidArgumentError(f"no label can be used: {unread[0].message}")
    return message, tuple(unread)
