"""All that epicgate knows of each language and its tools.

Other code asks through `ecosystems()` and the modules in this folder. Only an ecosystem imports its own
subfolder, and `lint-imports` holds that.
"""

import re
from functools import cache
from importlib import import_module

from epicgate.ecosystems.protocol import Ecosystem

NAMES = ("node", "python", "cargo", "go")  # each is a subfolder that defines ECOSYSTEM


@cache
def ecosystems() -> tuple[Ecosystem, ...]:
    return tuple(import_module(f"{__name__}.{name}").ECOSYSTEM for name in NAMES)


def is_cache(path: str, *, of_builds: bool = False) -> bool:
    """Says whether the path is, or lies in, a tool's cache: something that is no input and is made again.

    With `of_builds`, those caches count too that are made again but can still decide a result.
    """
    return _cache_pattern(of_builds).search(path) is not None


def is_installed(path: str) -> bool:
    """Says whether the path is, or lies in, a folder of installed packages."""
    return not install_folders().isdisjoint(path.split("/"))


@cache
def install_folders() -> frozenset[str]:
    return frozenset(name for each in ecosystems() for name in each.install_folders)


def check_environment() -> dict[str, str]:
    """Returns the variables that keep a check from asking questions, and from installing by itself."""
    own = {name: value for each in ecosystems() for name, value in each.check_environment.items()}
    return {"CI": "true", **own}


@cache
def _cache_pattern(of_builds: bool) -> re.Pattern[str]:
    names = [name for each in ecosystems() for name in each.cache_names]
    if of_builds:
        names += (name for each in ecosystems() for name in each.build_cache_names)
    return re.compile(f"(^|/)({'|'.join(names)})(/|$)")
