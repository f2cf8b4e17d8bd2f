"""Lists the calls that a command makes, through every wrapper around them."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from epicgate import __version__
from epicgate.shell.calls import Call, Launcher, Script, Unwrapped
from epicgate.shell.wrappers import unwrap

_MOST_CALLS = 2000  # past this, a script inside another script is not read
_MOST_CACHED = 200


def read_calls(
    run: str | Sequence[str], cwd: str, launch: Launcher | None = None, *, live: bool = False
) -> list[Call]:
    """Lists every call that a shell line, or a list of arguments, may make in the absolute folder `cwd`.

    Every branch is taken, and a wrapper comes before what it runs. `launch` opens the wrappers that belong
    to a language's tools. With `live`, our own environment and the files on disk fill in variables and
    wildcards. Otherwise the shell's part of the answer depends on the text alone, and is cached.
    """
    follower = _Follower(launch, live)
    outermost = Call(tuple(run), cwd) if not isinstance(run, str) else Script(run, Call((), cwd, depth=-1))
    follower.follow([outermost] if run else [], ())
    return follower.calls


def programs(run: str | Sequence[str], cwd: str, launch: Launcher | None = None) -> list[Call]:
    """Lists the calls that do the command's work: no wrapper, redirection or shell builtin."""
    return [call for call in read_calls(run, cwd, launch) if not call.wraps and not call.is_builtin]


def split_commands(script: str, cwd: str, env: Mapping[str, str] = {}) -> list[Call]:
    """Cuts a script at its top-level line ends, `;` and `&&`. Each call's `text` is the command as written.

    `cd`, `export` and assignments are not listed: they give later commands their `cwd` and `env`. A command
    that needs the shell, such as a pipeline or an `if`, stays whole and has no `words`.
    """
    from epicgate.shell.walker import top_level_commands

    return top_level_commands(script, cwd, env)


def use_cache(root: str, saved: bytes | None, keep: Callable[[bytes], None]) -> None:
    """Remembers lines that are read below `root`, so that a later process need not load the parser.

    `saved` is what an earlier process gave to `keep`.
    """
    global _cache
    _cache = _LineCache(root, saved, keep)


class _LineCache:
    def __init__(self, root: str, saved: bytes | None, keep: Callable[[bytes], None]) -> None:
        self._root, self._keep = os.path.join(root, ""), keep
        # An editable install changes the code without changing the version.
        with os.scandir(os.path.dirname(__file__)) as files:
            self._code = [__version__, *sorted(file.stat().st_mtime_ns for file in files if file.is_file())]
        self._lines: dict[str, list[Call]] = {}
        with suppress(ValueError, TypeError, AttributeError):  # a damaged cache is only a slower start
            code, lines = json.loads(saved or "")
            for key, calls in lines.items() if code == self._code else ():
                self._lines[key] = [Call(tuple(words), *rest)._replace(locks=()) for words, *rest in calls]

    def covers(self, cwd: str) -> bool:
        """The folder / stands for anywhere, when only a line's words matter."""
        return os.path.join(cwd, "").startswith(self._root) or (cwd == "/" and os.path.isdir(self._root))

    def read(self, line: str, cwd: str, env: Mapping[str, str]) -> list[Call]:
        key = json.dumps([line, cwd, dict(env)])
        if (calls := self._lines.get(key)) is None:
            from epicgate.shell.walker import outermost_calls

            calls = outermost_calls(line, cwd, env, live=False)
            self._lines = dict([*self._lines.items(), (key, calls)][-_MOST_CACHED:])
            self._keep(json.dumps([self._code, self._lines]).encode())
        return calls


_cache: _LineCache | None = None


class _Follower:
    def __init__(self, launch: Launcher | None, live: bool) -> None:
        self.calls: list[Call] = []
        self._launch, self._live = launch, live

    def follow(self, items: Sequence[Call | Script], callers: tuple[object, ...]) -> None:
        """Lists the items' calls. `callers` are the scripts being read, so one that calls itself ends."""
        pending = list(reversed(items))
        while pending:
            item = pending.pop()
            if isinstance(item, Script):
                caller = (item.caller.cwd, item.caller.words[:3] or item.line)
                if caller not in callers and (len(self.calls) < _MOST_CALLS or len(callers) < 2):
                    self.follow(list(self._in_script(item)), (*callers, caller))
                continue
            itself, inner = self._open(item)
            if itself is None or itself.program != item.program:
                self.calls.append(item._replace(wraps=True))
                itself = itself and itself._replace(depth=item.depth + 1)
            if itself:
                self.calls.append(itself)
            for each in reversed(inner):
                pending.append(each if isinstance(each, Script) else each._replace(depth=item.depth + 1))

    def _open(self, call: Call) -> Unwrapped:
        if call.wraps:  # a function of the script's own
            return call, []
        return (self._launch and self._launch(call)) or unwrap(call)

    def _in_script(self, script: Script) -> Iterator[Call]:
        line, caller = script
        if _cache and not self._live and _cache.covers(caller.cwd):
            calls = _cache.read(line, caller.cwd, caller.env)
        else:
            from epicgate.shell.walker import outermost_calls

            calls = outermost_calls(line, caller.cwd, caller.env, self._live)
        for call in calls:
            certain = call.certain and caller.certain
            yield call._replace(certain=certain, locks=caller.locks, depth=caller.depth + 1)
