"""Has 16 simulated agents with no cards edit a Python project, one wrongly, and counts whom each hook holds.

The one check is the project's test suite, so give it only a project that you trust. The first trials start
`epicgate guard` for each event, and only they give the CPU figures. The rest fork it from this process, with
its modules loaded: each event still has a process of its own, and all the stops of a trial still race.
"""

import argparse
import ast
import io
import json
import os
import random
import resource
import shlex
import subprocess
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Sandbox, at_once, sandbox
from benchmarks.table import Row, Target, markdown
from epicgate.cli.binary import collect_garbage_rarely
from epicgate.guard.hook import respond

AGENTS = 16
HELD = 2  # the hook's exit code
BUGS = ("_ = 1 // 0", "return NotImplemented")  # the first names its own line, and the second does not
SUITES = {"pytest": "-m pytest -q --tb=line", "unittest": "-m unittest -q"}
SELECT = """narrow = "SUITE {selected}"
select = "pytest"
"""
CONFIG = """
[changes.python]
paths = ["**/*.py"]
run = ["tests"]
[boundary]
steps = ["tests"]
[checks.tests]
run = "SUITE"
"""


class Place(NamedTuple):
    """Where a function's last statement begins."""

    path: str
    line: int
    column: int


class Reply(NamedTuple):
    code: int
    said: str


Hook = Callable[[Sandbox, list[dict[str, object]]], list[Reply]]  # answers events that come at once


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.team", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument(
        "--python", required=True, help="one that has the runner and the project's dependencies"
    )
    parser.add_argument("--runner", choices=SUITES, default="pytest")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--timed", type=int, default=3, help="how many of the trials give the CPU figures")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    suite = f"{given.python} {SUITES[given.runner]}"
    config = (CONFIG + SELECT if given.runner == "pytest" else CONFIG).replace("SUITE", suite)
    with _project(given.checkout, config) as box:
        _warm_up(given.checkout, config)
        rows = measure(box, suite, given.trials, given.timed, random.Random(given.seed))
    print(markdown(rows))
    return 1 if any(row.missed for row in rows) else 0


def measure(box: Sandbox, suite: str, trials: int, timed: int, chance: random.Random) -> list[Row]:
    def plain_hook(_: int = 0) -> bool:
        quietly = {"cwd": box.root, "env": box.env, "capture_output": True, "timeout": 300}
        return subprocess.run(shlex.split(suite), **quietly).returncode != 0

    places, total, cpu = _places(box), Counter[str](), Counter[str]()

    @cache
    def is_caught(place: Place, bug: str) -> bool:
        _insert(box, place, bug)
        try:
            return plain_hook()
        except subprocess.TimeoutExpired:  # a suite that never ends holds nobody
            return False
        finally:
            box.run("git", "checkout", "-q", place.path)

    for trial in range(trials):
        is_timed = trial < timed
        hook, spent = (_started, cpu) if is_timed else (_forked, Counter[str]())
        bug = BUGS[trial % 2]
        wrong = next(place for place in chance.sample(places, len(places)) if is_caught(place, bug))
        others = chance.sample([place for place in places if place != wrong], AGENTS - 1)
        chosen = sorted([wrong, *others], reverse=True)  # from the end, so that no line moves
        sessions = {f"session-{trial}-{number}": place for number, place in enumerate(chosen)}
        with _counting(spent, "edits"):
            for number, (session, place) in enumerate(sessions.items()):
                _edit(box, hook, session, place, bug if place == wrong else f"_ = {number}")
        stopping = chance.sample(list(sessions), AGENTS)
        with _counting(spent, "stops"):
            replies = hook(box, [_event(box, session, "Stop") for session in stopping])
        held = [sessions[name] for name, reply in zip(stopping, replies, strict=True) if reply.code == HELD]
        notices = [reply.said for reply in replies if reply.code != HELD and reply.said]
        total.update(right=int(held == [wrong]), wrong=len(set(held) - {wrong}), notices=len(notices))
        print(f"{trial + 1}: broke {wrong[:2]}, held {[each[:2] for each in held]}", *notices, sep="\n  ")
        if is_timed:
            with _counting(spent, "plain"):
                total.update(plain_wrong=sum(at_once(plain_hook, AGENTS)) - 1)
        print(
            f"  {total['right']} right; CPU so far { ({k: round(v, 1) for k, v in spent.items()}) }",
            flush=True,
        )
        box.run("epicgate", "finish", "--abandon")
        box.run("git", "reset", "-q", "--hard")
    rows = [
        Row("Trials that held the broken agent and no other", total["right"], "", Target("at least", trials)),
        Row("Cards left open with a notice", total["notices"]),
        Row("Wrong holds in a trial", total["wrong"] / trials),
    ]
    if timed := min(timed, trials):
        rows += [
            Row("The same with a plain stop hook", total["plain_wrong"] / timed, detail=f"{timed} trials"),
            Row(f"CPU of {AGENTS} stops", cpu["stops"] / timed, "s"),
            Row(
                "The same with a plain stop hook", cpu["plain"] / timed, "s", detail="the suite at each stop"
            ),
            Row(f"CPU of the hooks around {AGENTS} first edits", cpu["edits"] / timed, "s"),
        ]
    return rows


def _places(box: Sandbox) -> list[Place]:
    return [
        Place(path, last.lineno, last.col_offset)
        for path in box.run("git", "ls-files", "*/*.py").splitlines()
        if not path.startswith(("test", "doc", "example", "bench", "perf", "prof", "fuzz", "script"))
        for node in ast.walk(ast.parse((box.root / path).read_bytes()))
        if isinstance(node, ast.FunctionDef) and isinstance(last := node.body[-1], ast.Return | ast.Assign)
    ]


def _insert(box: Sandbox, place: Place, statement: str) -> None:
    lines = (box.root / place.path).read_text().split("\n")
    lines.insert(place.line - 1, " " * place.column + statement)
    box.write({place.path: "\n".join(lines)})


def _edit(box: Sandbox, hook: Hook, session: str, place: Place, statement: str) -> None:
    call = {"tool_name": "Edit", "tool_input": {"file_path": str(box.root / place.path)}}
    [before] = hook(box, [_event(box, session, "PreToolUse") | call])
    _insert(box, place, statement)
    [after] = hook(box, [_event(box, session, "PostToolUse") | call])
    assert before == after == (0, ""), (before, after)


def _event(box: Sandbox, session: str, name: str) -> dict[str, object]:
    return {"hook_event_name": name, "session_id": session, "cwd": str(box.root)}


def _started(box: Sandbox, events: list[dict[str, object]]) -> list[Reply]:
    def send(number: int) -> Reply:
        streams = {"input": json.dumps(events[number]), "capture_output": True, "text": True}
        done = subprocess.run(["epicgate", "guard", "claude"], cwd=box.root, env=box.env, **streams)
        return Reply(done.returncode, done.stdout + done.stderr)

    return at_once(send, len(events))


def _forked(box: Sandbox, events: list[dict[str, object]]) -> list[Reply]:
    children = {}
    for number, event in enumerate(events):
        said = box.outside / f"reply-{number}"
        if child := os.fork():
            children[child] = said
            continue
        code = 1
        try:
            code, text = _answer(box, event)
            said.write_text(text)
        except BaseException:
            said.write_text(traceback.format_exc())
        finally:
            os._exit(code)
    return [
        Reply(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said.read_text())
        for child, said in children.items()
    ]


def _warm_up(checkout: Path, config: str) -> None:
    """Has two agents edit and stop in this process, so that forks find modules and patterns compiled."""

    def here(box: Sandbox, events: list[dict[str, object]]) -> list[Reply]:
        return [_answer(box, event) for event in events]

    with _project(checkout, config) as box:
        for session, place in zip("ab", sorted(_places(box), reverse=True), strict=False):
            _edit(box, here, session, place, "pass" if session == "a" else "(")
        here(box, [_event(box, session, "Stop") for session in "ab"])
    collect_garbage_rarely()


def _answer(box: Sandbox, event: dict[str, object]) -> Reply:
    os.environ.clear()
    os.environ.update(box.env)
    tempfile.tempdir = None
    code, out, err = respond("claude", io.BytesIO(json.dumps(event).encode()))
    return Reply(code, out + err)


@contextmanager
def _project(checkout: Path, config: str) -> Iterator[Sandbox]:
    with sandbox() as box:
        box.run("git", "pull", "-q", str(checkout.resolve()), "HEAD")
        box.env["PYTHONPATH"] = "src"
        box.write({"epic.toml": config})
        box.commit()
        box.run("epicgate", "boundary")
        yield box


@contextmanager
def _counting(spent: Counter[str], name: str) -> Iterator[None]:
    """Adds the CPU time of the processes that end in the block."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    spent[name] += after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    raise SystemExit(main())
