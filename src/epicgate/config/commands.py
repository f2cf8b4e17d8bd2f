"""Reads a check's `run`: fills its placeholders, and finds the programs that it needs."""

import os
import re
import shlex
from collections.abc import Callable, Sequence

from epicgate.shell.calls import UNKNOWN
from epicgate.shell.reader import read_calls
from epicgate.shell.wrappers import SHELLS

Run = str | tuple[str, ...]

_PLACEHOLDER = re.compile(r"(?<!\$)\{(files|file|stem)\}")
_MARK = re.compile(rf"""{_PLACEHOLDER.pattern}|\\['"\\$()]|\$\(|['"()]|(?<!\S)#""")


def placeholders(run: Run) -> set[str]:
    return {name for word in ([run] if isinstance(run, str) else run) for name in _PLACEHOLDER.findall(word)}


def selected_as_files(run: Run) -> Run:
    """Respells {selected} as {files}, since what a selection gives is passed in just the same way."""
    if isinstance(run, str):
        return run.replace("{selected}", "{files}")
    return tuple(word.replace("{selected}", "{files}") for word in run)


def check_placeholders(run: Run) -> None:
    """Raises ValueError where a file's name could not arrive as one literal argument."""
    used = placeholders(run)
    if "files" in used and len(used) > 1:
        raise ValueError("{files} runs once for all files, and {file} and {stem} once for each; use one kind")
    if not isinstance(run, str) and any("{files}" in word and word != "{files}" for word in run):
        raise ValueError("{files} must be an item of its own in a list of arguments")
    if isinstance(run, str) and used and "`" in run:
        raise ValueError("a file's name cannot be quoted safely beside backticks; write $(...) for them")
    if used and any(_gives_names_to_a_shell(call.words) for call in read_calls(run, "/")):
        raise ValueError(
            "a nested shell would read file names as code; pass them as arguments: "
            "sh -c 'tool \"$@\"' sh {files}"
        )


def _gives_names_to_a_shell(words: Sequence[str]) -> bool:
    """Looks at every word, since the shell may stand behind a wrapper that we do not know, such as ssh."""
    for index, word in enumerate(words):
        option = index > 1 and re.fullmatch(r"-[a-z]*c", words[index - 1])
        in_shell = option and any(os.path.basename(earlier) in SHELLS for earlier in words[:index])
        if placeholders(word) and (in_shell or "eval" in words[:index]):
            return True
    return False


def script(line: str) -> str:
    """Turns placeholders into positional parameters, so that the shell never parses a file's name."""

    def parameter(name: str, quote: str) -> str:
        reference = {"files": "${@}", "file": "${1}", "stem": "${2}"}[name]
        return reference if quote == '"' else f'{quote}"{reference}"{quote}'

    return _substitute(line, parameter)


def arguments(run: tuple[str, ...], files: Sequence[str]) -> list[str]:
    filled: list[str] = []
    for word in run:
        if word == "{files}":
            filled += files
        else:
            filled.append(_PLACEHOLDER.sub(lambda found: _values(found[1], files)[0], word))
    return filled


def display(run: Run, files: Sequence[str] = ()) -> str:
    """Returns the command as a person would type it."""
    if not isinstance(run, str):
        return shlex.join(arguments(run, files) if files else run)

    def literal(name: str, quote: str) -> str:
        words = shlex.join(_values(name, files))
        return f"{quote}{words}{quote}" if "'" in words else words

    return _substitute(run, literal) if files else run


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def stem_starts_argument(run: Run) -> bool:
    return any(word.startswith("{stem}") for call in read_calls(run, "/") for word in call.words)


def required_commands(run: Run, cwd: str) -> list[list[str]]:
    """Returns the commands whose programs must be found from the absolute folder `cwd`, or `run` fails."""
    return [
        list(call.words)
        for call in read_calls(run, cwd)
        if call.certain and call.depth == 0 and call.cwd == cwd and "PATH" not in call.env
        if not call.is_builtin and not re.search(f"[{UNKNOWN}{{*]", call.words[0])
    ]


def _values(name: str, files: Sequence[str]) -> Sequence[str]:
    return [stem(files[0])] if name == "stem" else files


def _substitute(line: str, fill: Callable[[str, str], str]) -> str:
    """Replaces each placeholder with `fill(name, the quote that it stands in)`."""
    quotes = [""]  # $(...) begins unquoted, even inside double quotes
    parts, done, at = [], 0, 0
    while found := _MARK.search(line, at):
        mark, quote, at = found[0], quotes[-1], found.end()
        if found[1]:
            parts += [line[done : found.start()], fill(found[1], quote)]
            done = at
        elif mark in ("'", '"') and quote in ("", mark):
            quotes[-1] = "" if quote else mark
        elif quote == "'":  # a backslash escapes nothing here
            at = found.start() + 1
        elif mark == "$(" or (mark == "(" and not quote):
            quotes.append("")
        elif mark == ")" and not quote and len(quotes) > 1:
            quotes.pop()
        elif mark == "#" and not quote:
            at = f"{line}\n".index("\n", at)
    return "".join(parts) + line[done:]
