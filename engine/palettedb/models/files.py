"""Finds a model's files: in a folder, in Hugging Face's cache, or else by downloading them."""

import hashlib
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

# Neither code nor a pickle is ever fetched.
_PATTERNS = ["*.json", "*.safetensors", "*.model", "*.txt"]


def located(name: str, revision: str | None, may_download: bool = True) -> tuple[Path, str]:
    """The folder of a model, and its revision. A name that is an absolute path is a folder's."""
    if os.path.isabs(name):
        return Path(name), _digest(Path(name))
    wanted = {"revision": revision, "allow_patterns": _PATTERNS, "ignore_patterns": "*/*"}
    with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
        folder = Path(snapshot_download(name, local_files_only=not may_download, **wanted))
    return folder, folder.name


def _digest(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise OSError("that folder has no config.json" if folder.is_dir() else "there is no such folder")
    digest = hashlib.sha256()
    for path in sorted({*folder.glob("*config.json"), *folder.glob("*.safetensors")}):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
