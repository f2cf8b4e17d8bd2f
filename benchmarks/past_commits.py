"""Counts how many of a project's own commits the search for silenced tests would stop.

    python -m benchmarks.past_commits CHECKOUT 'PYTHONPATH=src pytest -q' --source src

Each commit is compared with its parent, as a seal compares a tree with the epic's start. The tools on PATH
and the checkout's node_modules serve every commit. This runs the project's code, so read it first.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Purpose
from epicgate.checks.runner import Runner
from epicgate.gate.judge.comparison import Comparison
from epicgate.gate.judge.records import Objection
from epicgate.gate.judge.versions import Versions
from epicgate.state.workspace import Workspace
from epicgate.tree.content import content_at


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("run", help="the line that runs the tests; it may begin with variables")
    parser.add_argument("--source", default=".", help="take only the commits that touch this folder")
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--only", nargs="+", default=[], metavar="COMMIT")
    given = parser.parse_args()
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        root = Path(folder).resolve() / "tree"
        _prepare(given.checkout.resolve(), root, given.run)
        log = _git(root, "log", "--first-parent", f"-{given.commits}", "--format=%h %s", "--", given.source)
        for line in log.splitlines():
            if given.only and not line.startswith(tuple(given.only)):
                continue
            began = sum(os.times()[:4])
            verdict, found = _judge(root, line.split()[0])
            tally[verdict] += 1
            print(f"{verdict} ({sum(os.times()[:4]) - began:.1f} s of CPU): {line}", flush=True)
            for each in found[:4]:
                print(f"    {each}\n        {each.message[:200]!r}", flush=True)
    print(", ".join(f"{number} {verdict}" for verdict, number in tally.most_common()))


def _prepare(checkout: Path, root: Path, line: str) -> None:
    _git(checkout, "clone", "-q", ".", str(root))
    variables = re.match(r"(\w+=\S+ )*", line)
    assert variables
    env = ", ".join(
        f"{name} = {json.dumps(value)}" for name, value in re.findall(r"(\w+)=(\S+)", variables[0])
    )
    run = json.dumps(line[variables.end() :])
    (root / "epic.toml").write_text(f"[checks.test]\nrun = {run}\nenv = {{ {env} }}\nobserve = false\n")
    (root / ".git/info/exclude").write_text("epic.toml\nnode_modules\n")
    if (checkout / "node_modules").exists():
        subprocess.run(["cp", "-a", checkout / "node_modules", root], check=True)


def _judge(root: Path, commit: str) -> tuple[str, list[Objection]]:
    _git(root, "checkout", "-qf", commit)
    with closing(Workspace(str(root))) as workspace:
        start = content_at(workspace.repo, workspace.repo.commit_of(f"{commit}~"))
        versions = Versions(workspace, start, workspace.scanner.scan().content)
        job = Job("test", workspace.config.checks["test"])
        comparison = Comparison(Runner(workspace, Purpose.BOUNDARY), job, versions, None)
        comparison.judge()
        suppressed = [Objection.of("", *each, "") for each in versions.new_suppressions().items()]
    if comparison.silenced or suppressed:
        return "stopped", [*comparison.silenced, *suppressed]
    return "listed" if comparison.listed else "passed", comparison.listed


def _git(cwd: Path, *words: str) -> str:
    return os.fsdecode(subprocess.check_output(["git", *words], cwd=cwd))


if __name__ == "__main__":
    main()
