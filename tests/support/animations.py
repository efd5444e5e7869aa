"""Files of several frames or pages, in every format that has them."""

import ctypes
import io
import tempfile
from ctypes import byref, c_void_p
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif

from palettedb.pictures.decoders.tracks import _Error, _libheif, _raise_on
from pictures import synthetic

TIMED = ("GIF", "WebP", "APNG", "AVIF")
_SAVED_AS = {
    "GIF": ("GIF", {}),
    "WebP": ("WEBP", {"lossless": True, "method": 0, "quality": 0}),
    "APNG": ("PNG", {"compress_level": 1}),
    "AVIF": ("AVIF", {"quality": 90, "speed": 10}),
    "TIFF": ("TIFF", {}),
    "MPO": ("MPO", {"quality": 90}),
}


def animation(frames, format="GIF", duration=100, **options):
    """The bytes of a file of these PIL images. `duration` is in milliseconds, for all or as a list."""
    file = io.BytesIO()
    if format == "JPEG XL":
        return bytes(imagecodecs.jpegxl_encode(np.stack(frames), effort=1, **options))
    if format == "HEIC sequence":
        return _heic_sequence(frames, duration)
    if format == "HEIC":
        pictures = pillow_heif.HeifFile()
        for frame in frames:
            pictures.add_from_pillow(frame)
        pictures.save(file, quality=80, **options)
    else:
        name, usual = _SAVED_AS[format]
        first, *rest = (frame.copy() for frame in frames)  # Pillow leaves an encoder's options on each
        first.save(file, name, save_all=True, append_images=rest, duration=duration, **usual | options)
    return file.getvalue()


def film(seeds, format="APNG", size=(128, 96)):
    """A file whose frames are `synthetic` of these seeds."""
    return animation([synthetic(seed, size) for seed in seeds], format)


def _heic_sequence(frames, duration):
    """Only libheif itself writes one. The first frame is also its cover."""
    heif = _libheif()

    def call(name, *arguments):
        (function := heif[f"heif_{name}"]).restype = _Error
        _raise_on(function(*arguments))

    context, encoder, track = c_void_p(heif.heif_context_alloc()), c_void_p(), c_void_p()
    call("context_get_encoder_for_format", context, 1, byref(encoder))
    call("encoder_set_lossy_quality", encoder, 80)
    heif.heif_context_set_sequence_timescale(context, 1000)
    (allocate := heif["heif_track_options_alloc"]).restype = c_void_p
    heif.heif_track_options_set_timescale(options := c_void_p(allocate()), 1000)
    handler = int.from_bytes(b"pict")
    call("context_add_visual_sequence_track", context, *frames[0].size, handler, options, None, byref(track))
    for frame in frames:
        call("image_create", *frame.size, 1, 10, byref(image := c_void_p()))
        call("image_add_plane", image, 10, *frame.size, 8)
        plane = heif.heif_image_get_plane_readonly2(image, 10, byref(stride := ctypes.c_size_t()))
        rows = np.ctypeslib.as_array(plane, (frame.height, stride.value))
        rows[:, : 3 * frame.width] = np.asarray(frame).reshape(frame.height, -1)
        heif.heif_image_set_duration(image, duration)
        if frame is frames[0]:
            call("context_encode_image", context, image, encoder, None, None)
        call("track_encode_sequence_image", track, image, encoder, None)
    call("track_encode_end_of_sequence", track, encoder)
    with tempfile.TemporaryDirectory() as folder:
        call("context_write_to_file", context, bytes(path := Path(folder, "sequence.heic")))
        return path.read_bytes()
