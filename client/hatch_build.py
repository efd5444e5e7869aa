"""Adds palettedb_core, which lies outside this folder in the repository but inside it in an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludeCore(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if not (root / "palettedb_core").is_dir():
            build_data["force_include"][str(root.parent / "core" / "palettedb_core")] = "palettedb_core"
