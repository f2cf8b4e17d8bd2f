"""Finds the commands that a check runs, through package scripts, Makefiles and shell scripts."""

import os
import re

from epicgate.config.model import Check
from epicgate.config.text import decode, read_or_empty
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.commands import launch
from epicgate.ecosystems.suites import ANY_LANGUAGE, INTERPRETERS, Suite
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import Call
from epicgate.shell.reader import read_calls

_LONGEST_SCRIPT = 100_000
_FILTERS = ("tee", "cat", "tail")


def suites() -> list[Suite]:
    return [ANY_LANGUAGE, *(each.suite for each in ecosystems() if each.suite)]


class CheckCommands:
    """The commands of one check, as the working tree has them."""

    def __init__(self, root: str, check: Check) -> None:
        self.all: list[str] = []  # wrappers too
        self.innermost: list[str] = []  # those that do the work, in order
        self.scripts: dict[str, bool] = {}  # each file that it runs, and whether that starts a known tool
        self._root = root
        self._followed: set[tuple[str, ...]] = set()
        self._follow(check.run, os.path.normpath(os.path.join(root, check.cwd)))

    def runs(self, kind: str) -> list[str]:
        """Returns its commands of a kind that a `Suite` names, such as "runners"."""
        pattern = "|".join(filter(None, (getattr(suite, kind) for suite in suites())))
        return [command for command in self.innermost if _starts(pattern, command)]

    def may_test(self) -> bool:
        """Says whether it runs a test runner, or something unknown that is named like one."""
        unknown = (command for command in self.innermost if not _is_known(command))
        return bool(self.runs("runners")) or any(
            map(sounds_like_tests, [*unknown, *self.runs("task_runners")])
        )

    def settings(self) -> list[str]:
        """Returns the patterns for the settings of its tools, which are all tools if some are hidden."""
        hidden = bool(self.runs("task_runners"))
        known = (each for suite in suites() for each in suite.settings.items())
        return [f"**/{files}" for tool, files in known if hidden or any(_starts(tool, c) for c in self.all)]

    def ends_with(self, kind: str) -> bool:
        """Says whether its last command is its only one of this kind, so a failure there skips nothing."""
        return self.runs(kind) == self.innermost[-1:]

    def _follow(self, run: str | tuple[str, ...], cwd: str) -> None:
        calls = read_calls(run, cwd, launch)
        for call, following in zip(calls, [*calls[1:], None], strict=False):
            if call.is_builtin or call.program in _FILTERS:
                continue
            command = " ".join([call.program, *call.words[1:]])
            self.all.append(command)
            leads_on = call.wraps or (following is not None and following.depth > call.depth)
            if not leads_on and not self._follow_file(call):
                self.innermost.append(command)

    def _follow_file(self, call: Call) -> bool:
        """Follows make or a shell script, and says whether the call was one."""
        if (key := (call.cwd, *call.words)) in self._followed:
            return False
        self._followed.add(key)
        given = Arguments(call.words[1:], "-C -f -j -o --import --require -r")
        if call.program in ("make", "gmake"):
            from epicgate.ecosystems.tasks import recipe_lines

            cwd = call.path(given.value("-C") or "")
            targets = [word for word in given.operands if "=" not in word]
            lines = recipe_lines(_text(os.path.join(cwd, given.value("-f") or "Makefile")), targets)
            for line in lines:
                self._follow(line, cwd)
            return bool(lines)
        interpreted = re.fullmatch(INTERPRETERS, call.program) and not given.has("-n -c -m -e --check")
        script = next(iter(given.operands), "") if interpreted else call.words[0]
        # The reader gives `sh a.sh` as a call of a.sh.
        if not os.path.isfile(call.path(script)) or not (interpreted or call.depth or "/" in script):
            return False
        text, before = _text(call.path(script)), len(self.all)
        is_shell = script.endswith(".sh") or bool(re.match(r"#!.*sh\b", text))
        if is_shell:
            self._follow(text, call.cwd)
        self.scripts[os.path.relpath(call.path(script), self._root)] = any(map(_is_known, self.all[before:]))
        return is_shell and bool(text)


def sounds_like_tests(text: str) -> bool:
    return re.search(r"(?<![a-z])(tests?|r?spec)(?![a-z])", text) is not None


def _is_known(command: str) -> bool:
    return any(
        _starts(tool, command) for suite in suites() for tool in (*suite.settings, suite.runners) if tool
    )


def _starts(pattern: str, command: str) -> bool:
    return re.match(rf"(?:{pattern})(?:\.[cm]?js)?(?: |$)", command) is not None


def _text(path: str) -> str:
    return decode(read_or_empty(path, _LONGEST_SCRIPT)) if os.path.isfile(path) else ""
