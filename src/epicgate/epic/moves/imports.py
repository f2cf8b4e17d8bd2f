"""Finds the JavaScript and TypeScript imports that a move broke."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config import jsonc
from epicgate.config.text import decode_loosely
from epicgate.epic.moves.pairing import FileVersion

_MODULES = (".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".json")
_IMPORTERS = (*_MODULES[:-1], ".astro", ".vue", ".svelte", ".mdx")
# TypeScript imports a module by the name that it will have once compiled.
_SOURCES = {".js": (".ts", ".tsx", ".d.ts"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
# Comments and other strings are matched too, so that an import quoted in one is passed over.
_IMPORT = re.compile(
    rf"""(?<![\w.$])(?:from\s*|import\s*|(?:import|require)\s*\(\s*(?:/\*[^*]*\*/\s*)?)(['"`])([^'"`\n]+)\1"""
    rf"|{_COMMENT}|{_STRING}|`(?:\\.|[^`\\])*`"
)


class StaleImport(NamedTuple):
    importer: str
    line: int
    specifier: str
    target: str  # the file that it used to lead to


class _Aliases(NamedTuple):
    base_url: str | None = None
    declared_in: str = ""
    paths: tuple[tuple[str, str], ...] = ()


def stale_imports(before: FileVersion, after: FileVersion, renames: dict[str, str]) -> list[StaleImport]:
    """Returns the imports in `after` that lead nowhere, and led somewhere before these renames."""
    was, now = _Resolver(before), _Resolver(after)
    origin = {new: old for old, new in renames.items()}
    importers = [path for path in after.content if path.endswith(_IMPORTERS)]
    stale = []
    for path, data in zip(importers, after.read(importers), strict=True):
        text = decode_loosely(data)
        for match in _IMPORT.finditer(text):
            if not match[2] or now.resolve(path, match[2]):
                continue
            target = was.resolve(origin.get(path, path), match[2])
            if target and (target in renames or (path in origin and target in after.content)):
                stale.append(StaleImport(path, text.count("\n", 0, match.start()) + 1, match[2], target))
    return stale


class _Resolver:
    """Follows relative imports, and the aliases of the nearest tsconfig.json or jsconfig.json."""

    def __init__(self, version: FileVersion) -> None:
        self._version = version
        self._aliases: dict[str, _Aliases] = {}

    def resolve(self, importer: str, specifier: str) -> str | None:
        for place in self._places(posixpath.dirname(importer), specifier.partition("?")[0]):
            stem, ending = posixpath.splitext(place)
            for path in (
                place,
                *(stem + source for source in _SOURCES.get(ending, ())),
                *(place + module for module in _MODULES),
                *(_join(place, f"index{module}") for module in _MODULES),
            ):
                if path in self._version.content:
                    return path
        return None

    def _places(self, folder: str, specifier: str) -> Iterator[str]:
        if specifier.partition("/")[0] in (".", ".."):
            yield _join(folder, specifier)
            return
        aliases = self._aliases_for(folder)
        for pattern, target in aliases.paths:
            start, star, end = pattern.partition("*")
            if specifier.startswith(start) and specifier.endswith(end) if star else specifier == pattern:
                matched = specifier.removeprefix(start).removesuffix(end)
                yield _join(aliases.base_url or aliases.declared_in, target.replace("*", matched))
        if aliases.base_url:
            yield _join(aliases.base_url, specifier)

    def _aliases_for(self, folder: str) -> _Aliases:
        if folder not in self._aliases:
            names = (_join(folder, name) for name in ("tsconfig.json", "jsconfig.json"))
            if config := next((name for name in names if name in self._version.content), None):
                self._aliases[folder] = self._read(config, _Aliases(), ())
            else:
                self._aliases[folder] = self._aliases_for(posixpath.dirname(folder)) if folder else _Aliases()
        return self._aliases[folder]

    def _read(self, config: str, aliases: _Aliases, seen: tuple[str, ...]) -> _Aliases:
        if config in seen or config not in self._version.content:
            return aliases
        folder = posixpath.dirname(config)
        try:
            (data,) = self._version.read([config])
            settings = jsonc.parse(decode_loosely(data), comments=True, trailing_commas=True)
            parents = settings.get("extends", [])
            for parent in [parents] if isinstance(parents, str) else parents:
                name = _join(folder, parent.removesuffix(".json") + ".json")
                aliases = self._read(name, aliases, (*seen, config))
            options = settings.get("compilerOptions", {})
            if "baseUrl" in options:
                aliases = aliases._replace(base_url=_join(folder, options["baseUrl"]))
            if "paths" in options:
                paths = tuple((name, str(to)) for name, targets in options["paths"].items() for to in targets)
                aliases = aliases._replace(declared_in=folder, paths=paths)
        except (ValueError, TypeError, AttributeError):  # a broken tsconfig is for tsc to report
            pass
        return aliases


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
