"""Splits a Python file into its parts. tree-sitter reads syntax that is newer than our own Python."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from epicgate.ecosystems.imports import text_in
from epicgate.ecosystems.parts import FUNCTION, IMPORT, STATEFUL, STATEMENT, Part, digest_of, words_in

_CACHED = re.compile(rb"(?i)@.*(cache|memo|once|lazy|singleton)")
_ASKS_ITSELF = re.compile(
    rb"(?: in |if not )self\.(\w+)|self\.(\w+)(?: is (?:not )?None|\.get\()|attr\(self, .(\w+)"
)
_FILLS_ITSELF = re.compile(rb"self\.(\w+)(?:\[.{0,200}\])? = ")
_GLOBAL = re.compile(rb"(?m)^\s*global \w")
_STORES = re.compile(
    rb"(?<![\w.])(\w+)(?:(?:\.\w+)?(?:\[.*\] =|\.(?:setdefault|append|add|update)\()|\.\w+ =) ?[^=]"
)


def parts(path: str, source: bytes) -> list[Part]:
    if not path.endswith(".py"):
        return []
    root = Parser(Language(tree_sitter_python.language())).parse(source).root_node
    if root.has_error:
        return []
    found = list(_parts_of(root, ""))
    outlasting = {"cls", *(part.name for part in found if part.kind != IMPORT and not part.owner)}
    lines = source.split(b"\n")

    def keeps_state(part: Part) -> bool:
        text = b"\n".join(lines[part.lines[0] - 1 : part.lines[1]])
        stored = (name.decode() for name in _STORES.findall(text))
        lazy = set(map(b"".join, _ASKS_ITSELF.findall(text))).intersection(_FILLS_ITSELF.findall(text))
        return bool(lazy or _CACHED.search(text) or _GLOBAL.search(text)) or not outlasting.isdisjoint(stored)

    return [part._replace(kind=STATEFUL) if part.runs and keeps_state(part) else part for part in found]


def _parts_of(block: Node, owner: str) -> Iterator[Part]:
    for node in block.named_children:
        inner, text = node.child_by_field_name("definition") or node, node.text or b""
        name, body = inner.child_by_field_name("name"), inner.child_by_field_name("body")
        if name and body and inner.type == "function_definition":
            signature = text[: body.start_byte - node.start_byte]
            first = body.named_children[0]
            docstring = (first.text or b"") if _is_docstring(first) else b""
            head, words = digest_of(signature + docstring), words_in(text.replace(docstring, b"", 1))
            lines = (node.start_point.row + 1, node.end_point.row + 1)
            yield Part(FUNCTION, owner, text_in(name), lines, digest_of(text), head, words, inner != node)
        elif name and body and inner.type == "class_definition":
            yield _statement(node, owner, text_in(name), text[: body.start_byte - node.start_byte])
            yield from _parts_of(body, f"{owner}.{text_in(name)}".lstrip("."))
        elif node.type in ("import_statement", "import_from_statement"):
            yield from _imports(node, owner)
        elif node.type in ("if_statement", "try_statement", "block") or node.type.endswith("_clause"):
            # To move a part under another condition is to change it.
            under = b"" if node.type == "block" else text.partition(b"\n")[0]
            for part in _parts_of(node, owner):
                digest, head = digest_of(under + part.digest), digest_of(under + part.head_digest)
                yield part._replace(digest=digest, head_digest=head)
        elif _is_docstring(node):
            yield _statement(node, owner, "__doc__", text)._replace(words=frozenset())
        elif node.type != "comment":
            yield _statement(node, owner, _assigned(node), text)


def _imports(node: Node, owner: str) -> Iterator[Part]:
    module = node.child_by_field_name("module_name")
    names = node.children_by_field_name("name")
    if not names:  # import *
        yield _statement(node, owner, "", node.text or b"")
    for name in names:
        bound = text_in(name.child_by_field_name("alias") or name).partition(".")[0]
        part = _statement(node, owner, bound, name.text or b"")
        source = f"{text_in(module) if module else ''} {text_in(name)}"
        yield part._replace(kind=IMPORT, digest=digest_of(source.encode()))


def _statement(node: Node, owner: str, name: str, text: bytes) -> Part:
    lines = (node.start_point.row + 1, node.end_point.row + 1)
    decorated = node.type == "decorated_definition"
    return Part(STATEMENT, owner, name, lines, digest_of(text), b"", words_in(text), decorated)


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.named_children[0].type == "string"


def _assigned(node: Node) -> str:
    """Returns the one name that a statement assigns to, or "" for any other statement."""
    inner = node.named_children[0] if node.type == "expression_statement" else node
    left, right = inner.child_by_field_name("left"), inner.child_by_field_name("right")
    single = inner.type.endswith("assignment") and not (right and right.type == "assignment")
    return text_in(left) if single and left and left.type == "identifier" else ""
