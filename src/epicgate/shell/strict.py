"""Makes every line of a script count under `bash -e`.

`-e` ignores the failure of `a` in `a && b`, and of `! a`. macOS's bash 3.2 also ignores a failed `[[ ]]`,
`(( ))` or subshell. After each such statement we add a plain command that fails in the same way, so `set +e`
and `$?` keep their meaning.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from epicgate.shell.grammar import parse, text_of

_DEFINITION = b'epicgate_counts() { return "$1"; }; '
_COUNTS = b"epicgate_counts $?"
_BLOCKS = ("program", "do_group", "compound_statement", "subshell", "else_clause", "case_item")
_IGNORED_BY_BASH = re.compile(r"!\s|\[\[|\(")
_TEST = re.compile(r"(!\s+)?(\[|\(\(|(test|which|type|hash|command\s+-[vV])\s)")
# `parse` would move the offsets for the first two, and the grammar takes `[ -d / ]` for a division.
_MISREAD = re.compile(rb"[\x80-\xff]|(?<=\n)\\|(?<= )[/*%](?= )")
_JUMP = re.compile(r"(^|[;{(\n])\s*(exit|return|break|continue|false)\b[^;\n]*[;\s})]*$")


def strict(script: str) -> str:
    """Returns the script with those additions, on the same lines."""
    source = script.encode(errors="surrogateescape")
    root = parse(_MISREAD.sub(b"x", source).decode())
    additions = [each for statement in _statements(root) for each in _additions(statement)]
    # Of two at one place, the inner statement's comes later in the list and must end up first.
    for offset, text in sorted(additions, key=lambda each: -each[0]):
        source = source[:offset] + text + source[offset:]
    return (_DEFINITION + source).decode(errors="surrogateescape") if additions else script


def _statements(root: Node) -> Iterator[Node]:
    """Yields each statement that stands by itself: neither a condition, nor sent to the background."""
    nodes = [root]
    for node in nodes:
        in_body = node.type in _BLOCKS
        for child in node.children:
            in_body = in_body or child.type == "then"
            in_background = child.next_sibling is not None and child.next_sibling.type == "&"
            if (
                in_body
                and child.is_named
                and child.type != "comment"
                and not child.has_error
                and not in_background
            ):
                yield child
        nodes += (child for child in node.named_children if not child.is_error and not _is_arithmetic(child))


def _additions(statement: Node) -> list[tuple[int, bytes]]:
    """Returns what to insert for one statement, each with its offset."""
    chain = _and_chain(statement)
    # After a here-document's last line, nothing may follow on that line.
    counts = (b"\n" if _ends_in_heredoc(statement) else b"; ") + _COUNTS
    if len(chain) == 1:
        # The grammar hides the `&& b` of `a <<END && b` inside the here-document's node.
        line = text_of(statement).partition("\n")[0]
        hidden = _ends_in_heredoc(statement) and "&&" in line and not _JUMP.search(line.rpartition("&&")[2])
        ignored = chain[0].type == "list" or hidden or _IGNORED_BY_BASH.match(line)
        return [(statement.end_byte, counts)] if ignored else []
    if _JUMP.search(text_of(chain[-1])):  # `grep -q TODO a && exit 1` is an `if`
        return []
    action = next((each for each in chain if not _TEST.match(text_of(each))), chain[0])
    if action == chain[0]:
        return [(statement.end_byte, counts)]
    # So is `[ -f x ] && a && b`, of which only `a && b` counts.
    return [(action.start_byte, b"{ "), (statement.end_byte, counts + b"; }")]


def _and_chain(node: Node) -> list[Node]:
    """Returns the commands of `a && b && c`."""
    later: list[Node] = []
    while node.type == "redirected_statement" or any(child.type == "&&" for child in node.children):
        if node.type == "list":
            later.insert(0, node.children[-1])
        node = node.children[0]
    return [node, *later]


def _ends_in_heredoc(node: Node) -> bool:
    while node.children:
        node = node.children[-1]
    return node.type == "heredoc_end"


def _is_arithmetic(node: Node) -> bool:
    return bool(node.children) and node.children[0].type == "(("
