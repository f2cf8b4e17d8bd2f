"""Says which files decide what a check demands: its tests, their fixtures, and its tools' settings."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Suite(NamedTuple):
    """What one ecosystem knows of them. Each file pattern is a glob for a name in any folder."""

    tests: str = ""  # the files that hold tests which a runner can be told to run alone
    support: str = ""  # the other files that only tests use
    runners: str = ""  # a regex for the start of a command that runs tests
    type_checkers: str = ""  # the same, for those whose errors are read one by one
    task_runners: str = ""  # the same, for those that run commands which we cannot see
    settings: Mapping[str, str] = {}  # the files that a command reads, by a regex for its start
    suppression: str = "(?!)"  # a regex for a line that turns a tool off for its whole file
    missing_name: str = "(?!)"  # a regex for an error about a missing name, which is its last group
    mix: Callable[[str, str, str], str | None] = lambda name, code, demands: None
    """For a file that holds both code and demands, returns one version's code with another's demands.

    It is given the file's name and the two texts, and returns None for any other file.
    """


ANY_LANGUAGE = Suite(
    support="{test,tests,__tests__,spec,testdata,fixtures,__fixtures__,__snapshots__,__mocks__}/",
    task_runners=r"just|task|mise|rake",
    settings={
        r"g?make": "{Makefile,makefile,GNUmakefile,*.mk}",
        r"just": "{justfile,Justfile,.justfile}",
        r"task": "Taskfile.{yml,yaml}",
        r"mise": "{,.}mise.toml",
        r"rake|rspec|bundle": "{Rakefile,.rspec}",
        r"phpunit": "phpunit.xml*",
    },
    missing_name=r"(?:undefined method|uninitialized constant|No such file or directory:?) [`']?([\w./-]+)",
)
INTERPRETERS = r"python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php"


def swap_blocks(opening: str, code: str, demands: str) -> str | None:
    """Returns `code` with the blocks of `demands` in place of its own, or None if neither has any.

    A block starts at a match of `opening`, which ends with its first brace.
    """
    (rest, own), (_, theirs) = _cut_blocks(opening, code), _cut_blocks(opening, demands)
    if not (own or theirs):
        return None
    return code if own == theirs else "\n".join([rest, *theirs, ""])


_BRACE = re.compile(r"""//[^\n]*|/\*.*?\*/|r(#+)".*?"\1|"(?:\\.|[^"\\])*"|'\\?.'|[{}]""", re.DOTALL)


def _cut_blocks(opening: str, text: str) -> tuple[str, list[str]]:
    blocks = []
    while found := re.search(opening, text):
        depth, end = 1, len(text)
        for token in _BRACE.finditer(text, found.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                end = token.end()
                break
        blocks.append(text[found.start() : end])
        text = text[: found.start()] + text[end:]
    return text, blocks
