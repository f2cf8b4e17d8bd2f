"""Says which of a repository's files import which. It reads Python, JavaScript and TypeScript."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from epicgate.ecosystems.node.imports import NodeModules
from epicgate.ecosystems.python.imports import PythonModules
from epicgate.ecosystems.syntax import Imports


class ImportGraph:
    """Reads each file when it is first asked about.

    `known` gives an id for the bytes of each file that can be imported. `parsed` holds what was read from
    each id, and may be kept from one command to the next.
    """

    def __init__(self, root: str, known: Mapping[str, str], parsed: dict[str, Any] | None = None) -> None:
        self._root = root
        self._known = known
        self._parsed = {} if parsed is None else parsed
        self._languages = (PythonModules(root, known), NodeModules(root, known))

    def imported_by(self, path: str, mentions: bool = False, forwarded: bool = True) -> set[str]:
        """Returns the files that this one imports, and if asked, those that its strings name."""
        found: set[str] = set()
        if language := self._language_of(path):
            imports = self._imports_in(path)
            for module in (*imports.modules, *(each[0] for each in imports.forwards if forwarded)):
                found.update(language.resolve(path, module))
            for text in imports.mentions if mentions else ():
                found.update(language.mentioned(path, text, imports.opaque))
        return found - {path}

    def forwards(self, path: str, used: str) -> list[tuple[str, str]]:
        """Returns the name and alias of all that the file takes from `used`, if it only passes them on."""
        language, forwards = self._language_of(path), self._imports_in(path).forwards
        if not (language and forwards) or used in self.imported_by(path, mentions=True, forwarded=False):
            return []
        return [(name, alias) for module, name, alias in forwards if used in language.resolve(path, module)]

    def exports(self, path: str, earlier: bytes) -> set[str]:
        """Returns the names that the file exports or that its `earlier` bytes did, if all are known."""
        language = self._language_of(path)
        versions = [self._imports_in(path), *([language.read(path, earlier)] if language and earlier else [])]
        names = {
            name for each in versions for name in (*each.exports, *(alias for *_, alias in each.forwards))
        }
        return set() if "*" in names else names

    def is_opaque(self, path: str) -> bool:
        """Says whether the file starts programs or computes imports, and so may use any other."""
        return self._imports_in(path).opaque

    def importers(self, files: Iterable[str]) -> dict[str, set[str]]:
        """Returns these files and all that they use, each with those of them that use it directly."""
        importers: dict[str, set[str]] = {path: set() for path in files}
        waiting = list(importers)
        for path in waiting:
            for used in self.imported_by(path, mentions=True):
                if used not in importers:
                    waiting.append(used)
                importers.setdefault(used, set()).add(path)
        return importers

    def _language_of(self, path: str) -> PythonModules | NodeModules | None:
        return next((each for each in self._languages if path.endswith(each.suffixes)), None)

    def _imports_in(self, path: str) -> Imports:
        key, language = self._known.get(path, path), self._language_of(path)
        full = os.path.join(self._root, path)
        if language and key not in self._parsed and os.path.isfile(full) and os.access(full, os.R_OK):
            with open(full, "rb") as file:
                self._parsed[key] = tuple(language.read(path, file.read()))
        return Imports(*self._parsed.get(key, ([], [], False)))


def imported_by(root: str, files: Iterable[str], known: Collection[str]) -> dict[str, set[str]]:
    """Returns, for each of `files`, those among `known` that it imports directly."""
    graph = ImportGraph(root, {path: path for path in known})
    return {path: graph.imported_by(path) for path in files}
