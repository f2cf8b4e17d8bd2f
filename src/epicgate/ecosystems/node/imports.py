"""Finds the files that a JavaScript or TypeScript module imports, without running it."""

import os
import posixpath
import re
from collections.abc import Collection
from functools import cached_property

import tree_sitter_typescript

from epicgate.config import jsonc
from epicgate.config.text import decode_loosely
from epicgate.ecosystems.node.manifest import read_package, section
from epicgate.ecosystems.syntax import Imports, matches, text_in

_QUERY = """
(import_statement source: (string (string_fragment) @module))
(export_statement "*" source: (string (string_fragment) @source))
(export_statement (namespace_export (_) @alias) source: (string (string_fragment) @source))
(export_statement (export_clause (export_specifier name: (_) @name alias: (_)? @alias))
  source: (string (string_fragment) @source))
(export_statement (export_clause (export_specifier) @export) !source)
(export_statement declaration: (_ name: (_) @export))
(export_statement declaration: (_ (variable_declarator name: (_) @export)))
(import_require_clause source: (string (string_fragment) @module))
(call_expression function: (import) arguments: (arguments . (string (string_fragment) @module)))
(call_expression function: (identifier) @_callee (#eq? @_callee "require")
  arguments: (arguments . (string (string_fragment) @module)))
"""
_OPAQUE = re.compile(
    rb"""["'](node:)?(child_process|worker_threads|execa|tinyexec|cross-spawn|zx)["']"""
    rb"""|\b(import|require)\(\s*[\w`]"""
)


class NodeModules:
    """Follows relative paths, tsconfig's `paths` and the names of the repository's own packages."""

    suffixes = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")

    def __init__(self, root: str, known: Collection[str]) -> None:
        self._root = root
        self._known = known
        self._aliases: dict[str, list[tuple[str, str]]] = {}

    def read(self, path: str, source: bytes) -> Imports:
        plain = path.endswith("ts")  # only there is `<T>x` a cast
        grammar = tree_sitter_typescript.language_typescript if plain else tree_sitter_typescript.language_tsx
        modules, forwards, exports = set(), [], []
        for found in matches(grammar, _QUERY, source):
            words = {name: text_in(node) for name, node in found.items()}
            if "module" in words:
                modules.add(words["module"])
            elif "source" in words:
                name = words.get("name", "*")
                forwards.append((words["source"], name, words.get("alias", name)))
            else:
                exports += re.findall(r"[\w$]+", words["export"])
        # An importer gives a default export any name that it likes.
        modules.update(module for module, _, alias in forwards if alias == "default")
        return Imports(sorted(modules), [], bool(_OPAQUE.search(source)), forwards, exports)

    def resolve(self, importer: str, module: str) -> list[str]:
        folder, module = posixpath.dirname(importer), module.partition("?")[0]
        if module.startswith("."):
            return self._first_file([posixpath.join(folder, module)])
        places = []
        for pattern, target in (*self._aliases_in(folder), *self._packages):
            start, star, end = pattern.partition("*")
            if module == pattern or (star and module.startswith(start) and module.endswith(end)):
                places.append(target.replace("*", module[len(start) : len(module) - len(end)]))
        return self._first_file(places)

    def mentioned(self, importer: str, text: str, opaque: bool) -> list[str]:
        return []

    def _first_file(self, places: list[str]) -> list[str]:
        for place in places:
            stem = re.sub(r"\.[cm]?jsx?$", "", place)  # TypeScript is imported by its output's name
            endings = (f"{index}{suffix}" for index in ("", "/index") for suffix in (*self.suffixes, ".d.ts"))
            for path in map(posixpath.normpath, (place, *(stem + ending for ending in endings))):
                if path in self._known:
                    return [path]
        return []

    def _aliases_in(self, folder: str) -> list[tuple[str, str]]:
        """Returns the `paths` of each tsconfig.json from this folder up, the nearest first."""
        if folder not in self._aliases:
            try:
                with open(os.path.join(self._root, folder, "tsconfig.json"), "rb") as file:
                    table = jsonc.parse(decode_loosely(file.read()), comments=True, trailing_commas=True)
            except (OSError, ValueError, RecursionError):
                table = None
            options = section(table, "compilerOptions") if isinstance(table, dict) else {}
            base = posixpath.join(folder, str(options.get("baseUrl", ".")))
            self._aliases[folder] = [
                (pattern, posixpath.join(base, str(target)))
                for pattern, targets in section(options, "paths").items()
                for target in (targets if isinstance(targets, list) else [])
            ] + (self._aliases_in(posixpath.dirname(folder)) if folder else [])
        return self._aliases[folder]

    @cached_property
    def _packages(self) -> list[tuple[str, str]]:
        """Maps each package's name to its sources, since what it exports is usually built from them."""
        folders = [posixpath.dirname(path) for path in self._known if f"/{path}".endswith("/package.json")]
        return [
            (f"{name}{rest}", posixpath.join(folder, sources) + rest)
            for folder in folders
            if (name := read_package(os.path.join(self._root, folder)).get("name"))
            for sources in ("src", ".")
            for rest in ("", "/*")
        ]
