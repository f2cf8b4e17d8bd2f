"""Finds the files that a Python module imports, without running it or knowing its sys.path."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator

import tree_sitter_python

from epicgate.ecosystems.imports import Imports, Modules, matches, text_in

_QUERY = """
(import_statement name: [(dotted_name) @module (aliased_import name: (dotted_name) @module)])
(import_from_statement module_name: (_) @source
  name: [(dotted_name) @name (aliased_import name: (dotted_name) @name alias: (_) @alias)])
(import_from_statement module_name: (_) @source (wildcard_import))
(string_content) @string
"""
_NAMES = "(identifier) @name"
_OPAQUE = re.compile(
    rb"\b(subprocess|pexpect|runpy|pytester|testdir|script_runner|os\.(system|popen)|import_module|__import__"
    rb"|spec_from_file_location|iter_modules|walk_packages|entry_points)\b"
)
_MENTION = re.compile(r"\.*\w[\w./:-]{0,200}")


class PythonModules(Modules):
    """Any folder that is no package may be on sys.path, so a file has a name from each one above it."""

    suffixes = (".py",)

    def __init__(self, known: Collection[str], read: Callable[[str], bytes]) -> None:
        self._files = {path for path in known if path.endswith(".py")}
        self._named: dict[str, list[str]] = {}
        for path in self._files:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for depth in range(len(parts)):
                if not depth or "/".join([*parts[:depth], "__init__.py"]) not in self._files:
                    self._named.setdefault(".".join(parts[depth:]), []).append(path)

    def read(self, path: str, source: bytes) -> Imports:
        modules: set[str] = set()
        mentions: set[str] = set()
        forwards = []
        used = _used_names(source) if path.endswith("__init__.py") else None
        for found in matches(tree_sitter_python.language, _QUERY, source):
            words = {name: text_in(node) for name, node in found.items()}
            if "module" in words:  # `import a.b` binds `a` too
                modules.update(_prefixes(words["module"]))
            elif "name" in words:
                module = f"{words['source'].removesuffix('.')}.{words['name']}"
                if used is None or (alias := words.get("alias", words["name"])) in used:
                    modules.add(module)
                else:
                    forwards.append((module, words["name"], alias))
            elif "source" in words:
                modules.add(words["source"])
            elif _MENTION.fullmatch(words["string"]):
                mentions.add(words["string"])
        return Imports(sorted(modules), sorted(mentions), bool(_OPAQUE.search(source)), forwards)

    def resolve(self, importer: str, module: str) -> list[str]:
        """Returns the files for the longest part of a dotted name that is a module."""
        name = module.lstrip(".")
        if not (level := len(module) - len(name)):
            return next(filter(None, map(self._named.get, _prefixes(name))), [])
        folder = posixpath.join(importer, *[".."] * level)
        bases = (posixpath.join(folder, part.replace(".", "/")) for part in (*_prefixes(name), ""))
        files = (posixpath.normpath(base + ending) for base in bases for ending in ("/__init__.py", ".py"))
        return next(([path] for path in files if path in self._files), [])

    def mentioned(self, importer: str, text: str, opaque: bool) -> list[str]:
        """Returns the files that a string may name, as in `patch("a.b.c")` or `python -m a`."""
        if text.endswith(".py"):
            return [path for path in self._files if f"/{path}".endswith(f"/{text.lstrip('./')}")]
        if opaque and text.endswith("."):  # the start of a computed name
            return [path for name, paths in self._named.items() if name.startswith(text) for path in paths]
        name = text.partition(":")[0]
        if opaque:
            return [*self.resolve(importer, name), *self._named.get(f"{name}.__main__", [])]
        # A single word is far more often just a word.
        return next(
            (self._named[each] for each in _prefixes(name) if "." in each and each in self._named), []
        )


def _used_names(source: bytes) -> set[str]:
    """Returns the names that stand anywhere but in an import."""
    nodes = (found["name"] for found in matches(tree_sitter_python.language, _NAMES, source))
    return {
        text_in(each)
        for each in nodes
        if each.parent and each.parent.type not in ("dotted_name", "aliased_import")
    }


def _prefixes(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]
