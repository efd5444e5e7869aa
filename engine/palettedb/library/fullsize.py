"""The last check before a file is set aside: is all that it holds known to be in its keeper?"""

from PIL import Image

from palettedb.library.differences import Place, are_mostly_equal, at_one_size, changed_place, unequal_place
from palettedb.library.generations import is_better
from palettedb.library.holdings.inventory import kinds_in, kinds_only_in
from palettedb.library.holdings.kinds import Kind, listed
from palettedb.library.whole_file import WholeFile
from palettedb.methods.copies.verification.decoded_picture import DecodedPicture
from palettedb.methods.copies.verification.explanation import explanation_of

_SLACK_PIXELS = 1.5  # by which rounding may change a shape
_NOT_OF_AN_EDIT = {Kind.FILM, Kind.PICTURE, Kind.POSITION, Kind.CAPTION, Kind.KEYWORDS, Kind.RATING}


def loss(keeper: WholeFile, spare: WholeFile, *, of_quality: bool = True) -> str | None:
    """What would go with the spare, in words, or None. Raises PictureError if either cannot be read.

    Without `of_quality`, only content counts, and a better file may go.
    """
    if keeper.data.startswith(spare.data):
        return None
    if keeper.original.has_more_frames or spare.original.has_more_frames:
        return "a file of several frames or pages goes only if it is identical"
    keepers_own, its_own = kinds_only_in(keeper.data, spare.data)
    for own, file, other in ((keepers_own, keeper, spare), (its_own, spare, keeper)):
        own |= {Kind.DEPTH} if file.layers.deep_digest not in (b"", other.layers.deep_digest) else set()
    lost = f"the keeper lacks its {listed(its_own)}" if its_own else _in_pixels(keeper, spare, of_quality)
    if lost and (keepers_own := keepers_own - its_own):
        return f"{lost}, and it lacks the keeper's {listed(keepers_own)}"
    return lost


def loss_beside_pixels(keeper: WholeFile, spare: WholeFile) -> str | None:
    """What would go with a spare that visibly differs, besides its pixels and what an edit changes."""
    ours, theirs = (kinds_in(each.data, each.original.coding) for each in (keeper, spare))
    lost = (theirs - ours) | (kinds_only_in(keeper.data, spare.data)[1] & _NOT_OF_AN_EDIT)
    if spare.original.has_more_frames and not keeper.data.startswith(spare.data):
        lost.add(Kind.PICTURE)
    return f"the keeper lacks its {listed(lost)}" if lost else None


def _in_pixels(keeper: WholeFile, spare: WholeFile, of_quality: bool) -> str | None:
    if keeper.layers.profile != spare.layers.profile:
        keeper, spare = keeper.in_srgb(), spare.in_srgb()
    kept, given_up = keeper.layers, spare.layers
    small, large = sorted((kept.on_white, given_up.on_white), key=lambda image: image.width * image.height)
    if abs(small.width * large.height - small.height * large.width) / max(large.size) > _SLACK_PIXELS:
        return "the two differ in shape"
    if of_quality and given_up.opacity and not kept.opacity:
        return "it has transparency that the keeper lacks"
    if _keeps_hidden_colors(spare, keeper) and given_up.hidden_digest not in (b"", kept.hidden_digest):
        return "it has other colours under its transparency"
    ours, theirs = keeper.original.coding, spare.original.coding
    if ours.samples_digest and ours.samples_digest == theirs.samples_digest:
        return None
    is_palette_copy = spare.original.format == "GIF" and ours.has_many_colors
    are_exact = bool(ours.samples_digest and theirs.samples_digest) and not is_palette_copy
    is_rounded = bool(kept.opacity) != bool(given_up.opacity) or ours.is_deep != theirs.is_deep
    coding_loss = explanation_of(DecodedPicture.of(keeper.picture), DecodedPicture.of(spare.picture)).loss

    def place(pair: tuple[Image.Image, Image.Image]) -> Place | None:
        if are_exact and (exact := at_one_size(*pair)):
            return unequal_place(*exact, is_rounded)
        if of_quality and spare.original.is_lossless and are_mostly_equal(*pair):
            return unequal_place(*pair, is_rounded=True)
        return changed_place(*pair, coding_loss, of_quality)

    grounds = [(kept.on_white, given_up.on_white)]
    if given_up.opacity or kept.opacity:
        grounds.append((keeper.on_black(), spare.on_black()))
    # A flat copy of a transparent picture has one ground or the other. Two transparent ones agree on both.
    places = list(map(place, grounds))
    if all(places) or (any(places) and given_up.opacity and kept.opacity):
        return "the two differ near pixel {}, {}".format(*next(filter(None, places)))
    if are_exact and small.size == large.size and not is_rounded:
        return "the two differ in their samples"
    agreeing = (pair for pair, place in zip(grounds, places, strict=True) if not place)
    if of_quality and any(is_better(spare, keeper, *pair[::-1]) for pair in agreeing):
        return "it has finer detail than the keeper"
    return None


def _keeps_hidden_colors(file: WholeFile, other: WholeFile) -> bool:
    """Under transparency, WebP's encoder and any lossy one write whatever is cheapest."""
    return file.original.is_lossless and (file.original.format != "WebP" or other.original.format == "WebP")
