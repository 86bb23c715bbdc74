"""Build hook: copies the browser libraries of package.json into static/vendor and compiles translations."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BROWSER_FILES = {
    "idiomorph": ["dist/idiomorph.esm.js", "LICENSE"],
    "socket.io-client": ["dist/socket.io.esm.min.js", "LICENSE"],
    "swagger-ui-dist": ["swagger-ui-bundle.js", "swagger-ui.css", "LICENSE"],
}


class BuildAssets(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "wheel":
            copy_browser_libraries(Path(self.root))
            compile_translations(Path(self.root))


def copy_browser_libraries(root: Path) -> None:
    subprocess.run(["deno", "install", "--frozen", "--quiet"], cwd=root, check=True)
    for package, files in BROWSER_FILES.items():
        folder = root / "static" / "vendor" / package
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copy(root / "node_modules" / package / file, folder)


def compile_translations(root: Path) -> None:
    for source in root.glob("webapp/**/*.po"):
        with source.open("rb") as po, source.with_suffix(".mo").open("wb") as mo:
            write_mo(mo, read_po(po))
