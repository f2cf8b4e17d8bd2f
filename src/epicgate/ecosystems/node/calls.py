"""Lists the programs that a configured command really starts, behind package scripts and nested shells."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config.commands import Run
from epicgate.ecosystems.commands import RUN_SCRIPT, launch
from epicgate.shell.reader import read_calls


class ScriptCall(NamedTuple):
    cwd: str  # from the repository root
    words: list[str]


def calls(root: str, cwd: str, run: Run) -> Iterator[ScriptCall]:
    """Yields each program that `run` may start, when it is run in the folder `cwd` of the repository."""
    listed = read_calls(run, os.path.normpath(os.path.join(root, cwd)), launch)
    for before, call in zip([None, *listed], listed, strict=False):
        is_script = call.words[:2] == RUN_SCRIPT
        if not (call.wraps or call.program == ">" or (is_script and (launch(call) or (None, []))[1])):
            relative = os.path.relpath(call.cwd, root)
            written = before if is_script and before and before.wraps and before.program == "pnpm" else call
            yield ScriptCall("" if relative == "." else relative, list(written.words))


def missing_scripts(root: str, cwd: str, run: Run) -> list[str]:
    """Returns the scripts that are asked for with a plain `npm run NAME`, and do not exist."""
    # A script that exists has been replaced by its commands. yarn and bun also run programs this way.
    return [
        words[2]
        for _, words in calls(root, cwd, run)
        if len(words) == 3 and words[0] in ("npm", "pnpm") and words[1] == "run" and words[2][:1].isalnum()
    ]


def option_values(words: list[str], *names: str) -> list[str]:
    """Returns the value of each `NAME VALUE` or `NAME=VALUE`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values
