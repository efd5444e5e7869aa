"""The pictures in a folder."""

from pathlib import Path

from PIL import Image


def paths_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in Image.registered_extensions())


def files_in(folder: Path) -> dict[str, Path]:
    """By id."""
    return {path.relative_to(folder).as_posix(): path for path in paths_in(folder)}
