"""What narrow costs and catches on a real project, beside its boundary

    python -m benchmarks.narrow CHECKOUT [edits] [recording] [bugs] [siblings] [testmon] [commits]

CHECKOUT is a throwaway clone with its packages installed and a committed epic.toml whose boundary passes.
This makes commits in it and discards edits. Each figure is CPU, with the warm checkers' counted.
"""

import argparse
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.harness import Sandbox
from benchmarks.mutants import Mutant, mutants
from benchmarks.table import Row, Target, markdown
from epicgate.ecosystems.parts import parts_of

SEED = 1
EPICGATE = str(Path(sys.executable).with_name("epicgate"))


class Checkout(Sandbox):
    def __init__(self, root: Path, outside: Path) -> None:
        self.root, self.outside = root, outside
        self.env = {**os.environ, "TMPDIR": str(outside), "EPICGATE_STATE": str(outside / "state")}
        self.env |= {
            f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        self.tip = self.run("git", "rev-parse", "HEAD").strip()
        checks = tomllib.loads((root / "epic.toml").read_text())["checks"]
        self.suites = {
            name: check for name, check in checks.items() if "{selected}" in check.get("narrow", "")
        }
        self.bugs = mutants(root, self.run("git", "ls-files").split("\n"), SEED)

    def cpu(self, *words: str) -> tuple[float, int]:
        """Returns the CPU seconds and the exit code of an epicgate command."""
        before = self._warm_cpu()
        cost, code = self.cost_and_code(EPICGATE, *words)
        warm = sum(spent - before.get(pid, 0) for pid, spent in self._warm_cpu().items())
        print(f"bench: {' '.join(words)}: {cost.cpu:.2f} + {warm:.2f} s, exit {code}", file=sys.stderr)
        return cost.cpu + warm, code

    def suite(self, *more: str) -> tuple[float, int]:
        """Runs the test suites with no epicgate."""
        lines = (
            f"(cd ./{check.get('cwd', '')} && env {shlex.join(map('='.join, check.get('env', {}).items()))} "
            f"{check['run']} {shlex.join(more)})"
            for check in self.suites.values()
        )
        cost, code = self.cost_and_code("sh", "-c", " && ".join(lines))
        return cost.cpu, code

    def harmless_edits(self) -> Iterator[Mutant]:
        """Yields edits that each put a comment above an `if` or `return` inside a function."""
        for bug in self.bugs:
            source = (self.root / bug.path).read_bytes()
            line = source.decode().split("\n")[bug.number - 1]
            if (indent := re.match(r"(\s+)(if|return) ", line)) and bug.path.endswith((".py", ".ts")):
                comment = "#" if bug.path.endswith(".py") else "//"
                edit = bug._replace(line=f"{indent[1]}{comment} edited\n{line}")
                edited = parts_of(bug.path, edit.applied_to(source.decode()).encode())
                digests = {part.digest for part in parts_of(bug.path, source)}
                if any(part.runs and part.digest not in digests for part in edited):
                    yield edit

    @contextmanager
    def edited(self, edit: Mutant) -> Iterator[None]:
        file = self.root / edit.path
        before = file.read_text()
        file.write_text(edit.applied_to(before))
        try:
            yield
        finally:
            file.write_text(before)

    def check_only_tests(self) -> None:
        """Leaves the linters and type checkers out of narrow."""
        file = self.root / "epic.toml"
        checks, _, changes = file.read_text().partition("\n[changes.")

        def suites_among(names: re.Match[str]) -> str:
            listed = re.findall(r"[\w-]+", names[1])
            return f"run = {[name for name in listed if name in self.suites]}"

        file.write_text(checks + "\n[changes." + re.sub(r"(?m)^run = \[(.*)\]", suites_among, changes))
        self.run("git", "commit", "-qam", "Only tests", "--allow-empty")

    def _warm_cpu(self) -> dict[int, float]:
        found = {}
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                if each.environ().get("EPICGATE_SOCKET", "").startswith(str(self.outside)):
                    found[each.pid] = sum(each.cpu_times()[:4])
        return found


def edits(project: Checkout, boundary: float, size: int) -> list[Row]:
    costs = []
    for edit in islice(project.harmless_edits(), 1 + (size or 8)):
        with project.edited(edit):
            costs.append(project.cpu("narrow")[0])
    first, *later = costs
    python = any(check["select"] == "pytest" for check in project.suites.values())
    detail = f"median of {len(later)}: {statistics.median(later):.2f} s of {boundary:.1f} s"
    ratio, target = statistics.median(later) / boundary, Target("at most", 0.1 if python else 0.12)
    return [
        Row("narrow over the boundary, for an edit inside a function", ratio, "", target, detail),
        Row("The first, which starts the warm checkers", first / boundary),
    ]


def recording(project: Checkout, boundary: float, size: int) -> list[Row]:
    project.check_only_tests()
    whole = [word for name in project.suites for word in ("--check", name)]
    rounds = [(project.cpu("narrow", "--force", *whole)[0], project.suite()[0]) for _ in range(size or 3)]
    ratio = statistics.median(ours / plain for ours, plain in rounds)
    detail = f"with observing and epicgate's own start; the suite takes {rounds[0][1]:.1f} s"
    return [Row("A recorded run over the plain suite", ratio, "", Target("at most", 1.25), detail)]


def bugs(project: Checkout, boundary: float, size: int) -> list[Row]:
    project.check_only_tests()
    project.run(EPICGATE, "card.add", "bug", "--owns", "**")
    project.run(EPICGATE, "card.claim", "bug")
    caught: list[str] = []
    for bug in project.bugs:
        if len(caught) == (size or 50):
            break
        with project.edited(bug):
            if project.cpu("narrow", "--card", "bug")[1]:
                caught.append("narrow")
            elif project.cpu("card.done", "bug")[1]:
                caught.append("card.done")
            else:
                project.run(EPICGATE, "card.claim", "bug")
                caught += ["boundary"] if project.suite()[1] else []
                print(f"bench: card.done passed {bug}", file=sys.stderr)
    project.run(EPICGATE, "finish", "--abandon")
    by_narrow, missed, total = caught.count("narrow"), caught.count("boundary"), len(caught)
    return [
        Row(
            "Seeded bugs that narrow's tests catch",
            by_narrow / total,
            "",
            Target("at least", 0.9),
            f"{by_narrow} of {total}",
        ),
        Row(
            "Those that card.done's catch",
            1 - missed / total,
            "",
            Target("at least", 0.99),
            f"{total - missed} of {total}",
        ),
    ]


def siblings(project: Checkout, boundary: float, size: int) -> list[Row]:
    """Four cards each edit a file. One edit is then a bug that narrow's tests catch."""
    harmless = {edit.path: edit for edit in islice(project.harmless_edits(), 200)}
    paths = [path for path in harmless if sum(bug.path == path for bug in project.bugs) > 5][:4]
    project.check_only_tests()
    project.run(EPICGATE, "boundary")
    for number, path in enumerate(paths):
        project.run(EPICGATE, "card.add", f"c{number}", "--owns", path)
        project.run(EPICGATE, "card.claim", f"c{number}")
    own, wait = [], []
    for path in paths[1:]:
        (project.root / path).write_text(harmless[path].applied_to((project.root / path).read_text()))
    for bug in (bug for bug in project.bugs if bug.path == paths[0]):
        line = (project.root / bug.path).read_text().split("\n")[bug.number - 1]
        if not bug.path.endswith(".py") or len(own) == (size or 5):
            break
        with project.edited(bug):
            failing, code = project.cpu("narrow", "--card", "c0")
            waited = (
                [project.cpu("narrow", "--card", f"c{n}", "--force")[0] for n in (1, 2, 3)] if code else []
            )
        if code:
            with project.edited(bug._replace(line=f"{line}  # edited")):
                own.append(failing / (passing := project.cpu("narrow", "--card", "c0")[0]))
            wait.append(statistics.median(waited) / passing)
    project.run(EPICGATE, "finish", "--abandon")
    project.run("git", "checkout", "-q", ".")
    detail = f"median of {len(own)}"
    return [
        Row(
            "Your own failing test, over a passing narrow",
            statistics.median(own),
            "",
            Target("at most", 1.5),
            detail,
        ),
        Row("A sibling's narrow meanwhile, over the same", statistics.median(wait), "", None, detail),
    ]


def testmon(project: Checkout, boundary: float, size: int) -> list[Row]:
    """Needs pytest-testmon in the project. Ours includes epicgate's own cost."""
    project.check_only_tests()
    project.env["TESTMON_DATAFILE"] = str(data := project.outside / "testmon")
    project.suite("--testmon")
    recorded, ours, theirs = data.read_bytes(), 0.0, 0.0
    for edit in islice(project.harmless_edits(), size or 8):
        data.write_bytes(recorded)
        # testmon compares syntax trees, so a comment would be no edit to it.
        with project.edited(edit._replace(line=edit.line.replace("# edited", "pass", 1))):
            ours += project.cpu("narrow")[0]
            theirs += project.suite("--testmon")[0]
    return [
        Row(
            "narrow's tests over pytest-testmon's",
            ours / theirs,
            "",
            Target("at most", 0.5),
            f"{size or 8} edits",
        )
    ]


def commits(project: Checkout, boundary: float, size: int) -> list[Row]:
    """Replays the commits before the one that added epic.toml, with only one boundary before them all."""
    added = project.run("git", "log", "--format=%H", "--diff-filter=A", "--", "epic.toml").split()[0]
    start, *replayed = project.run(
        "git", "rev-list", "--first-parent", f"-{1 + (size or 30)}", f"{added}^"
    ).split()[::-1]
    project.run("git", "reset", "-q", "--hard", project.tip)
    costs = []
    for commit in (start, *replayed):
        project.run(
            "git",
            "restore",
            f"--source={commit}",
            "--",
            ".",
            ":!epic.toml",
            ":!*.lock",
            ":!*-lock.*",
            code=None,
        )
        if commit != start:
            costs.append(project.cpu("narrow")[0])
        project.run("git", "add", "-A")
        project.run("git", "commit", "-qm", commit, "--allow-empty")
        if commit == start:
            project.cpu("boundary", "--keep-going")
    detail = f"mean of {len(costs)}; the median is {statistics.median(costs) / boundary:.2f}"
    return [
        Row(
            "narrow over the boundary, for real commits",
            statistics.mean(costs) / boundary,
            "",
            Target("at most", 0.25),
            detail,
        )
    ]


PARTS = {part.__name__: part for part in (edits, recording, bugs, siblings, testmon, commits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART[=SIZE]", default=list(PARTS))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        project = Checkout(given.checkout.resolve(), Path(folder).resolve())
        try:
            boundary, code = project.cpu("boundary")
            if code:
                sys.exit(f"The boundary exits {code} in {given.checkout}.")
            for name, _, size in (each.partition("=") for each in given.parts):
                print(markdown(PARTS[name](project, boundary, int(size or 0))), end="\n\n", flush=True)
        finally:
            subprocess.run(["git", "reset", "-q", "--hard", project.tip], cwd=project.root, check=True)


if __name__ == "__main__":
    main()
