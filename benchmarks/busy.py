"""Workers edit and ask for a real tsc in one busy tree, with and without a broken sibling

`python -m benchmarks.busy [WORKERS [ASKS]]` measures only the wait beside a broken sibling, with no peer.
"""

import random
import shlex
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks import peers
from benchmarks.burst import LEAST_SECONDS, SIDES, TSC, Ask, enough_modules, fill
from benchmarks.harness import NODE_BIN, TASKS, Cost, Sandbox, at_once, sandbox
from benchmarks.table import Row, Target, markdown
from support.site_fixtures import copy_site

AT_ONCE = 16
MODULES = 150  # for the run with no peer
WORKERS = 32
ASKS = 3  # by each worker
LONGEST_PAUSE = 12  # seconds
BROKEN_FOR = 30  # seconds, after which that card is mended and another breaks
IDLE = 2  # cards that never ask, and take turns at being broken
HALF_WRITTEN = "export const half: number = 'written';\n"
SHARING_PEER = "wireit with an output declared"
# Where a peer runs tsc for every request, the whole load takes it minutes. A lighter one only flatters it.
OTHER_PEERS, OTHERS_WORKERS = ("turbo", "nx"), 16
PEERS_WORKERS_WHEN_BROKEN = 4


class Request(NamedTuple):
    cost: Cost
    red: bool


class Load(NamedTuple):
    runs: int
    requests: list[Request]

    @property
    def cpu(self) -> float:
        """Returns the seconds for each request."""
        return statistics.mean(request.cost.cpu for request in self.requests)

    @property
    def wait(self) -> float:
        return statistics.median(request.cost.wall for request in self.requests)

    @property
    def reds(self) -> int:
        return sum(request.red for request in self.requests)

    def __str__(self) -> str:
        return (
            f"{self.runs} runs and {self.reds} reds for {len(self.requests)} requests; "
            f"{self.cpu:.2f} s of CPU each, median wait {self.wait:.1f} s"
        )


class Team:
    """Card N owns module N of a project that one of the tools is set up in."""

    def __init__(self, box: Sandbox, tool: str, workers: int) -> None:
        self.box, self.tool, self.workers = box, tool, workers
        self.pace = 1.0  # stretches the pauses, on a machine where one run takes longer than planned
        self._tally = box.outside / "runs"
        task = peers.Task(
            f"echo run >>{shlex.quote(str(self._tally))} && node {TSC}", ("src/**", "tsconfig.json")
        )
        self._ask: Ask = (_epicgate if tool == "epicgate" else SIDES[tool])(box, task)
        box.commit()
        for card in range(workers + IDLE) if tool == "epicgate" else ():
            box.run("epicgate", "card.add", f"c{card}", "--owns", f"src/module{card}.ts")
            box.run("epicgate", "card.claim", f"c{card}")
        self.edit(0)
        box.run(*self._ask(0))  # so that no tool pays for its first start

    def edit(self, card: int, text: str = "") -> None:
        self.box.append(f"src/module{card}.ts", text or f"export const edit{time.time_ns()} = 0;\n")

    def mend(self, card: int) -> None:
        file = self.box.root / f"src/module{card}.ts"
        file.write_text(file.read_text().replace(HALF_WRITTEN, ""))

    def ask(self, card: int) -> Request:
        cost, code = self.box.cost_and_code(*self._ask(card))
        return Request(cost, code != 0)

    def load(self, work: Callable[[int], list[Request]], workers: int) -> Load:
        self._tally.write_text("")
        requests = [request for each in at_once(work, workers) for request in each]
        load = Load(len(self._tally.read_text().split()), requests)
        print(f"bench: {self.tool}: {load}", file=sys.stderr, flush=True)
        return load


def measure(quick: bool) -> list[Row]:
    with sandbox() as site:
        copy_site(site.root, NODE_BIN)
        modules, alone = enough_modules(site)

        @contextmanager
        def team(tool: str, workers: int) -> Iterator[Team]:
            with sandbox() as box:
                fill(box, site, modules)
                yield Team(box, tool, workers)

        with team("epicgate", AT_ONCE) as ours:
            rows = _at_once(ours)
        asks, sound, broken = 1 if quick else ASKS, {}, {}
        with team("epicgate", WORKERS) as ours:
            sound[ours.tool] = _busy(ours, WORKERS, asks)
            broken[ours.tool] = _busy_and_broken(ours, WORKERS, asks)
        for tool in (SHARING_PEER, *(() if quick else OTHER_PEERS)):
            with team(tool, WORKERS) as peer:
                size = (WORKERS, asks) if tool == SHARING_PEER else (OTHERS_WORKERS, 1)
                sound[tool] = _busy(peer, *size)
                broken[tool] = _busy_and_broken(peer, PEERS_WORKERS_WHEN_BROKEN, 1)
    first = Row(
        "One tsc alone", alone, "s", Target("at least", LEAST_SECONDS), f"{modules:,} generated modules"
    )
    return [first, *rows, *_sound_rows(sound), *_broken_rows(broken, alone)]


def _at_once(team: Team) -> list[Row]:
    def all_ask(broken: int) -> Load:
        for card in range(team.workers):
            team.edit(card)
        team.edit(broken, HALF_WRITTEN)
        return team.load(lambda card: [team.ask(card)], team.workers)

    idle = all_ask(team.workers)
    again = team.load(lambda card: [team.ask(card)], 1)
    team.mend(team.workers)
    own = all_ask(team.workers // 2)
    wrong = (
        idle.reds + again.reds + sum(r.red != (n == team.workers // 2) for n, r in enumerate(own.requests))
    )
    return [
        Row(
            f"{team.workers} ask at once; an idle sibling is broken",
            idle.runs,
            "runs",
            Target("at most", 6),
            str(idle),
        ),
        Row("One of them asks again", again.runs, "runs", Target("at most", 1)),
        Row(
            f"{team.workers} ask at once; one of them is broken",
            own.runs,
            "runs",
            Target("at most", 12),
            str(own),
        ),
        Row("Wrong answers among those", wrong, "", Target("at most", 0)),
    ]


def _busy(team: Team, workers: int, asks: int) -> Load:
    def work(card: int) -> list[Request]:
        pauses, requests = random.Random(card), []
        for _ in range(asks):
            time.sleep(pauses.uniform(0, LONGEST_PAUSE * team.pace))
            team.edit(card)
            requests.append(team.ask(card))
        return requests

    return team.load(work, workers)


def _busy_and_broken(team: Team, workers: int, asks: int) -> Load:
    """Only idle cards are ever broken, so every red is a wrong one."""
    ended = threading.Event()

    def keep_one_broken(turn: int = 0) -> None:
        while not ended.wait(BROKEN_FOR * team.pace):
            team.edit(team.workers + (turn + 1) % IDLE, HALF_WRITTEN)
            team.mend(team.workers + turn % IDLE)
            turn += 1

    team.edit(team.workers, HALF_WRITTEN)
    threading.Thread(target=keep_one_broken, daemon=True).start()
    try:
        return _busy(team, workers, asks)
    finally:
        ended.set()


def _sound_rows(loads: dict[str, Load]) -> list[Row]:
    ours = loads.pop("epicgate")
    cheapest, quickest = (min(loads, key=lambda tool: getattr(loads[tool], by)) for by in ("cpu", "wait"))
    return [
        Row(
            "Busy: runs for each request",
            ours.runs / len(ours.requests),
            "",
            Target("at most", 0.16),
            str(ours),
        ),
        Row("Busy: reds", ours.reds, "", Target("at most", 0)),
        Row(
            "Busy: CPU for each request, over the best peer's",
            ours.cpu / loads[cheapest].cpu,
            "times",
            Target("at most", 0.6),
            cheapest,
        ),
        Row(
            "Busy: median wait, over the best peer's",
            ours.wait / loads[quickest].wait,
            "times",
            Target("at most", 0.5),
            quickest,
        ),
        *(
            Row(f"Busy: {tool}", each.runs / len(each.requests), "", None, str(each))
            for tool, each in loads.items()
        ),
    ]


def _broken_rows(loads: dict[str, Load], alone: float) -> list[Row]:
    ours = loads.pop("epicgate")
    return [
        Row(
            "One broken: runs for each request",
            ours.runs / len(ours.requests),
            "",
            Target("at most", 0.35),
            str(ours),
        ),
        Row("One broken: median wait, over one tsc", ours.wait / alone, "times", Target("at most", 3)),
        Row("One broken: wrong reds", ours.reds, "", Target("at most", 0)),
        *(
            Row(f"One broken: wrong reds of {tool}", each.reds, "", None, str(each))
            for tool, each in loads.items()
        ),
    ]


def _epicgate(box: Sandbox, task: peers.Task) -> Ask:
    check = f"[checks.types]\nrun = '''{task.command}'''\ninputs = {list(task.inputs)}\nisolate = true\n"
    box.write(
        {"tasks.py": TASKS, "epic.toml": f"{check}[changes.source]\npaths = ['src/']\nrun = ['types']\n"}
    )
    return lambda card: ("inv", "narrow", "--card", f"c{card}")


def main(workers: int = WORKERS, asks: int = ASKS) -> None:
    with sandbox() as site, sandbox() as box:
        copy_site(site.root, NODE_BIN)
        fill(box, site, MODULES)
        team = Team(box, "epicgate", workers)
        before = box.cost("node", TSC)
        team.pace = before.wall / LEAST_SECONDS
        load = _busy_and_broken(team, workers, asks)
        alone = statistics.mean([before.wall, box.cost_and_code("node", TSC)[0].wall])
    print(f"One tsc takes {alone:.1f} s, and {before.cpu:.1f} s of CPU.")
    print(markdown(_broken_rows({"epicgate": load}, alone)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
