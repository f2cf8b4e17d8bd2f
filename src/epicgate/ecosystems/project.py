"""Reads a project's files for init and doctor. A file that cannot be read counts as empty."""

import os
import posixpath
import tomllib
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from typing import Any

import yaml

from epicgate.config import jsonc
from epicgate.config.globs import Globs, escape
from epicgate.config.text import read_text
from epicgate.errors import Invalid

_SIZE_LIMIT = 64 << 20
# Projects in these folders are samples, or somebody else's.
_NOT_OURS = (
    "!**/{example,fixture,sample,template,test,doc,demo,playground,bench,benche,benchmark}{,s}/",
    "!**/{node_modules,vendor,third_party,testdata}/",
)


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Reads every value as a string, so that 3.10 stays itself, and follows each `<<` key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for value in (self.construct_object(each) for key, each in node.value if key.value == "<<"):
            for base in reversed(value if isinstance(value, list) else [value]):
                merged |= mapping(base)
        merged |= super().construct_mapping(node, deep)
        merged.pop("<<", None)
        return merged


class ProjectFiles:
    """The files that git does not ignore. Answers are remembered, since init asks once for each package."""

    def __init__(self, root: str, files: Iterable[str]) -> None:
        self.root = root
        self.files = sorted(files)
        self.within = cache(self._within)
        self.matching = cache(self._matching)
        self.json = cache(self._json)

    def under(self, path: str) -> list[str]:
        """Returns the file at that path, or those in the folder there."""
        if not path:
            return self.files
        start, end = bisect_left(self.files, path), bisect_left(self.files, f"{path}0")  # 0 follows /
        return [each for each in self.files[start:end] if each[len(path) : len(path) + 1] in ("", "/")]

    def _within(self, folder: str) -> "ProjectFiles":
        inside = (path.removeprefix(f"{folder}/") for path in self.under(folder))
        return ProjectFiles(os.path.join(self.root, folder), inside) if folder else self

    def has(self, *paths: str) -> bool:
        """Says whether any of the paths is on disk, ignored or not."""
        return any(os.path.exists(os.path.join(self.root, path)) for path in paths)

    def _matching(self, *patterns: str) -> list[str]:
        globs = Globs(patterns)
        return globs.select(sorted({path for root in globs.roots() for path in self.under(root)}))

    def own_files(self, *patterns: str) -> list[str]:
        """Returns the matching files that are no samples, and not somebody else's."""
        return self.matching(*patterns, *_NOT_OURS, "!**/.*/")

    def folders_with(self, *names: str) -> list[str]:
        found = self.own_files(*(f"**/{name}" for name in names))
        return sorted({posixpath.dirname(path) for path in found if path.isprintable() and "\\" not in path})

    def outermost(self, names: tuple[str, ...]) -> list[str]:
        folders = self.folders_with(*names)
        return [f for f in folders if not any(f != o and (not o or f.startswith(f"{o}/")) for o in folders)]

    def upwards(self, folder: str) -> list[str]:
        """Returns the folder, and each that holds it up to the root."""
        return [folder, *self.upwards(posixpath.dirname(folder))] if folder.strip("/") else [""]

    def nearest(self, folder: str, *names: str) -> str | None:
        """Returns the first folder, from this one upwards, that holds one of these files."""
        holding = (up for up in self.upwards(folder) if self.has(*(posixpath.join(up, n) for n in names)))
        return next(holding, None)

    def settings(self, folder: str, *patterns: str) -> list[str]:
        """Returns the patterns of the files with such names, in this folder and above it."""
        found = self.matching(
            *(posixpath.join(escape(up), p) for up in self.upwards(folder) for p in patterns)
        )
        return list(map(escape, found))

    def toml(self, path: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text(path))
        except (ValueError, RecursionError):
            return {}

    def text(self, *paths: str) -> str:
        texts = []
        for path in paths:
            try:
                texts.append(read_text(os.path.join(self.root, path), _SIZE_LIMIT))
            except Invalid:
                continue
        return "\n".join(texts)

    def _json(self, path: str, *, comments: bool = False) -> dict[str, Any]:
        try:
            value = jsonc.parse(self.text(path), comments=comments, trailing_commas=comments)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}

    def package(self, folder: str = "") -> dict[str, Any]:
        return self.json(posixpath.join(folder, "package.json"))

    def package_table(self, *names: str, folder: str = "") -> dict[str, str]:
        tables = [table for table in map(self.package(folder).get, names) if isinstance(table, dict)]
        return {key: str(value) for table in tables for key, value in table.items()}

    def depends_on(self, name: str, folder: str = "") -> bool:
        return name in self.package_table("dependencies", "devDependencies", folder=folder)

    def yaml(self, path: str) -> dict[str, Any]:
        """Returns a YAML file's last document: pnpm's lockfile may begin with one about pnpm itself."""
        try:
            documents = list(yaml.load_all(self.text(path), _Loader))
        except (yaml.YAMLError, RecursionError):
            return {}
        return documents[-1] if documents and isinstance(documents[-1], dict) else {}


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Returns a setting that may be a list, one item, or a table of names as a list."""
    return list(value) if isinstance(value, list | dict) else [value] if value else []
