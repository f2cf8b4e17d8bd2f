"""Cards edit, with the hook and without, while a vandal wipes and overwrites their work

For some seeds only: PYTHONPATH=tests python -m benchmarks.vandal FIRST [LAST] [--no-hook]
"""

import argparse
import os
import sys
from collections import Counter
from itertools import count
from unittest import mock

from benchmarks.harness import sandbox
from benchmarks.table import Row, Target
from soak.vandal import VandalSoak
from support.project import Project

COMMANDS = 10_000  # with the hook, and as many without
EPICS, STEPS = 2, 60  # for each seed, and in each epic
PORTABLE = 3  # one seed in this many runs with EPICGATE_PORTABLE=1
NONE = Target("at most", 0)
BREACHES = {
    "unreported": "Losses that `status` did not report",
    "sealed_over": "Seals over a loss",
    "not_recovered": "Losses that `card.recover` did not bring back exactly",
    "false_alarm": "Losses reported where there was none",
}


def measure(quick: bool) -> list[Row]:
    commands = COMMANDS // 10 if quick else COMMANDS
    return [*_rows(commands, hooked=True), *_rows(commands, hooked=False)]


def _rows(commands: int, hooked: bool) -> list[Row]:
    tally, done, seeds = Counter[str](), 0, count(1)
    breached: dict[str, list[int]] = {kind: [] for kind in BREACHES}
    while done < commands:
        run = soak(seed := next(seeds), hooked)
        tally += run.tally
        done += run.commands
        for kind in filter(run.breaches.get, BREACHES):
            breached[kind].append(seed)
    return [
        Row(
            f"Commands and hook calls, {'with' if hooked else 'without'} the hook", done, detail=_words(tally)
        ),
        *(
            Row(BREACHES[kind], len(found), "", NONE, f"seeds {found}" if found else "")
            for kind, found in breached.items()
        ),
    ]


def soak(seed: int, hooked: bool) -> VandalSoak:
    """Runs a seed's epics one after another in a new repository. It stops at the first breach."""
    mode = {} if seed % PORTABLE else {"EPICGATE_PORTABLE": "1"}
    with sandbox() as box, mock.patch.dict(os.environ, box.env | mode, clear=True):
        run = VandalSoak(Project.create(box.root), seed, hooked)
        while run.tally["epics"] < EPICS and not any(run.breaches.values()):
            run.run_epic(STEPS)
    return run


def _words(tally: Counter[str]) -> str:
    return ", ".join(f"{times:,} {what}" for what, times in sorted(tally.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--no-hook", action="store_true")
    given, missed = parser.parse_args(), False
    for seed in range(given.first, (given.last or given.first) + 1):
        run = soak(seed, not given.no_hook)
        breaches = {kind: found[0] for kind, found in run.breaches.items() if found}
        print(
            f"Seed {seed}: {breaches or 'clean'} in {run.commands} operations: {_words(run.tally)}",
            flush=True,
        )
        if breaches:
            print("The last steps:", *run.story[-STEPS:], sep="\n", file=sys.stderr)
            missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
