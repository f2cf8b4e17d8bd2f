"""Searches source code with tree-sitter, which reads any version of a language, and half-written files."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor


class Imports(NamedTuple):
    """This is what one file's text says about the code that it uses."""

    modules: list[str]  # as they are written
    mentions: list[str]  # strings, which may name a module or a script
    opaque: bool  # it starts programs or computes imports, so it may use more than it names
    # The (module, name, alias) of each name that it only passes on. "*" stands for all of a module's.
    forwards: Sequence[tuple[str, str, str]] = ()
    exports: Sequence[str] = ()  # the names that `export * from` it would pass on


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
