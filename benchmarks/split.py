"""Real commits are split into cards and shipped, and each new commit is tested in a fresh clone

PYTHONPATH=tests python -m benchmarks.split REPOSITORY EPIC_TOML COMMIT...

The config's check `test` is the project's suite, whose tools must be installed. A commit's files are dealt
to --cards cards. Those with tests close first, so that the order in which they closed is the wrong one.
"""

import argparse
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import epicgate
from epicgate.ecosystems.related import is_test_support
from support.project import Project


def split_and_seal(project: Project, config: str, real: str, most: int) -> None:
    project.git("checkout", "-q", "-B", "main", f"{real}^")
    project.configure(config)
    paths = project.git("diff", "--name-only", "--no-renames", f"{real}^", real).splitlines()
    paths.sort(key=lambda path: not is_test_support(path))
    cards = {f"c{number}": paths[number::most] for number in range(min(most, len(paths)))}
    gate = epicgate.open(project.root)
    gate.start(project.git("log", "-1", "--format=%s", real))
    for card, owned in cards.items():
        gate.card_add(card, owns=owned, title=f"Update {owned[0]}")
        gate.card_claim(card)
    project.git("restore", "--source", real, "--", *paths)
    for card in cards:
        project.run("card.done", card)
    if not gate.boundary().sealed:  # the real commit may remove or change tests
        project.run("boundary", "--accept-rules", "--reason", "As in the real commit.")


def ship_and_test(project: Project, suite: str, real: str) -> bool:
    commits = project.ask("ship")["commits"]
    project.git("clone", "-q", ".", "../clone")
    clone = Project(project.outside / "clone")
    is_sealed = clone.run("verify", "--commit", "HEAD", code=None).code == 0
    is_real = project.git("diff", "--name-only", real, "HEAD") == "epic.toml"
    passed = 0
    for each in commits:
        clone.git("checkout", "-q", each["commit"])
        clone.git("clean", "-fdxq")
        passed += subprocess.run(suite, shell=True, cwd=clone.root, capture_output=True).returncode == 0
    order = " ".join("+".join(each["cards"]) for each in commits)
    tip = "is" if is_sealed and is_real else "IS NOT"
    print(f"{real}: {passed} of {len(commits)} pass ({order}); the tip {tip} the sealed tree", flush=True)
    return is_sealed and is_real and passed == len(commits)


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("repository")
    parser.add_argument("config", type=Path)
    parser.add_argument("commits", nargs="+")
    parser.add_argument("--cards", type=int, default=3)
    given = parser.parse_args()
    config, results = given.config.read_text(), []
    for real in given.commits:
        with tempfile.TemporaryDirectory() as folder:
            Project(".").git("clone", "-q", given.repository, f"{folder}/tree")
            project = Project(Path(folder, "tree").resolve())
            project.git("config", "user.name", "Benchmark")
            project.git("config", "user.email", "benchmark@example.invalid")
            split_and_seal(project, config, real, given.cards)
            results.append(ship_and_test(project, tomllib.loads(config)["checks"]["test"]["run"], real))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
