"""Cards edit, with the hook and without, while a vandal wipes and overwrites their work

For other seeds: PYTHONPATH=tests python -m benchmarks.vandal SEED... [--commands N] [--no-hook]
"""

import argparse
import os
import sys
from unittest import mock

from benchmarks.harness import sandbox
from benchmarks.table import Row, Target, markdown
from soak.vandal import VandalSoak
from support.project import Project

COMMANDS = 10_000  # with the hook, and as many without
STEPS = 60  # in each epic
NONE = Target("at most", 0)
BREACHES = {
    "unreported": "Losses that `status` did not report",
    "sealed_over": "Seals over a loss",
    "not_recovered": "Losses that `card.recover` did not bring back exactly",
    "false_alarm": "Losses reported where there was none",
}


def measure(quick: bool) -> list[Row]:
    commands = COMMANDS // 10 if quick else COMMANDS
    return [*soak(1, commands, hooked=True), *soak(1, commands, hooked=False)]


def soak(seed: int, commands: int, hooked: bool) -> list[Row]:
    """Runs epics one after another on one tree. It stops at the first breach."""
    with sandbox() as box, mock.patch.dict(os.environ, box.env, clear=True):
        run = VandalSoak(Project.create(box.root), seed, hooked)
        while run.commands < commands and not any(run.breaches.values()):
            run.run_epic(STEPS)
    if any(run.breaches.values()):
        print("The last steps:", *run.story[-STEPS * 3 :], sep="\n", file=sys.stderr)
    work = ", ".join(f"{times:,} {what}" for what, times in sorted(run.tally.items()))
    return [
        Row(
            f"Commands and hook calls, with seed {seed}{'' if hooked else ' and no hook'}",
            run.commands,
            detail=work,
        ),
        *(
            Row(BREACHES[kind], len(found), "", NONE, "".join(found[:1]))
            for kind, found in run.breaches.items()
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, default=[1], metavar="SEED")
    parser.add_argument("--commands", type=int, default=COMMANDS, help="for each seed")
    parser.add_argument("--no-hook", action="store_true")
    given, missed = parser.parse_args(), False
    for seed in given.seeds:
        rows = soak(seed, given.commands, not given.no_hook)
        print(markdown(rows), end="\n\n", flush=True)
        missed |= any(row.missed for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
