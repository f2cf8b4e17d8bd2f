"""Real commits are replayed as cards, some with a formatter after them, and no loss may be reported

PYTHONPATH=tests python -m benchmarks.replay REPOSITORY [--commits N] [--formatter COMMAND] [--commit]
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from unittest import mock

import epicgate
from benchmarks.harness import sandbox
from support.project import Project

CONFIG = '[checks.all]\nrun = "true"\n[boundary]\nsteps = ["all"]\n'
FORMATTED = 5  # a formatter runs after one card in this many


def replay(project: Project, commits: int, formatter: str | None, commit: bool) -> Counter[str]:
    """Each card owns the files of one commit, and has no hook. A loss is printed, and then accepted."""
    listed = project.git("rev-list", "--first-parent", "--reverse", f"-{commits + 1}", "FETCH_HEAD")
    first, *later = listed.split()
    project.git("reset", "-q", "--hard", first)
    project.configure(CONFIG)
    gate, tally, before = epicgate.open(project.root), Counter[str](), first
    for number, real in enumerate(later):
        card = f"c{number}"
        paths = project.git("diff", "--name-only", "--no-renames", before, real).splitlines()
        gate.card_add(card, owns=paths)
        gate.card_claim(card)
        for path in paths:
            shown = subprocess.run(["git", "show", f"{real}:{path}"], cwd=project.root, capture_output=True)
            if shown.returncode:
                (project / path).unlink()
            else:
                project.write(path, shown.stdout)
        if commit and project.git("status", "--porcelain"):
            gate.commit(card=card, message=real, path=paths, allow_split=True)
        gate.card_done(card)
        if formatter and number % FORMATTED == 0:
            sources = [path for path in paths if path.endswith(".py") and (project / path).exists()]
            if sources:
                subprocess.run([*formatter.split(), *sources], cwd=project.root, capture_output=True)
                tally["formatter runs"] += 1
        tally["cards"] += 1
        for loss in gate.status().losses:
            print(f"{real[:10]} as card {card}: {loss.kind}, card {loss.card}, {loss.path}", flush=True)
            tally[loss.kind] += 1
            gate.card_recover(loss.card, path=[loss.path], forget=True, reason="Replayed.")
        before = real
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("repository")
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--formatter", help="such as 'ruff format --line-length 60'")
    parser.add_argument("--commit", action="store_true", help="commit each card's work")
    given = parser.parse_args()
    source = os.path.abspath(given.repository)
    with sandbox() as box, mock.patch.dict(os.environ, box.env, clear=True):
        project = Project(box.root)
        project.git("fetch", "-q", "--update-shallow", source, "HEAD")
        tally = replay(project, given.commits, given.formatter, given.commit)
    print(", ".join(f"{times} {what}" for what, times in tally.items()))
    return int(bool(tally["lost"] or tally["unsure"]))


if __name__ == "__main__":
    sys.exit(main())
