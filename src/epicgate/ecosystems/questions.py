"""Passes narrow's questions about a tool to its ecosystem, whose code is imported only then.

An ecosystem's __init__.py names the tools that it can answer for. SELECTORS has each function in its
related.py, with the usual arguments of a `narrow` line. COVERAGE has each function in its coverage.py.
"""

import posixpath
import shlex
from importlib import import_module

from epicgate.config.commands import Run, simple_commands
from epicgate.ecosystems import cargo, go, node, python
from epicgate.ecosystems.node.calls import calls
from epicgate.ecosystems.related import Inquiry, Related

_FOLDERS = (node, python, cargo, go)
_SELECTORS = {tool: folder for folder in _FOLDERS for tool in folder.SELECTORS}
_COVERAGE = {tool: folder for folder in _FOLDERS for tool in folder.COVERAGE}
_LAUNCHERS = ("npx", "bunx", "uv", "poetry", "pdm", "python", "python3")


def selection_keys(run: Run) -> dict[str, str]:
    """Suggests `select` and `narrow` for a command that runs a test suite, or else returns nothing."""
    for words in simple_commands(run):
        for end, tool in enumerate(map(posixpath.basename, words), 1):
            arguments = _SELECTORS[tool].SELECTORS[tool] if tool in _SELECTORS else None
            if arguments and ("test" in words or not arguments.startswith("test ")):
                return {"select": tool, "narrow": f"{shlex.join(words[:end])} {arguments}"}
    return {}


def related(inquiry: Inquiry) -> Related:
    """Returns the part of the check that the change can affect, or raises Untrusted."""
    tool = str(inquiry.check.select)
    answer: Related = getattr(import_module(f"{_SELECTORS[tool].__name__}.related"), tool)(inquiry)
    return answer


def known_calls(root: str, cwd: str, run: Run) -> list[tuple[str, list[str], list[str]]]:
    """Returns the folder, the program's words and the arguments of each call, if every tool is known."""
    found = []
    for folder, words in calls(root, cwd, run):
        names = list(
            map(posixpath.basename, words if posixpath.basename(words[0]) in _LAUNCHERS else words[:1])
        )
        if (end := next((at for at, name in enumerate(names, 1) if name in _COVERAGE), None)) is None:
            return []
        found.append((folder, words[:end], words[end:]))
    return found


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """Returns the changed files that one call does not look at, each with the reason."""
    tool = posixpath.basename(program[-1])
    function = getattr(import_module(f"{_COVERAGE[tool].__name__}.coverage"), tool)
    return dict(function(inquiry, program, arguments))
