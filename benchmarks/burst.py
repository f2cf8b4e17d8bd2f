"""8 workers, each with a fresh edit, ask for a real tsc within 1 s"""

import shlex
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import peers
from benchmarks.harness import NODE_BIN, TASKS, Sandbox, at_once, sandbox
from benchmarks.table import Row, Target
from support.site_fixtures import copy_site

WORKERS = 8
LEAST_SECONDS = 3
TSC = "node_modules/typescript/bin/tsc"
TSCONFIG = {"compilerOptions": {"strict": True, "noEmit": True, "types": []}, "include": ["src"]}
MODULE = """\
export interface Item# { id: number; name: string; tags: string[]; kind: "a#" | "b#" }
type Getters<T> = { [K in keyof T & string as `get${Capitalize<K>}`]: () => T[K] };
export const name# = (item: Getters<Item#>) => item.getName().toUpperCase();
export function group#(items: Item#[]) {
  const pairs = items.flatMap((item) => item.tags.map((tag) => [tag, { ...item, tag }] as const));
  return Promise.all([...new Map(pairs).values()].filter((item) => item.id > #).map(async (item) => item));
}
"""

Ask = Callable[[int], tuple[str, ...]]  # a worker's command line


class Burst(NamedTuple):
    runs: int
    cpu: float
    wall: float


def measure(quick: bool) -> list[Row]:
    with sandbox() as site:
        copy_site(site.root, NODE_BIN)
        modules, alone = enough_modules(site)
        sides = {name: side for name, side in SIDES.items() if not quick or name not in ("nx", "wireit")}
        bursts = {name: _burst(site, modules, side) for name, side in sides.items()}
    ours = bursts.pop("epicgate")
    best = min(bursts, key=lambda name: bursts[name].cpu)

    def spent(burst: Burst) -> str:
        return f"{burst.cpu:.1f} s of CPU, all answered in {burst.wall:.1f} s"

    return [
        Row("One tsc alone", alone, "s", Target("at least", LEAST_SECONDS), f"{modules:,} generated modules"),
        Row("Runs of tsc", ours.runs, "", Target("at most", 2), spent(ours)),
        Row("CPU, over the best peer's", ours.cpu / bursts[best].cpu, "times", Target("at most", 0.4), best),
        *(
            Row(f"CPU, over {name}", ours.cpu / each.cpu, "times", None, f"runs: {each.runs}; {spent(each)}")
            for name, each in bursts.items()
        ),
    ]


def fill(box: Sandbox, site: Sandbox, modules: int) -> None:
    box.write({f"src/module{n}.ts": MODULE.replace("#", str(n)) for n in range(modules)})
    box.write({"tsconfig.json": TSCONFIG, ".gitignore": f"node_modules/\n__pycache__/\n{peers.CACHES}"})
    (box.root / "node_modules").mkdir()
    (box.root / "node_modules/typescript").symlink_to(site.root / "node_modules/typescript")


def enough_modules(site: Sandbox) -> tuple[int, float]:
    """A project that takes tsc long enough on this machine, and how long."""
    modules = 150
    while True:
        with sandbox() as box:
            fill(box, site, modules)
            seconds = box.cost("node", TSC).wall
        if seconds >= LEAST_SECONDS:
            return modules, seconds
        modules += modules // 2


def _burst(site: Sandbox, modules: int, side: Callable[[Sandbox, peers.Task], Ask]) -> Burst:
    with sandbox() as box:
        fill(box, site, modules)
        tally = box.outside / "runs"
        counted = f"echo run >>{shlex.quote(str(tally))} && node {TSC}"
        ask = side(box, peers.Task(counted, ("src/**", "tsconfig.json")))
        box.commit()
        box.run(*ask(0))  # so that no tool pays for its first start
        tally.write_text("")

        def work(worker: int) -> float:
            time.sleep(worker / WORKERS)
            box.append(f"src/module{worker}.ts", f"export const edit = {worker};\n")
            return box.cost(*ask(worker)).cpu

        began = time.perf_counter()
        cpu = sum(at_once(work, WORKERS))
        return Burst(len(tally.read_text().split()), cpu, time.perf_counter() - began)


def _epicgate(box: Sandbox, task: peers.Task) -> Ask:
    check = f"[checks.types]\nrun = '''{task.command}'''\ninputs = {list(task.inputs)}\n"
    box.write(
        {"tasks.py": TASKS, "epic.toml": f"{check}[changes.source]\npaths = ['src/']\nrun = ['types']\n"}
    )
    return lambda worker: ("inv", "narrow", "--path", f"src/module{worker}.ts")


def _peer(configure: Callable[..., tuple[str, ...]], *outputs: str) -> Callable[[Sandbox, peers.Task], Ask]:
    def side(box: Sandbox, task: peers.Task) -> Ask:
        words = configure(box, {"types": task._replace(outputs=outputs)})
        return lambda _: (*words, "types")

    return side


SIDES = {
    "epicgate": _epicgate,
    "turbo": _peer(peers.turbo),
    "nx": _peer(peers.nx),
    "wireit": _peer(peers.wireit),
    # Only a script that declares an output makes wireit's callers take turns.
    "wireit with an output declared": _peer(peers.wireit, "tsconfig.tsbuildinfo"),
}
