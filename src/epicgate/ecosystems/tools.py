"""Says which ecosystem answers narrow's questions about each tool, and imports it only when it is asked."""

import posixpath
import shlex
from importlib import import_module

from epicgate.config.commands import Run, simple_commands
from epicgate.ecosystems.node.calls import calls
from epicgate.ecosystems.related import Inquiry, Related

# Each is a function of that name in its ecosystem's related.py, or coverage.py.
_SELECTORS = {"pytest": "python", "vitest": "node", "jest": "node", "cargo": "cargo", "go": "go"}
_COVERAGE = {"tsc": "node", "node": "node", "cargo": "cargo", "go": "go", "mypy": "python", "ruff": "python"}
_LAUNCHERS = ("npx", "bunx", "uv", "poetry", "pdm", "python", "python3")
_NARROW_LINES = {
    "pytest": "pytest {selected}",
    "vitest": "vitest run {selected}",
    "jest": "jest --runTestsByPath {selected}",
    "cargo": "cargo test {selected}",
    "go": "go test {selected}",
}


def selection_keys(run: Run) -> dict[str, str]:
    """Suggests `select` and `narrow` for a command that runs a test suite, or else returns nothing."""
    for words in simple_commands(run):
        for at, word in enumerate(words):
            tool = posixpath.basename(word)
            if tool in _NARROW_LINES and (" test " not in _NARROW_LINES[tool] or "test" in words):
                return {
                    "select": tool,
                    "narrow": shlex.join(words[: at + 1]) + _NARROW_LINES[tool][len(tool) :],
                }
    return {}


def related(inquiry: Inquiry) -> Related:
    """Returns the part of the check that the change can affect, or raises Untrusted."""
    tool = str(inquiry.check.select)
    answer: Related = getattr(import_module(f"{__package__}.{_SELECTORS[tool]}.related"), tool)(inquiry)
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
    function = getattr(import_module(f"{__package__}.{_COVERAGE[tool]}.coverage"), tool)
    return dict(function(inquiry, program, arguments))
