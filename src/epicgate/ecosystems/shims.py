"""Finds the program behind a version manager's shim, whose own file is the same for every version."""

import os
import re
import shutil
from collections.abc import Mapping

from epicgate.system.asking import answer_of

# pyenv, asdf and their relatives write a script that ends in `exec MANAGER exec PROGRAM`.
_HANDS_OVER = rb'(?m)^exec "?([^"\s]+)"? exec '


def is_shim(program: str) -> bool:
    return os.path.basename(os.path.dirname(program)) == "shims" or _rustup_behind(program) is not None


def behind_shim(shim: str, cwd: str, environment: Mapping[str, str]) -> str | None:
    """Returns the program that the shim would start in `cwd`, or None if no manager can say."""
    if not (manager := _manager_of(shim, environment)):
        return None
    done = answer_of([manager, "which", os.path.basename(shim)], cwd, environment)
    program = os.fsdecode(done.stdout).strip() if done else ""
    return program if os.path.isfile(program) else None


def _manager_of(shim: str, environment: Mapping[str, str]) -> str | None:
    if rustup := _rustup_behind(shim):
        return rustup
    if os.path.basename(target := os.path.realpath(shim)) == "mise":
        return target
    with open(shim, "rb") as file:
        named = re.search(_HANDS_OVER, file.read(4096))
    return shutil.which(os.fsdecode(named[1]), path=environment["PATH"]) if named else None


def _rustup_behind(program: str) -> str | None:
    """rustup's proxies, such as cargo, are links to rustup itself."""
    rustup = os.path.join(os.path.dirname(program), "rustup")
    return (
        rustup if program != rustup and os.path.exists(rustup) and os.path.samefile(program, rustup) else None
    )
