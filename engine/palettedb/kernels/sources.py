"""A digest of the source code that goes into a kernel."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^ *from palettedb\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read(file: Path) -> tuple[bytes, tuple[Path, ...]]:
    """A source file's digest, and the files of this package that it imports."""
    source, imported = file.read_bytes(), []
    for module, names in _IMPORT.findall(source):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        imported += [path.with_suffix(".py"), path / "__init__.py"]
        imported += [path / f"{name.decode()}.py" for name in re.findall(rb"\w+", names) if path.is_dir()]
    return hashlib.sha256(source).digest(), tuple(filter(Path.is_file, imported))


@cache
def source_key(file: Path) -> str:
    """Changes with the file, and with all that it imports from this package, however indirectly."""
    reached, waiting = {file}, [file]
    while waiting:
        waiting += (new := set(_read(waiting.pop())[1]) - reached)
        reached |= new
    return hashlib.sha256(b"".join(sorted(_read(each)[0] for each in reached))).hexdigest()[:16]
