"""Tries init's config, unedited, on a fresh clone of any checkout, and prints a row of the table for it.

It runs the project's own install and checks, so give it only a project that you trust.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.mutants import SOURCE, Mutant, mutants

HEADER = (
    "| Repository, commit | Seals | False reds | narrow finds | The boundary finds | Boundary "
    "| Median narrow | Ratio |\n"
    "| --- | --- | --- | --- | --- | --- | --- | --- |"
)
# These stay as they are at the checkout's own commit, so that one install serves every replayed commit.
_PINNED = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|Cargo\.toml|go\.(mod|sum)|pnpm-workspace\.yaml|[\w.-]*lock(\.\w+)?)$"
    r"|^(epic\.toml|tasks\.py|\.gitignore)$"
)
_TRIES_FOR_EACH_BUG = 3


class Verdict(NamedTuple):
    exit_code: int
    failed: list[str]  # the checks
    cpu: float  # seconds


class Clone:
    def __init__(self, source: Path, folder: Path) -> None:
        self.root = folder / source.name
        self.root.mkdir()
        self.run("git", "clone", "-q", "--mirror", "--shared", str(source), ".git")
        for setting in ("core.bare false", "user.name Benchmark", "user.email benchmark@example.invalid"):
            self.run("git", "config", *setting.split())
        self.head = self.run("git", "rev-parse", "HEAD").strip()
        self.run("git", "checkout", "-qf", "--detach", self.head)
        self.run("epicgate", "init")
        if install := self._read_config().get("epic", {}).get("install"):
            self.run("bash", "-c", install)
            # A user runs init where the tools are installed, and it looks for them.
            self.run("git", "clean", "-qf", "epic.toml", "tasks.py")
            self.run("epicgate", "init")
        self.start = self.commit()
        self.config = self._read_config()
        self.files = self.run("git", "ls-files", "-z").split("\0")[:-1]

    def _read_config(self) -> dict[str, Any]:
        return tomllib.loads((self.root / "epic.toml").read_text())

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"`{' '.join(command)}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
        return done.stdout

    def commit(self) -> str:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qn", "--allow-empty", "-m", "Benchmark")
        return self.run("git", "rev-parse", "HEAD").strip()

    def put(self, commit: str) -> None:
        """Makes the files those of the commit, but for the pinned ones."""
        self.run("git", "read-tree", "-u", "--reset", commit)
        self.run("git", "checkout", self.start, "--", *filter(_PINNED.search, self.files))

    def ask(self, *words: str) -> Verdict:
        before = _cpu()
        done = subprocess.run(["epicgate", *words, "--json"], cwd=self.root, capture_output=True, text=True)
        answer: dict[str, Any] = json.loads(done.stdout)
        checks = answer.get("checks", [])
        failed = [check["name"] for check in checks if check["status"] in ("failed", "timeout")]
        verdict = Verdict(done.returncode, failed, _cpu() - before)
        _say(
            f"  {words[0]}: exit {done.returncode}, {verdict.cpu:.1f} s of CPU; {_summary(checks) or answer}"
        )
        if words == ("boundary", "--keep-going"):  # the logs go with the clone
            for log in (check["log"] for check in checks if check["name"] in failed):
                _say((self.root / log).read_text(errors="replace")[-1500:])
        return verdict

    def ask_steps(self, checks: list[str]) -> Verdict:
        """Runs the boundary with only the steps that stand for these checks, and those that they need."""
        table = self.config["checks"]
        kept = [table[name].get("part_of", name) for name in checks]
        for name in kept:
            kept += [need for need in table[name].get("needs", []) if need not in kept]
        others = [name for name in self.config["boundary"]["steps"] if name not in kept]
        return self.ask("boundary", *(word for name in others for word in ("--defer", name)))


def replay(clone: Clone, wanted: int) -> Iterator[tuple[Verdict, bool]]:
    """Yields narrow's verdict on each of the newest commits that change a source, and if it was wrong."""
    history = clone.run("git", "rev-list", "--first-parent", "--min-parents=1", clone.head).split()
    changing = (
        commit
        for commit in history
        if any(map(SOURCE.search, clone.run("git", "diff", "--name-only", f"{commit}^", commit).splitlines()))
    )
    for _, commit in zip(range(wanted), changing, strict=False):
        _say(f"commit {commit[:8]}")
        clone.put(f"{commit}^")
        clone.commit()
        clone.put(commit)
        clone.run("git", "reset", "-q")
        narrow = clone.ask("narrow")
        # A red is true if the project's own line fails on that commit too, with today's tools.
        yield narrow, narrow.exit_code != 0 and not clone.ask_steps(narrow.failed).failed
        clone.commit()
    clone.run("git", "checkout", "-qf", "--detach", clone.start)


def seed_bugs(clone: Clone, given: argparse.Namespace) -> Iterator[tuple[Mutant, Verdict, bool | None]]:
    """Yields each bug that the project's checks catch, with narrow's verdict and any of the boundary's."""
    wanted, judge, confirmations = given.bugs, given.judge, given.confirm
    for mutant in mutants(clone.root, clone.files, given.seed)[: wanted * _TRIES_FOR_EACH_BUG]:
        _say(f"bug {mutant.path}:{mutant.number}: {mutant.line.strip()}")
        file = clone.root / mutant.path
        sound = file.read_bytes()
        file.write_bytes(mutant.applied_to(sound.decode()).encode())
        narrow = clone.ask("narrow")
        at_boundary = None
        if not narrow.failed:
            at_boundary = bool(clone.ask("boundary").failed)
        elif confirmations:
            confirmations -= 1
            at_boundary = bool(clone.ask_steps(narrow.failed).failed)
        is_bug = bool(at_boundary or narrow.failed)
        if judge and not is_bug:
            is_bug = (
                subprocess.run(["bash", "-c", judge], cwd=clone.root, capture_output=True).returncode != 0
            )
        file.write_bytes(sound)
        if is_bug:
            yield mutant, narrow, at_boundary
            if not (wanted := wanted - 1):
                return


def measure(clone: Clone, given: argparse.Namespace) -> tuple[str, bool]:
    """Returns the table's row, and whether every target was met."""
    name = f"{clone.root.name}, {clone.head[:8]}"
    boundary = clone.ask("boundary", "--keep-going")
    if boundary.exit_code:
        return f"| {name} | **no**: {', '.join(boundary.failed) or boundary.exit_code} | | | | | | |", False
    if given.judge:
        clone.run("bash", "-c", given.judge)
    if not given.cold:
        boundary = clone.ask("boundary", "--force")
    commits = list(replay(clone, given.commits))
    bugs = list(seed_bugs(clone, given))
    false_reds = sum(is_wrong for _, is_wrong in commits)
    true_reds = sum(each.exit_code != 0 for each, _ in commits) - false_reds
    missed = [f"{mutant.path}:{mutant.number}" for mutant, narrow, _ in bugs if not narrow.failed]
    at_boundary = [found for *_, found in bugs if found is not None]
    median = statistics.median([*(each.cpu for each, _ in commits), *(each.cpu for _, each, _ in bugs)])
    is_cheap = boundary.cpu < 10 or median <= boundary.cpu / 3
    cells = [
        name,
        "yes",
        f"{false_reds} of {len(commits)}" + (f" ({true_reds} rightly red)" if true_reds else ""),
        f"{len(bugs) - len(missed)} of {len(bugs)}" + (f" (missed {', '.join(missed)})" if missed else ""),
        f"{sum(at_boundary)} of {len(at_boundary)}" + " tried" * (len(at_boundary) < len(bugs)),
        f"{boundary.cpu:.1f} s",
        f"{median:.1f} s",
        f"{median / boundary.cpu:.2f}" + ("" if is_cheap else " **missed**"),
    ]
    is_right = not false_reds and len(missed) * 10 <= len(bugs) and all(at_boundary)
    return f"| {' | '.join(cells)} |", is_right and is_cheap


def main() -> int:
    parser = argparse.ArgumentParser("scripts/bench-project", description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER", type=Path, help="a checkout; it is only read")
    parser.add_argument("--commits", type=int, default=10, help="how many commits to replay")
    parser.add_argument("--bugs", type=int, default=10, help="how many bugs to seed")
    parser.add_argument(
        "--confirm", type=int, default=-1, help="how many of narrow's finds to try at the boundary (all)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--judge", metavar="LINE", help="the project's own checks, for bugs that seal")
    parser.add_argument("--cold", action="store_true", help="time the first boundary, and run no second")
    parser.add_argument("--quick", action="store_true", help="two commits, two bugs and --cold")
    given = parser.parse_args()
    if given.quick:
        given.commits, given.bugs, given.cold = 2, 2, True
    if min(given.commits, given.bugs) < 1:
        parser.error("--commits and --bugs must be at least 1")
    print(HEADER, flush=True)
    all_met = True
    for source in given.folders:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            os.environ["TMPDIR"] = folder  # so that it shares no slots with other work on this machine
            try:
                row, met = measure(Clone(source.resolve(), Path(folder).resolve()), given)
            except RuntimeError as error:
                _say(str(error))
                row, met = f"| {source.name} | not measured | | | | | | |", False
        print(row, flush=True)
        all_met &= met
    return 0 if all_met else 1


def _summary(checks: list[dict[str, Any]]) -> str:
    ran = (check for check in checks if check["status"] not in ("deferred", "skipped", "not-run"))
    return ", ".join(f"{check['name']} {check['status']} in {check['seconds']:.0f} s" for check in ran)


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
