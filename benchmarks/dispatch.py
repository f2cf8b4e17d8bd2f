"""32 scripted workers on the example site: `dispatch`, beside a worktree for each

Both sides start from an installed checkout and a warm pnpm store, and leave out the `module` step, for want
of a real spacetime CLI. BENCH_WORKERS sets another number of workers.
"""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import NODE_BIN, Sandbox, sandbox
from benchmarks.table import Row, Target
from support.site_fixtures import REAL_ENVIRONMENT, SITE_ENVIRONMENT, copy_site

WORKERS = 32
# Each worker adds one file. The kinds take turns.
KINDS = (
    ("Maintain/Source/Text/Topic{}.ts", "export const topic{} = true;\n"),
    ("Source/Style/Topic{}.css", ".topic-{} {{\n  color: red;\n}}\n"),
    ("Source/pages/topic-{}.astro", "<p>Topic {}</p>\n"),
    ("Documentation/Topic{}.md", "# Topic {}\n"),
)
WORKER = 'cp -R "../work/$EPICGATE_CARD/." . && epicgate narrow && epicgate commit -m "Add $EPICGATE_CARD"'
TYPES = "pnpm exec tsc --noEmit --pretty false -p Maintain/tsconfig.json"
WHOLE_PASS = f"{TYPES} && pnpm exec prettier --check . && pnpm run build && pnpm exec astro check"


class Used(NamedTuple):
    wall: float
    cpu: float
    disk: float  # MB


def measure(quick: bool) -> list[Row]:
    workers = int(os.environ.get("BENCH_WORKERS") or (4 if quick else WORKERS))
    with _site(workers) as box:
        ours = _used(box, lambda: _dispatch(box, workers))
    with _site(workers) as box:
        theirs = _used(box, lambda: _worktrees(box, workers))
        checks = _used(box, lambda: _same_checks(box, workers))

    def row(what: str, mine: float, other: float, unit: str, target: Target | None = None) -> Row:
        detail = f"{mine:,.0f} {unit} against {other:,.0f} {unit}, with {workers} workers"
        return Row(what, mine / other, "times", target, detail)

    target = Target("at most", 0.2) if workers == WORKERS else None
    return [
        row("CPU, over a worktree, an install and a build for each", ours.cpu, theirs.cpu, "s", target),
        row("Wall time, over the same", ours.wall, theirs.wall, "s"),
        row("Disk, over the same", ours.disk, theirs.disk, "MB"),
        row(
            "CPU, if the worktrees also run the checks that dispatch does",
            ours.cpu,
            theirs.cpu + checks.cpu,
            "s",
        ),
    ]


def _file(worker: int) -> tuple[str, str]:
    path, text = KINDS[worker % len(KINDS)]
    return path.format(worker), text.format(worker)


@contextmanager
def _site(workers: int) -> Iterator[Sandbox]:
    with sandbox() as box:
        copy_site(box.root, NODE_BIN)
        config = (box.root / "epic.toml").read_text()
        box.write({"epic.toml": config.replace('"types", "module", ', '"types", ')})
        box.env |= SITE_ENVIRONMENT
        box.commit()
        box.write({f"../work/c{n}/{_file(n)[0]}": _file(n)[1] for n in range(workers)})
        yield box
        if missing := [
            path for path, _ in map(_file, range(workers)) if not box.run("git", "ls-files", path)
        ]:
            raise RuntimeError(f"These files were not committed: {missing}")


def _dispatch(box: Sandbox, workers: int) -> None:
    for n in range(workers):
        box.run("epicgate", "card.add", f"c{n}", "--body", "Add it.", "--owns", _file(n)[0])
    box.run("epicgate", "dispatch", "--command", WORKER, "--jobs", str(workers), "--attempts", "1")


def _worktrees(box: Sandbox, workers: int) -> None:
    for n in range(workers):
        box.run("git", "worktree", "add", "-q", "-b", f"c{n}", f"../c{n}")
    # pnpm checks the lockfile against the registry, so it needs the caller's settings and caches.
    own, box.env = box.env, {**REAL_ENVIRONMENT, **SITE_ENVIRONMENT}
    _in_each(box, workers, lambda _: "pnpm install --frozen-lockfile --prefer-offline")
    box.env = own
    commit = "git add -A && git commit -qm"
    _in_each(box, workers, lambda n: f"cp -R ../work/c{n}/. . && pnpm run build && {commit} 'Add c{n}'")
    for n in range(workers):
        box.run("git", "merge", "-q", "--no-edit", f"c{n}")


def _same_checks(box: Sandbox, workers: int) -> None:
    """Runs narrow's checks in each worktree, and the boundary's steps on the merged tree."""

    def narrow(worker: int) -> str:
        path, _ = _file(worker)
        return f"{TYPES} && " * path.endswith(".ts") + f"pnpm exec prettier --check {shlex.quote(path)}"

    _in_each(box, workers, narrow)
    box.run("sh", "-c", WHOLE_PASS)


def _in_each(box: Sandbox, workers: int, line: Callable[[int], str]) -> None:
    """Runs as many at once as there are cores, which is also how many checks epicgate runs."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda n: box.run("sh", "-c", f"cd ../c{n} && {line(n)}"), range(workers)))


def _used(box: Sandbox, act: Callable[[], None]) -> Used:
    def cpu() -> float:
        times = os.times()
        return times.children_user + times.children_system

    disk, before, began = _megabytes(box.outside), cpu(), time.perf_counter()
    act()
    return Used(time.perf_counter() - began, cpu() - before, _megabytes(box.outside) - disk)


def _megabytes(top: Path) -> float:
    """Counts the blocks of all but hard-linked files, which pnpm shares with its store."""
    blocks = 0
    for folder, folders, files in os.walk(top):
        blocks += sum(os.lstat(os.path.join(folder, name)).st_blocks for name in folders)
        statuses = (os.lstat(os.path.join(folder, name)) for name in files)
        blocks += sum(status.st_blocks for status in statuses if status.st_nlink == 1)
    return blocks * 512 / 1e6
