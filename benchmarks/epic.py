"""A scripted epic on the example site: 8 workers with 5 edits each, then the boundary

Every side starts from a fresh copy, and leaves out the `module` step, for want of a real spacetime CLI.
"""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import peers
from benchmarks.harness import NODE_BIN, Sandbox, at_once, sandbox
from benchmarks.table import Row, Target
from support.site_fixtures import copy_site

PARSER = "Maintain/Source/Parser/feed.ts"
FILES = (  # one for each worker
    PARSER,
    *(f"Maintain/Source/Text/{name}.ts" for name in ("Date", "Entity", "Excerpt", "Slug")),
    "Source/Style/Site.css",
    "Source/Component/Cards.astro",
    "Documentation/Sources.md",
)
EDITS = {
    "ts": "\nexport const edit{} = true;\n",
    "css": "\n.edit-{} {{\n  color: red;\n}}\n",
    "astro": "\n<p>Edit {}</p>\n",
    "md": "\nEdit {}.\n",
}
# The checks of the site's epic.toml.
TASKS = {
    "types": peers.Task(
        "tsc --noEmit --pretty false -p Maintain/tsconfig.json",
        ("Maintain/Source/**", "Maintain/tsconfig.json"),
    ),
    "format": peers.Task("prettier --check ."),
    "build": peers.Task("astro build", (), ("Target/**", ".astro/**")),
    "scrape": peers.Task("node Maintain/Source/Command/Scrape.ts --source feed", (PARSER,)),
    "docs": peers.Task(f"prettier --check {FILES[-1]}", FILES[-1:]),
}


class Spent(NamedTuple):
    wall: float
    cpu: float


def measure(quick: bool) -> list[Row]:
    edits = 1 if quick else 5
    # Ours run on either side of the baseline, which is too long to interleave.
    fresh, baseline, built, turbo = (
        _on_site(side, edits)
        for side in (_epicgate, _build_each_time, partial(_epicgate, built=True), _turbo)
    )

    def row(what: str, spent: Spent, target: Target | None = None) -> Row:
        detail = (
            f"{spent.wall:.0f} s against {baseline.wall:.0f} s; "
            f"by CPU {spent.cpu / baseline.cpu:.2f} ({spent.cpu:.0f} s against {baseline.cpu:.0f} s)"
        )
        return Row(f"{what}, over the baseline", spent.wall / baseline.wall, "times", target, detail)

    target = None if quick else Target("at most", 0.25)  # it is set for five edits
    return [
        row("Wall time in a fresh copy", fresh, target),
        row("Wall time in a copy built before, where `narrow` adds `astro check`", built, target),
        row("turbo, given the same narrow checks in a fresh copy", turbo),
    ]


def _stopwatch() -> Callable[[], Spent]:
    def now() -> Spent:
        times = os.times()
        return Spent(time.perf_counter(), times.children_user + times.children_system)

    began = now()
    return lambda: Spent(*(end - start for start, end in zip(began, now(), strict=True)))


def _on_site(side: Callable[[Sandbox, int], Spent], edits: int) -> Spent:
    with sandbox() as box:
        copy_site(box.root, NODE_BIN)
        config = (box.root / "epic.toml").read_text()
        # The other sides format only the documents that they edit.
        config = config.replace('run = ["format"]', "run = []")
        box.write({"epic.toml": config.replace('"types", "module", ', '"types", ')})
        box.append(".gitignore", peers.CACHES)
        box.env["PATH"] = f"{box.root}/node_modules/.bin:{box.env['PATH']}"
        return side(box, edits)


def _script(box: Sandbox, edits: int, after_edit: Callable[[int], object]) -> None:
    def work(worker: int) -> None:
        for step in range(edits):
            box.append(FILES[worker], EDITS[FILES[worker].rpartition(".")[2]].format(step))
            after_edit(worker)

    at_once(work, len(FILES))


def _epicgate(box: Sandbox, edits: int, built: bool = False) -> Spent:
    box.commit()
    if built:
        box.run("astro", "build")
    spent = _stopwatch()
    for worker, path in enumerate(FILES):
        box.run("inv", "card.add", f"c{worker}", "--body", "Edit it.", "--owns", path)
    at_once(lambda worker: box.run("inv", "card.claim", f"c{worker}"), len(FILES))
    _script(box, edits, lambda worker: box.run("inv", "narrow", "--card", f"c{worker}"))
    at_once(lambda worker: box.run("inv", "card.done", f"c{worker}"), len(FILES))
    box.run("inv", "boundary")
    return spent()


def _build_each_time(box: Sandbox, edits: int) -> Spent:
    """Each worker runs the boundary's checks after each edit. The last build stands for the boundary."""
    one_build = threading.Lock()  # two Astro builds at once fail, or pass with pages missing

    def check(worker: int) -> None:
        box.run("sh", "-c", TASKS["types"].command)
        box.run("sh", "-c", TASKS["format"].command)
        with one_build:
            box.run("sh", "-c", TASKS["build"].command)
            if FILES[worker] == PARSER:
                box.run("sh", "-c", TASKS["scrape"].command)

    box.commit()
    spent = _stopwatch()
    _script(box, edits, check)
    return spent()


def _turbo(box: Sandbox, edits: int) -> Spent:
    turbo = peers.turbo(box, TASKS)
    # To turbo, pnpm-workspace.yaml means a monorepo. These tasks are all the root's.
    (box.root / "pnpm-workspace.yaml").unlink()
    box.run("prettier", "--write", "turbo.json", "package.json")
    narrow = {"ts": "types", "md": "docs"}  # as in a fresh copy, pages and styles wait for the build

    def check(worker: int) -> None:
        if task := narrow.get(FILES[worker].rpartition(".")[2]):
            box.run(*turbo, task)

    box.commit()
    spent = _stopwatch()
    _script(box, edits, check)
    box.run(*turbo, "types", "format", "build", "scrape")
    return spent()
