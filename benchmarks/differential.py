"""Random changes to a project with real tsc and pytest, each seal judged by a fresh run of every step

DIFFERENTIAL_SECONDS ends the run early, and the table then says how many rounds it had.
"""

import os
import sys
import time
from unittest.mock import patch

from benchmarks.harness import sandbox
from benchmarks.table import Row, Target
from support.differential import World
from support.node_packages import PACKAGES, installed
from support.project import Project

SEED = 2
PORTABLE_SHARE = 0.2


def measure(quick: bool) -> list[Row]:
    rounds, seconds = 50 if quick else 1_000, float(os.environ.get("DIFFERENTIAL_SECONDS", "inf"))
    return [
        *_rows("Observed", rounds, seconds * (1 - PORTABLE_SHARE), portable=False),
        *_rows("Unobserved", int(rounds * PORTABLE_SHARE), seconds * PORTABLE_SHARE, portable=True),
    ]


def _rows(name: str, rounds: int, seconds: float, portable: bool) -> list[Row]:
    typescript, end = installed("setup-packages", PACKAGES) / "typescript", time.monotonic() + seconds
    with sandbox() as box, patch.dict(os.environ, box.env, clear=True), Project.create(box.root) as project:
        world = World(project, typescript, SEED, portable)
        while world.counts["rounds"] < rounds and time.monotonic() < end:
            world.play()
            print(f"bench: {dict(world.counts)}", *world.false_seals, *world.false_refusals, file=sys.stderr)
    counts, none = world.counts, Target("at most", 0)
    detail = f"{counts['breaks']} broke an input, {counts['seals']} sealed"
    return [
        Row(f"{name}: rounds, with seed {SEED}", counts["rounds"], "", Target("at least", rounds), detail),
        Row(f"{name}: false seals", len(world.false_seals), "", none, "; ".join(world.false_seals)),
        Row(
            f"{name}: good trees refused",
            len(world.false_refusals),
            "",
            none,
            "; ".join(world.false_refusals),
        ),
    ]
