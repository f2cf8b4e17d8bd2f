"""Runs the benchmarks and prints their tables as Markdown. Exits 1 if a target is missed."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.table import markdown

NAMES = (
    "busy",
    "burst",
    "hidden",
    "silencing",
    "collecting",
    "observing",
    "differential",
    "epic",
    "dispatch",
    "overhead",
    "large",
    "snapshots",
    "scaling",
    "guard",
    "commits",
    "ship",
    "locks",
    "waves",
    "soak",
    "vandal",
)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; default: all")
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and rougher figures")
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.names if name not in NAMES]:
        parser.error(f"there is no benchmark '{unknown[0]}'; use any of {', '.join(NAMES)}")

    print(machine(), flush=True)
    began, missed = time.monotonic(), []
    for name in given.names or NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n### {name}: {(benchmark.__doc__ or '').splitlines()[0]}\n", flush=True)
        started = time.monotonic()
        try:
            rows = benchmark.measure(given.quick)
        except RuntimeError as error:  # the others are still worth their minutes
            print(f"**Not measured.**\n\n```\n{error}\n```")
            missed.append(f"{name} (not measured)")
            continue
        print(markdown(rows), flush=True)
        print(f"bench: {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
        missed += [name] if any(row.missed for row in rows) else []
    verdict = f"Targets were missed in: {', '.join(missed)}." if missed else "Every target was met."
    print(f"\n{verdict} The {'quick ' * given.quick}run took {time.monotonic() - began:.0f} s.")
    return 1 if missed else 0


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    git, node = (subprocess.check_output([tool, "--version"], text=True).split() for tool in ("git", "node"))
    return (
        f"{cores} cores of {named[1] if named else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start.\n"
        f"Python {platform.python_version()}, git {git[2]}, Node {node[0].lstrip('v')}; {peers.versions()}."
    )


if __name__ == "__main__":
    sys.exit(main())
