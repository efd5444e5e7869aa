"""How cameras, editors and photo services name a picture's companions.

A name has keys for the files that it may follow, and keys by which others may follow it. Two files are worth
opening only if they share one, so a folder is matched in linear time.
"""

import re
import unicodedata

_SHORTEST_CUT = 43  # Google Takeout cuts a name to 46 letters or more, which may include "(1)"
_PICTURE_ENDINGS = ("jpg", "jpeg", "png", "heic", "webp")  # most of a folder, and never companions
VIDEO_SIDECAR_ENDINGS = ("srt", "vtt", "ass", "ssa", "sub", "idx", "sup", "nfo")
_SUPPLEMENT = "supplemental-metadata"
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_TAKEOUT_EDIT = re.compile(
    r"-(edited|effects|smile|mix|bearbeitet|bewerkt|edytowane|editado|editat|ha editado|modificato|modifié"
    r"|redigert|redigerad|muokattu|upraveno|изменено|編集済み|已修改)$"
)
_APPLE_VERSION = re.compile(r"^img_[eo](?=\d)")  # edited, or the original's adjustments
_DARKTABLE_VERSION = re.compile(r"_\d\d(?=\.\w+$)")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def split(name: str) -> tuple[str, str]:
    """The stem and the ending, folded."""
    stem, dot, ending = folded(name).rpartition(".")
    return (stem, ending) if dot and stem else (folded(name), "")


def own_keys(name: str) -> set[str]:
    stem, _ = split(name)
    original, number = _as_uploaded(name)
    return {
        folded(name),
        stem,
        f"whole/{folded(name)}",
        f"apple/{_APPLE_VERSION.sub('img_', stem)}",
        _takeout_key(original, number),
        _takeout_key(split(original)[0], number),
        _takeout_key(folded(name), ""),
    }


def followed_keys(name: str) -> set[str]:
    if name.startswith("._"):
        return {f"whole/{folded(name[2:])}"}
    stem, ending = split(name)
    if ending in _PICTURE_ENDINGS:
        return set()
    if ending == "json":
        return {stem, _takeout_key(*_takeout_subject(stem))}
    if ending == "aae":
        return {stem, f"apple/{_APPLE_VERSION.sub('img_', stem)}"}
    if ending == "xmp":
        return {stem, _DARKTABLE_VERSION.sub("", stem)}
    if ending in VIDEO_SIDECAR_ENDINGS:  # for a.en.srt and a.en.forced.srt
        return {stem, split(stem)[0], split(split(stem)[0])[0]}
    if ending == "mp":
        return {stem, folded(name)}  # for a.MP.jpg
    return {stem, stem.removesuffix("_hevc"), f"whole/{split(stem)[0]}"}  # for a.jpg.aux.xml


def names_in_full(name: str, picture: str) -> bool:
    """Whether a name that shares a key has a form that only a sidecar has, such as `a.jpg.txt`."""
    return folded(name).startswith((f"{folded(picture)}.", "._")) or _is_supplement(name)


def is_path_of(text: str, picture: str) -> bool:
    """Whether a text is the path of that file, on whichever system it was written."""
    return folded(text.replace("\\", "/").rpartition("/")[2]) == folded(picture)


def is_takeout_of(sidecar: str, title: str, picture: str) -> bool:
    """Whether a sidecar that shares a key is Takeout's for the picture. Its `title` parts long names."""
    subject, number = _takeout_subject(split(sidecar)[0])
    if len(subject) < _SHORTEST_CUT:
        return True
    original, own_number = _as_uploaded(picture)
    if own_number and own_number != number and _letters(title) != _letters(picture):
        return False
    is_whole = _letters(title).startswith(_letters(subject))
    told, stem = _letters(title if is_whole else subject), _letters(split(original)[0])
    if not (told.startswith(stem) or stem.startswith(told)):
        return False
    # A number that the picture lacks is for another of its name, unless the cut alone made the two alike.
    return bool(own_number or not number or len(folded(title)) > len(subject))


def _is_supplement(name: str) -> bool:
    """Whether it has a form that only Takeout gives, such as `a.jpg(1).json` or `a.jpg.suppl.json`."""
    stem, ending = split(name)
    subject, _ = _takeout_subject(stem)
    return ending == "json" and subject != stem and "." in subject


def _letters(name: str) -> str:
    """Takeout replaces some signs in a name, but not in its title."""
    return "".join(filter(str.isalnum, folded(name)))


def _numbered(stem: str) -> tuple[str, str]:
    parts = _NUMBERED.fullmatch(stem)
    assert parts
    return parts[1], parts[2] or ""


def _as_uploaded(name: str) -> tuple[str, str]:
    """The name that a file was uploaded under: `IMG-edited(1).jpg` is the second `img.jpg`."""
    stem, ending = split(name)
    stem, number = _numbered(stem)
    return f"{_TAKEOUT_EDIT.sub('', stem)}.{ending}", number


def _takeout_subject(stem: str) -> tuple[str, str]:
    """The name that a sidecar is about: `img.jpg.supplemental-metada(1)` is about the second `img.jpg`."""
    stem, number = _numbered(stem)
    start, dot, end = stem.rpartition(".")
    return (start if dot and _SUPPLEMENT.startswith(end) else stem), number


def _takeout_key(name: str, number: str) -> str:
    return f"takeout/{name[:_SHORTEST_CUT]}{number if len(name) < _SHORTEST_CUT else ''}"
