"""Throwaway repositories, and what a command costs in one."""

import json
import operator
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

ROOT = Path(__file__).resolve().parent.parent
NODE_BIN = ROOT / ".tools/node/node_modules/.bin"
TASKS = "import epicgate\n\nns = epicgate.namespace(globals())\n"

T = TypeVar("T")


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, user and system, of the command and of all that it waited for
    memory: float  # MB, the peak of its largest process


class Rounds(NamedTuple):
    costs: list[Cost]

    @property
    def median(self) -> Cost:
        return Cost(*map(statistics.median, zip(*self.costs, strict=True)))

    def over(self, other: "Rounds") -> Cost:
        """The median of each round's ratio, since a machine's speed can swing between rounds."""
        pairs = zip(self.costs, other.costs, strict=True)
        return Rounds([Cost(*map(operator.truediv, mine, theirs)) for mine, theirs in pairs]).median


class Sandbox:
    """A git repository with a home and a temporary folder of its own, and none of the caller's settings."""

    def __init__(self, folder: Path) -> None:
        self.outside = folder
        self.root = folder / "tree"
        self.root.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "DO_NOT_TRACK": "1",
            "ASTRO_TELEMETRY_DISABLED": "1",
            "pnpm_config_update_notifier": "false",
            "pnpm_config_verify_deps_before_run": "false",
        }
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "config", "user.name", "Benchmark")
        self.run("git", "config", "user.email", "benchmark@example.invalid")
        self.run("git", "config", "gc.auto", "0")  # it would run in the background, during a measurement

    def write(self, files: Mapping[str, object]) -> None:
        """What is not text is written as JSON."""
        for path, content in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")

    def append(self, path: str, text: str) -> None:
        with (self.root / path).open("a") as file:
            file.write(text)

    def commit(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-qm", "Start")

    def run(self, *command: str, stdin: str = "", code: int | None = 0, fds: Iterable[int] = ()) -> str:
        """Its output. Any other exit code stops the benchmark: a failure's time is no figure."""
        done = subprocess.run(
            command, cwd=self.root, env=self.env, input=stdin, capture_output=True, text=True, pass_fds=[*fds]
        )
        if code is not None and done.returncode != code:
            said = (done.stdout + done.stderr)[-2000:]
            raise RuntimeError(f"`{' '.join(command)}` exited {done.returncode}, not {code}:\n{said}")
        return done.stdout

    def cost(self, *command: str, stdin: str = "", code: int = 0, says: str = "") -> Cost:
        """`says` is output that shows that it took the path to be measured, such as a cache hit."""
        with tempfile.TemporaryFile() as report:
            meter = (sys.executable, "-IS", str(ROOT / "benchmarks/meter.py"), str(report.fileno()))
            output = self.run(*meter, *command, stdin=stdin, code=code, fds=[report.fileno()])
            if says not in output:
                raise RuntimeError(f"`{' '.join(command)}` did not say '{says}':\n{output[-2000:]}")
            report.seek(0)
            return Cost(*map(float, report.read().split()))

    def cost_and_code(self, *command: str) -> tuple[Cost, int]:
        """Measures a command whose exit code is itself a result."""
        with tempfile.TemporaryFile() as report:
            meter = (sys.executable, "-IS", str(ROOT / "benchmarks/meter.py"), str(report.fileno()))
            streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "pass_fds": [report.fileno()]}
            done = subprocess.run([*meter, *command], cwd=self.root, env=self.env, **streams)
            report.seek(0)
            return Cost(*map(float, report.read().split())), done.returncode


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        yield Sandbox(Path(folder).resolve())


def take_turns(rounds: int, sides: Mapping[str, Callable[[], Cost]]) -> dict[str, Rounds]:
    """After a round to warm up. The sides alternate, so that a busy machine slows all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for _ in range(1 + rounds):
        for name, side in sides.items():
            costs[name].append(side())
    return {name: Rounds(each[1:]) for name, each in costs.items()}


def at_once(work: Callable[[int], T], workers: int) -> list[T]:
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, range(workers)))


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
