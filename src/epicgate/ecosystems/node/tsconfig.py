"""Reads tsconfig.json, with all that it extends."""

import posixpath
import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

from epicgate.config import jsonc
from epicgate.config.globs import BadGlob, Globs
from epicgate.config.text import decode
from epicgate.ecosystems.node.manifest import section

TYPED = "**/*.{ts,tsx,mts,cts}"


class Tsconfigs:
    """Reads the configs of one version of the tree. A missing or broken one is empty: tsc will report it."""

    def __init__(self, files: Collection[str], read: Callable[[str], bytes]) -> None:
        self._files = files
        self._read = read
        self._parsed: dict[str, dict[str, Any]] = {}
        self._aliases: dict[str, list[tuple[str, str]]] = {}

    def chain(self, path: str) -> list[str]:
        """Returns the config and each that it extends. An earlier one overrides a later one."""
        found, waiting = [], [path]
        while waiting:
            if (file := waiting.pop()) not in found:
                found.append(file)
                bases = self.own(file).get("extends", [])
                for base in bases if isinstance(bases, list) else [bases]:
                    waiting += self._base(posixpath.dirname(file), str(base))
        return found

    def own(self, path: str) -> dict[str, Any]:
        """Returns what one file says itself."""
        if path not in self._parsed:
            try:
                table = jsonc.parse(decode(self._read(path)), comments=True, trailing_commas=True)
            except (ValueError, RecursionError):
                table = None
            self._parsed[path] = table if isinstance(table, dict) else {}
        return self._parsed[path]

    def options(self, path: str) -> dict[str, Any]:
        tables = (section(self.own(file), "compilerOptions") for file in reversed(self.chain(path)))
        return {key: value for table in tables for key, value in table.items()}

    def references(self, path: str) -> list[str]:
        listed = self.own(path).get("references")
        paths = (
            [each.get("path") for each in listed if isinstance(each, dict)]
            if isinstance(listed, list)
            else []
        )
        joined = (_join(posixpath.dirname(path), str(each)) for each in paths)
        return [each if each.endswith(".json") else _join(each, "tsconfig.json") for each in joined]

    def named_files(self, path: str) -> set[str]:
        """Returns the TypeScript files that the config names itself. What they import is checked too."""

        def listed(key: str) -> list[str] | None:
            for file in self.chain(path):
                if isinstance(entries := self.own(file).get(key), list):
                    joined = (_placed(path, file, str(each)) for each in entries)
                    return [each for each in joined if not re.match(r"/|\.\.", each)]
            return None

        files, include = listed("files"), listed("include")
        if files is None and include is None:
            include = [posixpath.dirname(path) or "."]
        try:
            patterns = Globs([*(include or []), *(f"!{each}" for each in listed("exclude") or [])])
        except BadGlob:
            return set()
        return {*patterns.select(self._typed), *self._typed.intersection(files or [])}

    def aliases_in(self, folder: str) -> list[tuple[str, str]]:
        """Returns each pattern and its target that an import in this folder may mean, the nearest first."""
        if folder not in self._aliases:
            configs = [_join(folder, name) for name in ("tsconfig.json", "jsconfig.json")]
            configs = [path for path in configs if path in self._files]
            # Vite's templates keep the aliases in a config that tsconfig.json only refers to.
            configs += [
                each
                for path in configs
                for each in self.references(path)
                if posixpath.dirname(each) == folder
            ]
            above = self.aliases_in(posixpath.dirname(folder)) if folder.strip("/") else []
            self._aliases[folder] = [*(alias for path in configs for alias in self._aliases_of(path)), *above]
        return self._aliases[folder]

    @cached_property
    def packages(self) -> list[tuple[str, str]]:
        """Returns the name and the folder of each of the repository's own packages."""
        manifests = (path for path in self._files if f"/{path}".endswith("/package.json"))
        named = ((self.own(path).get("name"), posixpath.dirname(path)) for path in manifests)
        return [(name, folder) for name, folder in named if name and isinstance(name, str)]

    @cached_property
    def _typed(self) -> set[str]:
        return set(Globs([TYPED]).select(self._files))

    def _aliases_of(self, path: str) -> list[tuple[str, str]]:
        def declaring(key: str) -> str:
            return next((f for f in self.chain(path) if key in section(self.own(f), "compilerOptions")), "")

        options = self.options(path)
        base = _placed(path, declaring("baseUrl"), str(options["baseUrl"])) if "baseUrl" in options else ""
        anchor = f"{base}/" if base else declaring("paths")
        aliases = [
            (pattern, _placed(path, anchor, str(target)))
            for pattern, targets in section(options, "paths").items()
            for target in (targets if isinstance(targets, list) else [])
        ]
        return [*aliases, ("*", f"{base}/*")] if base else aliases

    def _base(self, folder: str, name: str) -> list[str]:
        """Returns the file that `extends` names: a path, or one in our own or an installed package."""
        if name.startswith("."):
            places = [_join(folder, name)]
        else:
            places = [
                _join(home, name[len(package) + 1 :])
                for package, home in self.packages
                if f"{name}/".startswith(f"{package}/")
            ]
            places += [_join(home, f"node_modules/{name}") for home in (folder, "")]
        files = (each for place in places for each in (place, f"{place}.json", _join(place, "tsconfig.json")))
        return next(([each] for each in files if self.own(each)), [])


def _placed(config: str, declaring: str, path: str) -> str:
    """Spells from the root a path that `config` has from the file `declaring`."""
    if path.startswith("${configDir}"):
        return _join(posixpath.dirname(config), path.replace("${configDir}", "."))
    return _join(posixpath.dirname(declaring), path)


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
