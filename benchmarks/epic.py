"""A scripted epic on the example site, built before: 8 workers with 5 edits each, then the boundary

Every side starts from a copy of its own, and leaves out the `module` step, for want of a real spacetime CLI.
"""

import os
import threading
import time
import tomllib
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks import peers
from benchmarks.harness import NODE_BIN, Sandbox, at_once, sandbox
from benchmarks.table import Row, Target
from support.site_fixtures import SITE, copy_site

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
# The other sides take their commands from the site's epic.toml, so all run the same checks.
CONFIG = (SITE / "epic.toml").read_text().replace('"types", "module", ', '"types", ')
CHECKS = tomllib.loads(CONFIG)["checks"]
STEPS = {
    name: CHECKS[name]["run"].replace("{stem}", "feed") for name in tomllib.loads(CONFIG)["boundary"]["steps"]
}
ASTRO = threading.Lock()  # two runs of Astro at once fail, or pass with pages missing


class Spent(NamedTuple):
    wall: float
    cpu: float


def measure(quick: bool) -> list[Row]:
    edits = 1 if quick else 5
    ours, baseline, turbo = (_on_site(side, edits) for side in (_epicgate, _boundary_each_time, _turbo))

    def row(what: str, spent: Spent, target: Target | None = None) -> Row:
        detail = (
            f"{spent.wall:.0f} s against {baseline.wall:.0f} s; "
            f"by CPU {spent.cpu / baseline.cpu:.2f} ({spent.cpu:.0f} s against {baseline.cpu:.0f} s)"
        )
        return Row(f"{what}, over the baseline", spent.wall / baseline.wall, "times", target, detail)

    return [
        row("Wall time", ours, None if quick else Target("at most", 0.25)),  # it is set for five edits
        row("turbo, given the same narrow checks", turbo),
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
        box.write({"epic.toml": CONFIG})
        box.append(".gitignore", peers.CACHES)
        box.env["PATH"] = f"{box.root}/node_modules/.bin:{box.env['PATH']}"
        box.run("astro", "build")
        return side(box, edits)


def _script(box: Sandbox, edits: int, after_edit: Callable[[int], object]) -> None:
    def work(worker: int) -> None:
        for step in range(edits):
            box.append(FILES[worker], EDITS[FILES[worker].rpartition(".")[2]].format(step))
            after_edit(worker)

    at_once(work, len(FILES))


def _run_step(box: Sandbox, step: str, *command: str) -> None:
    with ASTRO if CHECKS[step].get("lock") else nullcontext():
        box.run(*command)


def _epicgate(box: Sandbox, edits: int) -> Spent:
    box.commit()
    spent = _stopwatch()
    for worker, path in enumerate(FILES):
        box.run("inv", "card.add", f"c{worker}", "--body", "Edit it.", "--owns", path)
    at_once(lambda worker: box.run("inv", "card.claim", f"c{worker}"), len(FILES))
    _script(box, edits, lambda worker: box.run("inv", "narrow", "--card", f"c{worker}"))
    at_once(lambda worker: box.run("inv", "card.done", f"c{worker}"), len(FILES))
    box.run("inv", "boundary")
    return spent()


def _boundary_each_time(box: Sandbox, edits: int) -> Spent:
    """Each worker runs the boundary's checks after each edit. The last of those stands for the boundary."""

    def check(worker: int) -> None:
        for step, line in STEPS.items():
            if step != "scrape" or FILES[worker] == PARSER:
                _run_step(box, step, "sh", "-c", line)

    box.commit()
    spent = _stopwatch()
    _script(box, edits, check)
    return spent()


def _turbo(box: Sandbox, edits: int) -> Spent:
    """The script picks the tasks that `narrow` would, and each has the fewest inputs that are safe."""
    tasks = {
        "types": peers.Task(STEPS["types"], ("Maintain/Source/**", "Maintain/tsconfig.json")),
        "format": peers.Task(STEPS["format"]),
        "site": peers.Task(STEPS["site"], (), ("Target/**", ".astro/**")),
        "site-types": peers.Task(STEPS["site-types"], ("Source/**", "astro.config.mjs", "tsconfig.json")),
        "scrape": peers.Task(STEPS["scrape"], (PARSER,)),
    }
    for worker, path in enumerate(FILES):
        tasks[f"format{worker}"] = peers.Task(CHECKS["format"]["narrow"].replace("{files}", path), (path,))
    turbo = peers.turbo(box, tasks)
    # To turbo, pnpm-workspace.yaml means a monorepo. These tasks are all the root's.
    (box.root / "pnpm-workspace.yaml").unlink()
    box.run("prettier", "--write", "turbo.json", "package.json")
    narrow = {"ts": "types", "css": "site-types", "astro": "site-types"}

    def check(worker: int) -> None:
        step = narrow.get(FILES[worker].rpartition(".")[2])
        _run_step(box, step or "format", *turbo, f"format{worker}", *filter(None, [step]))

    box.commit()
    spent = _stopwatch()
    _script(box, edits, check)
    box.run(*turbo, "types", "format", "site", "scrape")
    box.run(*turbo, "site-types")
    return spent()
