"""Parses bash with tree-sitter."""

import re
from functools import cache
from importlib.machinery import PathFinder

from tree_sitter import Language, Node, Parser


def parse(line: str) -> Node:
    if not line.isascii():
        # The grammar gives what follows `{` or `{1..` to C's isdigit, which can crash on a wide character.
        line = re.sub(r"\{\d*(?:\.\.\d*)?(?=[^\0-\xff])", r"\g<0>''", line, flags=re.ASCII)
    # The grammar takes a backslash that starts a line, as in `\rm`, for a continuation of the line before.
    return _parser().parse(line.replace("\n\\", "\n \\").encode(errors="surrogatepass")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _parser() -> Parser:
    return Parser(Language(_bash()))


def _bash() -> object:
    """Loads the compiled grammar alone. Its package imports importlib.resources, a third of our budget."""
    package = PathFinder.find_spec("tree_sitter_bash")
    folders = package.submodule_search_locations if package else None
    binding = PathFinder.find_spec("tree_sitter_bash._binding", folders) if folders else None
    if binding and binding.loader and (module := binding.loader.create_module(binding)):
        binding.loader.exec_module(module)
        return module.language()

    import tree_sitter_bash

    return tree_sitter_bash.language()
