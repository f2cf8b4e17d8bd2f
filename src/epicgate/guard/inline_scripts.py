"""Finds the files that a script on the command line may edit, as in `python - <<EOF` or `node -e`."""

import os
import re
import stat
from collections.abc import Iterator

from epicgate.guard.effects import MAY_EDIT, Write
from epicgate.shell.calls import UNKNOWN, Call

_INTERPRETER = r"python[\d.]*|node|bun|deno|tsx|ruby|perl|php"
_WRITING = (
    r"(?i)write|(append|copy)File|dump\(|unlink|rename|os\.re(place|move)|shutil\.|rmSync|_put_"
    r"""|['"]([wax]b?\+?|>>?)['"]"""
)
_QUOTED_NAME = r"""(?=['"`]([^'"`\n\\\0]{1,300})['"`])"""
_MOST = 100


def script_effects(call: Call) -> Iterator[Write]:
    """Yields each file that the script has in quotes, if it writes anything. It may only read some."""
    if not re.fullmatch(_INTERPRETER, call.program):
        return
    flags = (at for at, word in enumerate(call.words) if re.fullmatch(r"-[A-Za-z]*[ceEpr]|--eval|eval", word))
    script = "".join(call.words[at + 1] for at in flags if call.words[at + 1 :])
    script += "" if call.stdin.startswith(UNKNOWN) else call.stdin
    if re.search(_WRITING, script):
        names = [name for name in dict.fromkeys(re.findall(_QUOTED_NAME, script)) if _is_file(call, name)]
        yield from (Write(call.path(name), MAY_EDIT, b"") for name in names[:_MOST])


def _is_file(call: Call, name: str) -> bool:
    """A file that is not there yet is known by its name."""
    try:
        return stat.S_ISREG(os.stat(call.path(name)).st_mode)
    except FileNotFoundError:
        return bool(re.fullmatch(r"[\w./@+\[\]-]*\w\.[A-Za-z]\w{0,9}", name))
    except (OSError, ValueError):
        return False
