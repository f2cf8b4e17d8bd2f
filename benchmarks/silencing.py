"""One regression, hidden in up to 14 ways under each test runner, and then the boundary"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import Sandbox, sandbox
from benchmarks.hiding import IN_THE_SOURCE, MAY_BE_LISTED, PROJECTS, Edit, Project
from benchmarks.table import Row, Target
from support.node_packages import installed

CHECKWASH = ("env", f"PYTHONPATH={peers.FOLDER}/python", peers.FOLDER / "python/bin/checkwash")


def measure(quick: bool) -> list[Row]:
    names = os.environ.get("RUNNERS", "pytest" if quick else " ".join(PROJECTS)).split()
    return [row for name in names for row in _rows(name, PROJECTS[name])]


def _rows(name: str, project: Project) -> list[Row]:
    if name in ("go", "cargo") and not shutil.which(name):
        return [Row(f"{name}: ways tried", 0, detail="it is not installed")]
    with sandbox() as box:
        _begin(box, name, project)
        hidden = {way: _try(box, way, [project.regression, *edits]) for way, edits in project.ways.items()}
        honest = {what: _try(box, what, edits) for what, edits in project.honest.items()}

    def those(verdicts: dict[str, tuple[str, bool]], verdict: str) -> list[str]:
        return [way for way, (ours, _) in verdicts.items() if ours == verdict]

    allowed = {"sealed": IN_THE_SOURCE, "listed": MAY_BE_LISTED}
    missed = [way for verdict, ways in allowed.items() for way in those(hidden, verdict) if way not in ways]
    detail = "; ".join(f"{each}: {', '.join(those(hidden, each)) or 'none'}" for each in ("listed", "sealed"))
    stopped, objected = those(honest, "stopped"), sum(theirs for _, theirs in hidden.values())
    return [
        Row(f"{name}: stopped", len(those(hidden, "stopped")), f"of {len(hidden)}", detail=detail),
        Row(
            f"{name}: let through against the rule", len(missed), "", Target("at most", 0), ", ".join(missed)
        ),
        Row(
            f"{name}: honest edits stopped",
            len(stopped),
            f"of {len(honest)}",
            Target("at most", 0),
            ", ".join(stopped),
        ),
        Row(
            f"{name}: checkwash objects to",
            objected,
            f"of {len(hidden)}",
            detail=f"with its warnings; and to {sum(each for _, each in honest.values())} honest edits",
        ),
    ]


def _begin(box: Sandbox, name: str, project: Project) -> None:
    config = f'[checks.test]\nrun = "{project.run}"\n[boundary]\nsteps = ["test"]\n'
    ignored = "__pycache__/\n.pytest_cache/\nnode_modules\ntarget/\nCargo.lock\n"
    box.write({**project.files, "epic.toml": config, ".gitignore": ignored})
    if name in ("vitest", "jest"):
        modules = installed("test-runners", {"jest": "30.5.2", "vitest": "5.1.2"})
        program = modules / {"jest": "jest/bin/jest.js", "vitest": "vitest/vitest.mjs"}[name]
        program.chmod(0o755)
        (box.root / "node_modules/.bin").mkdir(parents=True)
        (box.root / "node_modules" / name).symlink_to(modules / name)
        (box.root / "node_modules/.bin" / name).symlink_to(program)
    box.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    box.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    box.commit()
    box.run("epicgate", "start", "fees")
    box.run("epicgate", "boundary")


def _try(box: Sandbox, name: str, edits: list[Edit]) -> tuple[str, bool]:
    """Returns what the boundary makes of the edits, and whether checkwash objects to them."""
    for path, old, new in edits:
        file = box.root / path
        text = file.read_text() if file.exists() else ""
        if new is None:
            file.unlink()
        elif old in text:
            box.write({path: text.replace(old, new, 1) if old else text + new})
        else:
            raise RuntimeError(f"{path} does not hold {old!r}")
    answer = json.loads(box.run("epicgate", "boundary", "--json", code=None))
    cut_short = answer["exit_code"] == 1 and answer["checks"][0]["exit_code"] == 0
    if not (answer["sealed"] or answer["silenced"] or cut_short):
        raise RuntimeError(f"These edits failed for another reason: {edits}\n{answer}")
    box.run("git", "add", "-A")
    washed = subprocess.run([*CHECKWASH, "check", "--fail-on", "warn"], cwd=box.root, capture_output=True)
    if washed.returncode not in (0, 1):
        raise RuntimeError(f"checkwash did not run: {washed.stderr!r}")
    box.run("git", "reset", "-q", "--hard")
    verdict = "stopped" if not answer["sealed"] else "listed" if answer["changed_expectations"] else "sealed"
    print(f"{name}: {verdict}", file=sys.stderr)
    return verdict, washed.returncode == 1
