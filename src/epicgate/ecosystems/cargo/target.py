"""Finds out whether cargo keeps its builds outside the tree.

cargo trusts files' times, and gives two copies of a workspace the same place in such a folder. A build of
other bytes there would then pass for the working tree's own.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from epicgate.ecosystems.caches import text_of

FOLDER_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_SETTING = re.compile(r"""(?m)^[^#\n]*\b(?:target|build)-dir\s*=\s*["']([^"'\n]+)""")


def builds_outside(root: str, files: Iterable[str], environments: Iterable[Mapping[str, str]]) -> bool:
    """Says whether a variable, a settings file or a link sends any crate's build out of `root`."""
    crates = [Path(root, path).parent for path in files if f"/{path}".endswith("/Cargo.toml")]
    if not crates:
        return False
    places = [crate / "target" for crate in crates]
    homes = {folder / ".cargo" for crate in crates for folder in (crate, *crate.parents)}
    for env in environments:
        homes.add(Path(env.get("CARGO_HOME") or os.path.expanduser("~/.cargo")))
        places += (Path(root, env[name]) for name in FOLDER_VARIABLES if env.get(name))
    for home in homes:
        for named in _SETTING.findall(text_of(f"{home}/config.toml") + "\n" + text_of(f"{home}/config")):
            places.append(
                home.parent / named.replace("{workspace-root}", root).replace("{cargo-cache-home}", "/")
            )
    return any(not Path(os.path.realpath(place)).is_relative_to(root) for place in places)
