"""Defines what narrow asks a tool and what it answers, with the helpers that selectors share."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from epicgate.config.commands import Run, placeholders
from epicgate.config.model import Check
from epicgate.config.text import decode, read_or_empty
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.commands import calls
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.shell.reader import read_calls

if TYPE_CHECKING:
    from epicgate.ecosystems.records import TestRecord

Key = TypeVar("Key", bound=Hashable)

_LAUNCHERS = ("npx", "bunx", "uv", "poetry", "pdm", "python", "python3")
_TEST_FOLDER = r"(^|/)(tests?|specs?|e2e|__tests__)/"
_DATA_FOLDER = r"(^|/)_*(fixtures?|testdata|test_data|mocks|snapshots)_*/"


class Inquiry(NamedTuple):
    """A question to a check's tool about a change. Paths are from the repository root."""

    root: str
    check: Check
    files: Mapping[str, str]  # all that git does not ignore, each with an id for its bytes
    changed: Sequence[str]  # deleted ones too
    ask: Callable[[Sequence[str]], str]  # runs a program as the check would, and returns what it prints
    ask_about_layout: Callable[[Sequence[str]], str]  # the same, if only files' names and settings decide it
    committed: Callable[[str], bytes]  # a file's bytes at HEAD, or none
    memory: dict[str, Any]  # kept for the next inquiry, by the ids in `files`
    record: "TestRecord | None" = None  # of what each test ran

    def command(self, program: str) -> tuple[list[str], list[str]]:
        """Splits the check's `narrow` line into the words that start `program`, and its options."""
        for words in simple_commands(self.check.narrow or ""):
            for at, word in enumerate(words, 1):
                if posixpath.basename(word).partition(".")[0] == program:
                    return words[:at], [word for word in words[at:] if word != "{selected}"]
        raise Untrusted(f"its `narrow` line does not call {program} itself")

    def text(self, path: str) -> str:
        return decode(self.source(path))

    def source(self, path: str) -> bytes:
        """Returns a file's bytes, which are empty if it cannot be read."""
        return read_or_empty(posixpath.join(self.root, path))

    def section(self, places: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """Returns the first that exists of these sections of TOML or INI files in the check's folder."""
        import configparser
        import tomllib

        for name, section in places:
            text = self.text(self.from_root(name))
            try:
                if name.endswith(".toml"):
                    table = tomllib.loads(text)
                    for key in section.split("."):
                        table = table[key]
                    return dict(table)
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read_string(text)
                return dict(parser[section])
            except KeyError:
                continue
            except (ValueError, TypeError, configparser.Error) as error:
                raise Untrusted(f"{name} cannot be read") from error
        return {}

    def inside(self, path: str) -> str:
        """Spells a path from the check's folder."""
        return posixpath.relpath(f"/{path}", f"/{self.check.cwd}")

    def from_root(self, path: str) -> str:
        """Spells from the root a path that is absolute, or relative to the check's folder."""
        found = posixpath.relpath(posixpath.join(self.root, self.check.cwd, path), self.root)
        return "" if found == "." else found


class Related(NamedTuple):
    """The part of a check that a change can affect."""

    arguments: dict[str, str]  # by the file that each stands for; "" spells the file's own path
    total: int  # how many different arguments would make up the whole check
    unit: str  # what one argument is
    unreached: dict[str, str]  # the changed files that no part of the check looks at, each with the reason
    empty_exit: int | None = None  # how the tool ends if it finds nothing to run
    options: tuple[str, ...] = ()  # more arguments, so that it runs under the whole check's settings
    reached: Mapping[str, set[str]] = {}  # the test files that import each changed file
    suite: frozenset[str] = frozenset()  # all the test files
    unseen: frozenset[str] = frozenset()  # those that may use the change in a way that no record shows
    # With a record of what each test ran, a part can be single tests.
    size: int = 0  # how many of `total` it holds, if that is not the number of arguments
    skip: tuple[str, ...] = ()  # the tests and test functions in the named files that it leaves out
    left_for_done: int = 0  # how many affected tests the budget left out
    basis: str = ""  # how it was chosen


class Untrusted(Exception):
    """No selection can be trusted for this change, so the whole check must run. The message says why."""


def related(inquiry: Inquiry) -> Related:
    """Returns the part of the check that the change can affect, or raises Untrusted."""
    return next(each for each in ecosystems() if inquiry.check.select in each.selectors).related(inquiry)


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """Returns the changed files that one of the `selective_calls` does not look at, each with the reason."""
    owner = next(each for each in ecosystems() if posixpath.basename(program[-1]) in each.selective_tools)
    return owner.left_out(inquiry, program, arguments)


def selective_calls(root: str, cwd: str, run: Run) -> list[tuple[str, list[str], list[str]]]:
    """Returns the folder, the program's words and the arguments of each call, if every tool is known."""
    tools = {tool for each in ecosystems() for tool in each.selective_tools}
    found = []
    for words, folder, *_ in calls(root, cwd, run):
        names = map(posixpath.basename, words if posixpath.basename(words[0]) in _LAUNCHERS else words[:1])
        if (end := next((at for at, name in enumerate(names, 1) if name in tools), None)) is None:
            return []
        found.append((folder, list(words[:end]), list(words[end:])))
    return found


def warm_keeper(root: str, cwd: str, run: Run) -> Ecosystem | None:
    """Returns the ecosystem that can keep this line's program running, if the line starts only one."""
    found = list(calls(root, cwd, run))
    program = posixpath.basename(found[0].words[0]) if len(found) == 1 else ""
    tool = " ".join([program, *(f"{{{name}}}" for name in placeholders(run))])
    return next((each for each in ecosystems() if tool in each.warm_tools), None)


def selection_keys(run: Run) -> dict[str, str]:
    """Suggests `select` and `narrow` for a command that runs a test suite, or else returns nothing."""
    selectors = {tool: line for each in ecosystems() for tool, line in each.selectors.items()}
    for words in simple_commands(run):
        for end, tool in enumerate(map(posixpath.basename, words), 1):
            arguments = selectors.get(tool)
            if arguments and ("test" in words or not arguments.startswith("test ")):
                return {"select": tool, "narrow": f"{shlex.join(words[:end])} {arguments}"}
    return {}


def simple_commands(run: Run) -> list[list[str]]:
    """Returns the words of every outermost command that may run."""
    return [list(call.words) for call in read_calls(run, "/") if call.depth == 0 and call.program != ">"]


def reachable(edges: Mapping[Key, Iterable[Key]], starts: Iterable[Key]) -> set[Key]:
    """Returns the starts, and all that any number of edges lead to from them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def nearest(path: str, folders: Collection[str]) -> str | None:
    """Returns the deepest of the folders that is or holds the path. The root is ""."""
    while path and path not in folders:
        path = posixpath.dirname(path)
    return path if path in folders else None


def folders_of(files: Iterable[str], name: str) -> set[str]:
    """Returns the folders that hold a file of this name."""
    return {posixpath.dirname(path) for path in files if path == name or path.endswith(f"/{name}")}


def blind_tests(
    importers: Mapping[str, set[str]], opaque: Iterable[str], tests: set[str], unimported: str | None = None
) -> set[str]:
    """Returns the tests that may run any source, since they or their helpers are opaque.

    A source that no test imports may also be loaded by opaque code in its own top folder, as a plugin is.
    """
    near = unimported.partition("/")[0] + "/" if unimported and "/" in unimported else ""
    loaders = (
        path
        for path in opaque
        if path in tests
        or is_test_support(path)
        or (unimported and (path.startswith(near) or "/" not in path))
    )
    return reachable(importers, loaders) & tests


def is_test_support(path: str) -> bool:
    return bool(re.search(_TEST_FOLDER, path))


def is_test_data(path: str) -> bool:
    return bool(re.search(_DATA_FOLDER, path))
