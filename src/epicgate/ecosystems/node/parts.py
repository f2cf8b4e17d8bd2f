"""Splits a JavaScript or TypeScript file into its parts. A function has the name that V8 gives it."""

from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from epicgate.ecosystems.imports import text_in
from epicgate.ecosystems.node.imports import NodeModules
from epicgate.ecosystems.parts import FUNCTION, STATEMENT, Part, digest_of, words_in

_FUNCTIONS = (
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "arrow_function",
    "function_expression",
)


def parts(path: str, source: bytes) -> list[Part]:
    if not path.endswith(NodeModules.suffixes):
        return []
    plain = path.endswith("ts")  # only there is `<T>x` a cast
    grammar = tree_sitter_typescript.language_typescript if plain else tree_sitter_typescript.language_tsx
    root = Parser(Language(grammar())).parse(source).root_node
    return [] if root.has_error else list(_parts_of(root, ""))


def _parts_of(block: Node, owner: str) -> Iterator[Part]:
    for node in block.named_children:
        inner, text = node.child_by_field_name("declaration") or node, node.text or b""
        if inner.type == "lexical_declaration" and inner.named_child_count == 1:
            inner = inner.named_children[0]
        named, body = inner.child_by_field_name("name"), inner.child_by_field_name("body")
        name = text_in(named) if named and named.type.endswith("identifier") else ""
        if name and body and body.type == "class_body":
            yield _part(STATEMENT, "", name, text[: body.start_byte - node.start_byte])
            yield from _parts_of(body, name)
        elif name and (inner.child_by_field_name("value") or inner).type in _FUNCTIONS:
            yield _part(FUNCTION, owner, owner if name == "constructor" else name, text)
        elif node.type != "comment":
            yield _part(STATEMENT, owner, name, text)


def _part(kind: str, owner: str, name: str, text: bytes) -> Part:
    return Part(kind, owner, name, (0, 0), digest_of(text), b"", words_in(text))
