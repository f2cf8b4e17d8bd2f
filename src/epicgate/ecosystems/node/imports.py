"""Finds the files that a JavaScript or TypeScript module imports, without running it."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

import tree_sitter_typescript

from epicgate.ecosystems.imports import Imports, Modules, matches, text_in
from epicgate.ecosystems.node.tsconfig import Tsconfigs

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
_SUFFIXES = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")
_ENDINGS = (*_SUFFIXES, ".d.ts", ".json")  # that an import may leave out
# TypeScript imports a module by the name that it will have once compiled.
_SOURCES = {".js": (".ts", ".tsx", ".d.ts"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
# Comments and other strings are matched too, so that an import quoted in one is passed over.
_IMPORT = re.compile(
    rf"""(?<![\w.$])(?:from\s*|import\s*|(?:import|require)\s*\(\s*(?:/\*[^*]*\*/\s*)?)(['"`])([^'"`\n]+)\1"""
    rf"|{_COMMENT}|{_STRING}|`(?:\\.|[^`\\])*`"
)


class NodeModules(Modules):
    """Follows relative paths, tsconfig's aliases and the names of the repository's own packages."""

    suffixes = _SUFFIXES
    hosts = (*_SUFFIXES, ".astro", ".vue", ".svelte", ".mdx")

    def __init__(self, known: Collection[str], read: Callable[[str], bytes]) -> None:
        self._known = known
        self._configs = Tsconfigs(known, read)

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

    def locate(self, text: str) -> Iterator[tuple[int, str]]:
        line, counted = 1, 0
        for match in _IMPORT.finditer(text):
            if match[2]:
                line, counted = line + text.count("\n", counted, match.start()), match.start()
                yield line, match[2]

    def resolve(self, importer: str, module: str) -> list[str]:
        for place in self._places(posixpath.dirname(importer), module.partition("?")[0]):
            stem, ending = posixpath.splitext(place := posixpath.normpath(place))
            for path in (
                place,
                *(stem + source for source in _SOURCES.get(ending, ())),
                *(place + ending for ending in _ENDINGS),
                *(posixpath.normpath(f"{place}/index{ending}") for ending in _ENDINGS),
            ):
                if path in self._known:
                    return [path]
        return []

    def _places(self, folder: str, module: str) -> Iterator[str]:
        if module.partition("/")[0] in (".", ".."):
            yield posixpath.join(folder, module)
            return
        for pattern, target in (*self._configs.aliases_in(folder), *self._packages):
            start, star, end = pattern.partition("*")
            if module == pattern or (star and module.startswith(start) and module.endswith(end)):
                yield target.replace("*", module[len(start) : len(module) - len(end)])

    @cached_property
    def _packages(self) -> list[tuple[str, str]]:
        """Maps each package's name to its sources, since what it exports is usually built from them."""
        return [
            (f"{name}{rest}", posixpath.join(folder, sources) + rest)
            for name, folder in self._configs.packages
            for sources in ("src", ".")
            for rest in ("", "/*")
        ]
