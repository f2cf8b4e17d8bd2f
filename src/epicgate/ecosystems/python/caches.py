"""Python's bytecode, mypy and ruff take a file for unchanged if its time, and perhaps its size, are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from epicgate.ecosystems.caches import CacheContext, Clearing, ToolCache, files_under, text_of

_SETTINGS = ("pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml")
_CACHE_FOLDER = r"""cache[-_]dir\s*[= ]\s*["']?([^\s"']+)"""
# A configured folder may be shared with other tools, so only these files in it are the tool's.
_OWN_FILES = {"mypy": r"/\d+\.\d+/(.*\.meta\.\w+|cache[.\w]*\.db[-\w]*)$", "ruff": r"/\d+\.\d+\.\d+/\d+$"}


def _stale_bytecode(context: CacheContext) -> Clearing:
    """Returns the bytecode of each changed source, pytest's too, unless it was compiled after the change."""
    prefix = context.environment.get("PYTHONPYCACHEPREFIX")
    changed: dict[str, dict[str, int]] = defaultdict(dict)
    for path, before, now in context.changes:
        folder, name = os.path.split(path)
        if now:
            # A file that arrived with its folder keeps an old ctime.
            unknown = context.during_run or (before is not None and now.ctime_ns < context.since_ns)
            caches = os.path.join(context.cwd, prefix + folder) if prefix else f"{folder}/__pycache__"
            changed[caches][name.partition(".")[0]] = 2**63 if unknown else now.ctime_ns
    stale = []
    for folder, ctimes in changed.items():
        with suppress(OSError), os.scandir(folder) as entries:
            compiled = ((entry, ctimes.get(entry.name.partition(".")[0])) for entry in entries)
            stale += [
                e.path for e, at in compiled if at and e.name.endswith(".pyc") and e.stat().st_mtime_ns <= at
            ]
    return Clearing(stale)


def _stale_cache(tool: str, context: CacheContext) -> Clearing:
    # Which modules exist decides ruff's order of imports, and is not in the key of its cache.
    came_or_went = tool == "ruff" and not all(change.before and change.now for change in context.changes)
    if not (came_or_went or any(change.looks_unchanged for change in context.changes)):
        return Clearing()
    files = files_under(*set(_cache_folders(tool, context)))
    return Clearing([path for path in files if re.search(_OWN_FILES[tool], path)])


def _cache_folders(tool: str, context: CacheContext) -> Iterator[str]:
    for folder in {context.root, context.cwd, *context.folders_with(*_SETTINGS)}:
        settings = "\n".join([context.line, *(text_of(f"{folder}/{name}") for name in _SETTINGS)])
        named = [*re.findall(_CACHE_FOLDER, settings), context.environment.get(f"{tool.upper()}_CACHE_DIR")]
        for name in filter(None, named):
            # Only a folder that its tool has tagged as a cache, whatever the setting was meant for.
            path = os.path.join(folder, os.path.expanduser(os.path.expandvars(name)))
            if os.path.exists(f"{path}/CACHEDIR.TAG"):
                yield path
        yield f"{folder}/.{tool}_cache"


BYTECODE = ToolCache("bytecode", (".py",), _stale_bytecode, reads_ignored=True)
MYPY = ToolCache("mypy", (".py", ".pyi"), partial(_stale_cache, "mypy"), reads_ignored=True)
RUFF = ToolCache("ruff", (".py", ".pyi", ".ipynb"), partial(_stale_cache, "ruff"))
CACHES = (BYTECODE, MYPY, RUFF)
