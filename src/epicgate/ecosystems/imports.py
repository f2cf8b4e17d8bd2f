"""Says which of a repository's files import which."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from epicgate.config.text import decode, read_or_empty
from epicgate.ecosystems import ecosystems


class Imports(NamedTuple):
    """What one file's text says about the code that it uses."""

    modules: list[str]  # as they are written
    mentions: list[str]  # strings, which may name a module or a script
    opaque: bool  # it starts programs or computes imports, so it may use more than it names
    # The (module, name, alias) of each name that it only passes on. "*" stands for all of a module's.
    forwards: Sequence[tuple[str, str, str]] = ()
    exports: Sequence[str] = ()  # the names that `export * from` it would pass on


class Modules:
    """Reads and resolves one language's imports, without running anything."""

    suffixes: tuple[str, ...] = ()  # of the files that `read` takes
    hosts: tuple[str, ...] = ()  # of the files that `locate` takes

    def read(self, path: str, source: bytes) -> Imports:
        raise NotImplementedError

    def resolve(self, importer: str, module: str) -> list[str]:
        """Returns the files that an import leads to."""
        raise NotImplementedError

    def mentioned(self, importer: str, text: str, opaque: bool) -> list[str]:
        """Returns the files that a string in the importer may name."""
        return []

    def locate(self, text: str) -> Iterable[tuple[int, str]]:
        """Returns the line and the module of each import, also in a file that only embeds the language."""
        return ()


class Files(Protocol):
    """One version of the tree."""

    @property
    def content(self) -> Mapping[str, str]: ...

    @property
    def read(self) -> Callable[[list[str]], Iterable[bytes]]: ...


class StaleImport(NamedTuple):
    importer: str
    line: int
    specifier: str
    target: str  # the file that it used to lead to


class ImportGraph:
    """Reads each file when it is first asked about.

    `known` gives an id for the bytes of each file that can be imported. `parsed` holds what was read from
    each id, and may be kept from one command to the next.
    """

    def __init__(self, root: str, known: Mapping[str, str], parsed: dict[str, Any] | None = None) -> None:
        self._root = root
        self._known = known
        self._parsed = {} if parsed is None else parsed
        self._languages = _languages(known, self._read)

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

    def _read(self, path: str) -> bytes:
        return read_or_empty(os.path.join(self._root, path))

    def _language_of(self, path: str) -> Modules | None:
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


def stale_imports(before: Files, after: Files, renames: Mapping[str, str]) -> list[StaleImport]:
    """Returns the imports in `after` that lead nowhere, and led somewhere before these renames."""

    def languages(files: Files) -> list[Modules]:
        return _languages(
            files.content, lambda path: b"".join(files.read([path] if path in files.content else []))
        )

    origin = {new: old for old, new in renames.items()}
    stale = []
    for was, now in zip(languages(before), languages(after), strict=True):
        importers = [path for path in after.content if path.endswith(now.hosts)]
        for path, source in zip(importers, after.read(importers), strict=True):
            for line, module in now.locate(decode(source)):
                for target in (
                    [] if now.resolve(path, module) else was.resolve(origin.get(path, path), module)
                ):
                    if target in renames or (path in origin and target in after.content):
                        stale.append(StaleImport(path, line, module, target))
    return stale


def _languages(known: Collection[str], read: Callable[[str], bytes]) -> list[Modules]:
    return [modules for each in ecosystems() if (modules := each.modules(known, read))]


def matches(grammar: Callable[[], object], query: str, source: bytes) -> list[dict[str, Node]]:
    """Returns the nodes that each match of the query captures, by their names."""
    language, compiled = _compiled(grammar, query)
    found = QueryCursor(compiled).matches(Parser(language).parse(source).root_node)
    return [{name: nodes[0] for name, nodes in captured.items()} for _, captured in found]


def text_in(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _compiled(grammar: Callable[[], object], query: str) -> tuple[Language, Query]:
    language = Language(grammar())
    return language, Query(language, query)
