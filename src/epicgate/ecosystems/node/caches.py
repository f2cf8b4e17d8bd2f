"""`tsc --build` skips a project whose own files look older than its build info, whatever else has changed.

`eslint --cache` goes by each file's own time and size, although a rule may read the files that it imports.
"""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator
from hashlib import sha256
from typing import Any

from epicgate.ecosystems.caches import CacheContext, Clearing, ToolCache, files_under, names_program, text_of

_SOURCES = (
    ".ts",
    ".tsx",
    ".mts",
    ".cts",
    ".js",
    ".jsx",
    ".mjs",
    ".cjs",
    ".json",
    ".vue",
    ".svelte",
    ".astro",
)
_RESOLUTION = r"/(package|[tj]sconfig[^/]*)\.json$"  # these decide what an import means
_BUILD_INFO = ".tsbuildinfo"
_OUTPUT_SETTING = r'"(?:outDir|tsBuildInfoFile)"\s*:\s*"(?:\$\{configDir\}/)?([^"]+)"'
_CACHE_LOCATION = r"""eslint[^\n]*--cache-location[= ]+[\\"']*([^\s\\"']+)"""
# These have rules that look at other files, and a shared config may bring in either.
_ACROSS_FILES = r"typescript-eslint|eslint-plugin-import|eslint-config(?!-prettier)"


def _read_since(cache: str, is_known: Callable[[str], bool]) -> list[str] | None:
    """An incremental build's info has the hash of each file that it read."""
    versions = _read_build_info(cache)[0] if cache.endswith(_BUILD_INFO) else {}
    new = [path for path in versions if not is_known(path)]
    return new if versions and all(_version_of(path) == versions[path] for path in new) else None


def _version_of(source: str) -> str:
    return sha256(text_of(source).encode()).hexdigest()


def _builds(words: list[str]) -> bool:
    return names_program(words, "tsc", "vue-tsc", "tsgo") and not {"-b", "--build"}.isdisjoint(words)


def _stale_build_info(context: CacheContext) -> Clearing:
    return Clearing([path for path in _build_infos(context) if _would_miss(path, context)])


def _build_info_read(context: CacheContext, opened: Collection[str], log: str) -> Clearing:
    return Clearing([path for path in opened if path.endswith(_BUILD_INFO)])


def _build_infos(context: CacheContext) -> set[str]:
    """Finds the build info beside each tsconfig, and in the output folders that any of them names."""
    configs = [path for path in context.files if path.endswith(".json") and "tsconfig" in path]
    settings = {
        name for path in configs for name in re.findall(_OUTPUT_SETTING, text_of(f"{context.root}/{path}"))
    }
    places = {".", *settings, *(os.path.dirname(name) for name in settings)}
    folders = {
        os.path.normpath(os.path.join(context.root, os.path.dirname(c), p)) for c in configs for p in places
    }
    return {
        f"{folder}/{name}"
        for folder in folders
        if os.path.isdir(folder) and os.access(folder, os.R_OK)
        for name in os.listdir(folder)
        if name.endswith(_BUILD_INFO)
    }


def _would_miss(build_info: str, context: CacheContext) -> bool:
    try:
        built_at = os.stat(build_info).st_mtime
    except OSError:
        return False
    versions, roots = _read_build_info(build_info)
    changed = {change.path: change.now for change in context.changes}
    if any(re.search(_RESOLUTION, path) for path in changed):
        return True
    noticed = {path for path, now in changed.items() if path in roots and (not now or now.mtime > built_at)}
    if not versions:  # it is not incremental, and has kept only the names of its own files
        return bool(changed.keys() - noticed) or (not context.observed and _packages_changed(context))
    # It does not ask whether a file that looks older than the build, as after `mv`, was part of it.
    arrived = (path for path, before, now in context.changes if not before and now and now.mtime <= built_at)
    if not all(path in versions for path in arrived):
        return True
    suspects = (path for path in versions if path in changed or _changed_since(path, context.since_ns))
    return any(_version_of(path) != versions[path] for path in suspects if path not in noticed)


def _read_build_info(path: str) -> tuple[dict[str, str], set[str]]:
    import json

    try:
        info = json.loads(text_of(path))
        return _files_of(info.get("program", info), os.path.dirname(path))
    except (ValueError, LookupError, TypeError, AttributeError):  # a format that we do not know
        return {}, set()


def _files_of(info: Any, folder: str) -> tuple[dict[str, str], set[str]]:
    """Returns the hash of each file that the build read, and the project's own files."""
    names = info.get("fileNames", [])
    paths = [os.path.normpath(os.path.join(folder, name)) for name in names]
    versions = {
        path: each if isinstance(each, str) else each["version"]
        for name, path, each in zip(names, paths, info.get("fileInfos", []), strict=True)
        if name.startswith(".")  # the others are the compiler's own
    }
    roots = set()
    for root in info.get("root", []):  # a name, a file's number, or a range of numbers
        if isinstance(root, str):
            roots.add(os.path.normpath(os.path.join(folder, root)))
        else:
            first, last = root if isinstance(root, list) else (root, root)
            roots.update(paths[first - 1 : last])
    return versions, roots


def _changed_since(path: str, since_ns: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns >= since_ns
    except OSError:
        return True


def _packages_changed(context: CacheContext) -> bool:
    types = (
        path for path in _installed_files(context) if path.endswith((".ts", ".mts", ".cts", "/package.json"))
    )
    return any(_changed_since(path, context.since_ns) for path in types)


def _installed_files(context: CacheContext) -> Iterator[str]:
    folders = {context.root, *context.folders_with("package.json")}
    return files_under(*(f"{folder}/node_modules" for folder in folders))


def _stale_eslint_cache(context: CacheContext) -> Clearing:
    if not (caches := _eslint_caches(context)):
        return Clearing()
    if _lints_across_files(context):
        stale = bool(context.changes) or (not context.observed and _packages_changed(context))
    else:
        stale = any(change.looks_unchanged for change in context.changes)
    return Clearing(caches if stale else ())


def _eslint_cache_read(context: CacheContext, opened: Collection[str], log: str) -> Clearing:
    if not any("/eslint/" in path for path in opened) or not _lints_across_files(context):
        return Clearing()
    return Clearing([path for path in _eslint_caches(context) if path in opened])


def _eslint_caches(context: CacheContext) -> list[str]:
    found = set()
    for folder in {context.cwd, *context.folders_with("package.json")}:
        named = re.findall(_CACHE_LOCATION, f"{context.line}\n{text_of(f'{folder}/package.json')}")
        for place in (os.path.normpath(os.path.join(folder, name)) for name in (".eslintcache", *named)):
            found.update([place] if os.path.isfile(place) else glob.glob(f"{glob.escape(place)}/.cache_*"))
    return sorted(found)


def _lints_across_files(context: CacheContext) -> bool:
    manifests = (text_of(f"{folder}/package.json") for folder in context.folders_with("package.json"))
    return any(re.search(_ACROSS_FILES, text) for text in manifests)


TSC = ToolCache("tsc", _SOURCES, _stale_build_info, _builds, _build_info_read, read_since=_read_since)
ESLINT = ToolCache("eslint", _SOURCES, _stale_eslint_cache, relied_on=_eslint_cache_read)
CACHES = (TSC, ESLINT)
