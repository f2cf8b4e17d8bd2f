"""Compares the boundary that init writes with the same lines run bare: boundary.py CHECKOUT FILE OLD NEW

The checkout must have its packages installed, and is changed: give it a clone that you can throw away.
Replacing OLD with NEW in FILE is the seeded bug. Both sides start with no cache of Python's tools or of
Go's tests, as in CI.
"""

import os
import resource
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

_CACHES = ("__pycache__", ".mypy_cache", ".ruff_cache", ".pytest_cache")
_INSTALLS = (".git", ".venv", ".tox", ".nox", "node_modules")


def cpu_of(command: Sequence[str], *, code: int = 0, cwd: str = ".", **env: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, input="", capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != code:
        sys.exit(f"{command} exited {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def bare_lines() -> float:
    config = tomllib.loads(Path("epic.toml").read_text())
    env = {"CI": "true", "PATH": f"{os.getcwd()}/node_modules/.bin:{os.environ['PATH']}"}
    return sum(
        cpu_of(["bash", "-ec", check["run"]], cwd=check.get("cwd", "."), **env | check.get("env", {}))
        for check in map(config["checks"].get, config["boundary"]["steps"])
    )


def clear_caches() -> None:
    for folder, names, _ in os.walk("."):
        for name in set(names).intersection(_CACHES):
            shutil.rmtree(os.path.join(folder, name))
        names[:] = set(names).difference(_CACHES, _INSTALLS)
    if os.path.exists("go.mod"):
        cpu_of(["go", "clean", "-testcache"])


def main(checkout: str, file: str, old: str, new: str) -> None:
    os.chdir(checkout)
    sound = Path(file).read_text()
    if old not in sound:
        sys.exit(f"{file} does not contain {old!r}")
    cpu_of(["epicgate", "init"])
    if file.endswith((".py", ".go")):  # their first run makes environments and compiles the dependencies
        bare_lines()
    clear_caches()
    bare = bare_lines()
    clear_caches()
    ours = cpu_of(["epicgate", "boundary"])
    print(f"| {Path.cwd().name} | {bare:.1f} s | {ours:.1f} s | {ours / bare:.2f} |", flush=True)
    try:
        Path(file).write_text(sound.replace(old, new, 1))
        cpu_of(["epicgate", "boundary"], code=1)
    finally:
        Path(file).write_text(sound)
    print("The seeded bug fails the boundary.")


if __name__ == "__main__":
    main(*sys.argv[1:])
