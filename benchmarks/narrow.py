"""What narrow costs and catches on a real project, beside its boundary

    python -m benchmarks.narrow CHECKOUT [PART[=SIZE]...]

The parts are edits, siblings, recording, testmon (for pytest), changed (for vitest), bugs and commits.
CHECKOUT is a throwaway clone with its packages installed and a committed epic.toml whose boundary passes.
Its tools should have no caches yet. This makes commits in it and discards edits. Each figure is CPU, with
the warm checkers' counted.
testmon needs `pip install --target FOLDER pytest-testmon`, with that folder in $TESTMON_PATH.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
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
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.parts import parts_of

EPICGATE = str(Path(sys.executable).with_name("epicgate"))
NOT_REPLAYED = (":!epic.toml", ":!*.lock", ":!*-lock.*", ":!*.gif", ":!*.png")


class Checkout(Sandbox):
    def __init__(self, root: Path, outside: Path, seed: int) -> None:
        self.root, self.outside = root, outside
        self.env = {**os.environ, "TMPDIR": str(outside)}
        self.env |= {
            f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        self.tip = self.run("git", "rev-parse", "HEAD").strip()
        checks = tomllib.loads((root / "epic.toml").read_text())["checks"]
        self.suites = {
            name: check for name, check in checks.items() if "{selected}" in check.get("narrow", "")
        }
        self.bugs = mutants(root, self.run("git", "ls-files").split("\n"), seed)
        self.cpu_limit = "unlimited"  # seconds for each process, since a bug may loop for ever

    def cpu(self, *words: str) -> tuple[float, int]:
        """Returns the CPU seconds and the exit code of an epicgate command."""
        before = self._warm_cpu()
        cold, code = self._shell(f"{shlex.join([EPICGATE, *words])} >&2")
        warm = sum(spent - before.get(pid, 0) for pid, spent in self._warm_cpu().items())
        print(f"bench: {' '.join(words)}: {cold:.2f} + {warm:.2f} s, exit {code}", file=sys.stderr)
        return cold + warm, code

    def suite(self, *more: str, **env: str) -> tuple[float, int]:
        """Runs the test suites with no epicgate."""
        lines = []
        for check in self.suites.values():
            variables = shlex.join(map("=".join, (check.get("env", {}) | env).items()))
            line = f"env {variables} {check['run']} {shlex.join(more)}"
            lines.append(f'(cd ./{check.get("cwd", "")} && PATH="$PWD/node_modules/.bin:$PATH" {line})')
        cost, code = self._shell(f"{{ {' && '.join(lines)}; }} >/dev/null")
        print(f"bench: the suite {' '.join(more)}: {cost:.2f} s, exit {code}", file=sys.stderr)
        return cost, code

    def is_python(self) -> bool:
        return any(check["select"] == "pytest" for check in self.suites.values())

    def harmless_edits(self) -> Iterator[Mutant]:
        """Yields edits that each put an idle statement above an `if` or `return` inside a function."""
        for bug in self.bugs:
            source = (self.root / bug.path).read_bytes()
            line = source.decode().split("\n")[bug.number - 1]
            if (indent := re.match(r"(\s+)(if|return) ", line)) and bug.path.endswith((".py", ".ts")):
                idle = "assert True" if bug.path.endswith(".py") else "// edited"
                edit = bug._replace(line=f"{indent[1]}{idle}\n{line}")
                edited = parts_of(bug.path, edit.applied_to(source.decode()).encode())
                digests = {part.digest for part in parts_of(bug.path, source)}
                if any(part.runs and part.digest not in digests for part in edited):
                    yield edit

    @contextmanager
    def edited(self, edit: Mutant) -> Iterator[None]:
        """Afterwards epicgate forgets which tests failed, so that one bug does not help to find the next."""
        file, cache = self.root / edit.path, self.root / ".git/epicgate/worktrees"
        kept = [*cache.glob("*/cache/record-*"), *cache.glob("*/cache/failed-*")]
        before = {path: path.read_bytes() for path in (file, *kept)}
        print(f"bench: {edit.path}:{edit.number}: {' '.join(edit.line.split())}", file=sys.stderr)
        file.write_text(edit.applied_to(file.read_text()))
        try:
            yield
        finally:
            for path, data in before.items():
                path.write_bytes(data)

    def check_only_tests(self, *, observe: bool = True) -> None:
        """Leaves the linters and type checkers out of narrow."""
        file = self.root / "epic.toml"
        checks, _, changes = file.read_text().partition("\n[changes.")
        if not observe:
            checks = checks.replace("\nselect =", "\nobserve = false\nselect =")

        def suites_among(names: re.Match[str]) -> str:
            listed = re.findall(r"[\w-]+", names[1])
            return f"run = {[name for name in listed if name in self.suites]}"

        file.write_text(checks + "\n[changes." + re.sub(r"(?m)^run = \[(.*)\]", suites_among, changes))
        self.run("git", "commit", "-qam", "Only tests", "--allow-empty")

    def run_whole_suites(self) -> float:
        whole = [word for name in self.suites for word in ("--check", name)]
        return self.cpu("narrow", "--force", *whole)[0]

    def reset(self) -> None:
        self.run(EPICGATE, "finish", "--abandon", code=None)
        self.run("git", "reset", "-q", "--hard", self.tip)
        self.cpu_limit = "unlimited"
        self.env.pop("PYTEST_ADDOPTS", None)

    def _shell(self, line: str) -> tuple[float, int]:
        said = self.outside / "said"
        cost, code = self.cost_and_code("sh", "-c", f"ulimit -t {self.cpu_limit}; exec 2>{said}; {line}")
        results = re.findall(
            r"(?m)^  (?:passed|failed|stale|skipped|timeout|unavailable).*", said.read_text()
        )
        print(*results, sep="\n", file=sys.stderr)
        return cost.cpu, code

    def _warm_cpu(self) -> dict[int, float]:
        found = {}
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                if "/warm/" in " ".join(each.cmdline()) and Path(each.cwd()).is_relative_to(self.root):
                    found[each.pid] = sum(each.cpu_times()[:4])
        return found


def edits(project: Checkout, boundary: float, size: int = 8) -> list[Row]:
    costs = []
    for edit in islice(project.harmless_edits(), 1 + size):
        with project.edited(edit):
            costs.append(project.cpu("narrow")[0])
    first, *later = costs
    usual, target = statistics.median(later), Target("at most", 0.1 if project.is_python() else 0.12)
    detail = f"median of {size}: {usual:.2f} s of {boundary:.1f} s"
    return [
        Row("narrow over the boundary, for an edit inside a function", usual / boundary, "", target, detail),
        Row("The first, which starts the warm checkers", first / boundary),
    ]


def siblings(project: Checkout, boundary: float, size: int = 5) -> list[Row]:
    """Four cards each edit a file. The first card's edit is a bug that only narrow's tests catch."""
    harmless = {edit.path: edit for edit in islice(project.harmless_edits(), 40)}
    paths = list(harmless)[:4]
    for number, path in enumerate(paths):
        project.run(EPICGATE, "card.add", f"c{number}", "--owns", path)
        project.run(EPICGATE, "card.claim", f"c{number}")
    for path in paths[1:]:
        (project.root / path).write_text(harmless[path].applied_to((project.root / path).read_text()))
    project.cpu_limit = str(math.ceil(10 * boundary))
    ratios, comment = [], "#" if project.is_python() else "//"
    swaps = (bug for bug in project.bugs if bug.path == paths[0] and re.match(r"\s+if .*[=<>] ", bug.line))
    with project.edited(harmless[paths[0]]):
        project.cpu("narrow", "--card", "c0")  # starts the warm checkers
    for bug in swaps:
        line = (project.root / bug.path).read_text().split("\n")[bug.number - 1]
        if bug.line.count("x") > line.count("x"):  # a misspelt name, on which the type checker fails
            continue
        with project.edited(bug):
            failing, code = project.cpu("narrow", "--card", "c0")
        if code:
            indent = line.removesuffix(line.lstrip())
            with project.edited(bug._replace(line=f"{indent}{comment} edited\n{line}")):
                ratios.append(failing / project.cpu("narrow", "--card", "c0")[0])
        if len(ratios) == size:
            break
    what = "Your own failing test, with three siblings at work, over a passing narrow"
    detail = "median of " + ", ".join(f"{ratio:.1f}" for ratio in ratios)
    return [Row(what, statistics.median(ratios), "", Target("at most", 1.5), detail)]


def changed(project: Checkout, boundary: float, size: int = 8) -> list[Row]:
    """Ours includes epicgate's own cost, and any build that the tests need."""
    project.check_only_tests()
    ours = theirs = 0.0
    for edit in islice(project.harmless_edits(), size):
        with project.edited(edit):
            ours += project.cpu("narrow")[0]
            theirs += project.suite("--changed")[0]
    detail = f"{size} edits: {ours:.1f} s against {theirs:.1f} s"
    return [Row("narrow's tests over those of `vitest --changed`", ours / theirs, detail=detail)]


def recording(project: Checkout, boundary: float, size: int = 3) -> list[Row]:
    alone, whole = [], []
    for _ in range(size):
        folder = tempfile.mkdtemp(dir=project.outside)
        orders = dict.fromkeys(("only", "skip", "first", "keep_going", "lenient", "bytecode"), ())
        orders |= {"root": str(project.root), "record": True, "stop_after": 0, "variables": {}, "hooks": {}}
        Path(folder, "orders.json").write_text(json.dumps(orders))
        hooks = {name: value for each in ecosystems() for name, value in each.reporting(folder, {}).items()}
        recorded, plain = project.suite(**hooks)[0], project.suite()[0]
        if not any(Path(folder).glob("*.calls")):
            sys.exit("Nothing was recorded.")
        alone.append(recorded / plain)
        whole.append(project.run_whole_suites() / plain)
    detail = f"median of {size}; the suite takes {plain:.1f} s"
    return [
        Row("Recording, over the plain suite", statistics.median(alone), "", Target("at most", 1.25), detail),
        Row("The same inside epicgate, which also observes reads", statistics.median(whole)),
    ]


def testmon(project: Checkout, boundary: float, size: int = 8) -> list[Row]:
    """Ours includes epicgate's own cost."""
    project.check_only_tests()
    data = project.outside / "testmon"
    env = {"TESTMON_DATAFILE": str(data), "PYTHONPATH": os.environ["TESTMON_PATH"]}
    project.suite("--testmon", **env)
    recorded = {path: path.read_bytes() for path in project.outside.glob("testmon*")}
    ours = theirs = 0.0
    for edit in islice(project.harmless_edits(), size):
        for path in project.outside.glob("testmon*"):
            path.unlink()
        for path, content in recorded.items():
            path.write_bytes(content)
        with project.edited(edit):
            ours += project.cpu("narrow", "--force")[0]
            theirs += project.suite("--testmon", **env)[0]
    detail = f"{size} edits: {ours:.1f} s against {theirs:.1f} s"
    return [Row("narrow's tests over pytest-testmon's", ours / theirs, "", Target("at most", 0.5), detail)]


def bugs(project: Checkout, boundary: float, size: int = 50) -> list[Row]:
    """A test that fails in narrow is also in card.done's selection and in the suite, so those are not run."""
    project.check_only_tests(observe=False)
    if "by imports" in project.run(EPICGATE, "narrow", "--plan", project.bugs[0].path):
        project.run_whole_suites()  # else narrow would run every test, and catch every bug
    project.env["PYTEST_ADDOPTS"] = f"-x --tb=no {os.environ.get('PYTEST_ADDOPTS', '')}"
    project.cpu_limit = str(math.ceil(boundary))
    caught: list[str] = []
    for bug in project.bugs:
        with project.edited(bug):
            if project.cpu("narrow")[1]:
                caught.append("narrow")
            elif project.suite(*([] if project.is_python() else ["--bail=1"]))[1]:
                caught.append("card.done" if _card_done_fails(project, bug) else "the suite")
        print(f"bench: caught so far: {len(caught)}, {caught.count('narrow')} by narrow", file=sys.stderr)
        if len(caught) == size:
            break
    total, by_narrow = len(caught), caught.count("narrow")
    by_done = total - caught.count("the suite")
    return [
        Row(
            f"Seeded bugs that {who} catch",
            count / total,
            "",
            Target("at least", least),
            f"{count} of {total}",
        )
        for who, count, least in (("narrow's tests", by_narrow, 0.9), ("card.done's tests", by_done, 0.99))
    ]


def _card_done_fails(project: Checkout, bug: Mutant) -> bool:
    file = project.root / bug.path
    broken = file.read_bytes()
    project.run("git", "checkout", "-q", bug.path)
    project.run(EPICGATE, "card.add", "bug", "--owns", bug.path)
    project.run(EPICGATE, "card.claim", "bug")
    file.write_bytes(broken)
    code = project.cpu("card.done", "bug")[1]
    project.run(EPICGATE, "finish", "--abandon")
    return code != 0


def commits(project: Checkout, boundary: float, size: int = 30) -> list[Row]:
    """Replays the commits before the one that added epic.toml, after only one run of the whole suite."""
    added = project.run("git", "log", "--format=%H", "--diff-filter=A", "--", "epic.toml").split()[0]
    listed = project.run("git", "rev-list", "--first-parent", f"-{1 + size}", f"{added}^")
    start, *replayed = reversed(listed.split())
    narrows = []
    for commit in (start, *replayed):
        project.run("git", "restore", f"--source={commit}", "--", ".", *NOT_REPLAYED)
        if commit != start:
            narrows.append(project.cpu("narrow"))
        project.run("git", "add", "-A")
        project.run("git", "commit", "-qm", commit, "--allow-empty")
        if commit == start:
            project.run_whole_suites()
    ratios, reds = [cost / boundary for cost, _ in narrows], sum(code != 0 for _, code in narrows)
    detail = f"mean of {size}, of which {reds} failed; the median is {statistics.median(ratios):.2f}"
    what = "narrow over the boundary, for real commits"
    return [Row(what, statistics.mean(ratios), "", Target("at most", 0.25), detail)]


PARTS = {part.__name__: part for part in (edits, siblings, recording, testmon, changed, bugs, commits)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART[=SIZE]")
    parser.add_argument("--seed", type=int, default=1, help="chooses the edits and the bugs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        project = Checkout(given.checkout.resolve(), Path(folder).resolve(), given.seed)
        boundary, code = project.cpu("boundary", "--force")
        if code:
            sys.exit(f"The boundary exits {code} in {given.checkout}.")
        again = project.cpu("boundary", "--force")[0]
        print(f"The boundary takes {boundary:.1f} s, and {again:.1f} s again with its tools' caches.\n")
        unfit = "changed" if project.is_python() else "testmon"
        parts = given.parts or [name for name in PARTS if name != unfit]
        for name, *size in (each.split("=") for each in parts):
            try:
                print(markdown(PARTS[name](project, boundary, *map(int, size))), end="\n\n", flush=True)
            finally:
                project.reset()


if __name__ == "__main__":
    main()
