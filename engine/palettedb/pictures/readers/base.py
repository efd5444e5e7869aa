"""What the decoder needs of every format."""

from collections.abc import Mapping

from PIL import Image

from palettedb.pictures.color_spaces import stated_profile
from palettedb.pictures.picture import Box, Size


class Reader:
    """Making one reads a header and no pixels. As it stands, this reads an image that Pillow has opened.

    Readers open files with one plugin of Pillow's, and not with `Image.open`, whose limit on pixels and
    list of plugins belong to the whole process.
    """

    size: Size
    image: Image.Image  # whole after `load`
    box: Box | None = None  # where the picture lies in a drafted `image`
    bytes_per_pixel: float = 4  # at the peak of `load`, as benchmarks/decoding.py measures it
    turns_itself = False  # `image` is upright, whatever EXIF says
    has_more_frames = False
    is_lossless = False
    is_damaged = False
    is_deep = False  # it had over 8 bits a sample, whatever `image` has
    jpeg_quality: int | None = None
    jpeg_steps = 0  # as in `Coding`

    def __init__(self, image: Image.Image) -> None:
        self.image, self.size = image, image.size

    def draft(self, size: Size) -> Size:
        """Learn that `size` is enough, and give the size that `load` will make."""
        return self.size

    def cost(self) -> int:
        """The bytes that `load` takes."""
        return round(self.bytes_per_pixel * self.size[0] * self.size[1])

    def load(self) -> None:
        self.image.load()
        self.size = self.image.size if self.box is None else self.size

    def profile(self) -> object:
        """The ICC profile of `image`, if any. Ask after `load`."""
        return self.image.info.get("icc_profile") or stated_profile(self.image.info, self.image.mode)

    def exif(self) -> Image.Exif:
        try:
            return self._exif()
        except Exception:  # a damaged tag is no reason to refuse the pixels
            return Image.Exif()

    def _exif(self) -> Image.Exif:
        return self.image.getexif()

    def xmp(self) -> object:
        """The XMP packet, if any."""
        return self.image.info.get("xmp")

    def iptc(self) -> Mapping[tuple[int, int], object]:
        """The IPTC notes, by record and number."""
        return {}

    def close(self) -> None:
        """Free the pixels."""
        vars(self).pop("image", None)
