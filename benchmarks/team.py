"""Has 16 simulated agents with no cards edit a Python project, one wrongly, and counts whom each hook holds.

The one check is the project's pytest suite, so give it only a project that you trust.
"""

import argparse
import ast
import json
import random
import resource
import subprocess
from collections import Counter
from pathlib import Path

from benchmarks.harness import Sandbox, at_once, sandbox
from benchmarks.table import Row, Target, markdown

AGENTS = 16
PLAIN_TRIALS = 1  # the plain hook gives every agent the same answer, so one trial shows its cost
CONFIG = """
[checks.tests]
run = "SUITE"
narrow = "SUITE {selected}"
select = "pytest"
[changes.python]
paths = ["**/*.py"]
run = ["tests"]
[boundary]
steps = ["tests"]
"""


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.team", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--python", required=True, help="one that has pytest and the project's dependencies")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with sandbox() as box:
        box.run("git", "pull", "-q", str(given.checkout.resolve()), "HEAD")
        rows = measure(box, f"{given.python} -m pytest -q --tb=line", given.trials, random.Random(given.seed))
    print(markdown(rows))
    return 1 if any(row.missed for row in rows) else 0


def measure(box: Sandbox, suite: str, trials: int, chance: random.Random) -> list[Row]:
    box.env["PYTHONPATH"] = "src"
    box.write({"epic.toml": CONFIG.replace("SUITE", suite)})
    box.commit()
    box.run("epicgate", "boundary")
    places, total = _places(box), Counter[str]()

    def plain_hook(_: int) -> bool:
        return (
            subprocess.run(suite, shell=True, cwd=box.root, env=box.env, capture_output=True).returncode != 0
        )

    while total["trials"] < trials:
        broken, session = chance.randrange(AGENTS), f"session-{chance.random()}"
        chosen = sorted(chance.sample(places, AGENTS), reverse=True)  # from the end, so that no line moves
        before = _cpu()
        for agent, place in enumerate(chosen):
            _edit(box, f"{session}-{agent}", place, "_ = 1 // 0" if agent == broken else f"_ = {agent}")
        edits = _cpu() - before
        if plain_hook(0):  # otherwise no test runs that function, and nothing is broken
            before = _cpu()
            replies = at_once(lambda n, s=session: _send(box, f"{s}-{n}", "Stop"), AGENTS)
            held = [agent for agent, reply in enumerate(replies) if reply.returncode == 2]
            total.update(trials=1, right=held == [broken], wrong=len(set(held) - {broken}))
            total.update(cpu=_cpu() - before, edits=edits, open=sum(bool(each.stdout) for each in replies))
            print(
                f"broke {broken} at {chosen[broken][:2]}, held {held}; {total['cpu']:.0f} s so far",
                flush=True,
            )
            for agent, reply in enumerate(replies):
                if (agent in held) != (agent == broken) or reply.stdout:
                    print(f"  {agent}: {reply.stdout}{reply.stderr}", flush=True)
            if total["trials"] <= PLAIN_TRIALS:
                before, held_plainly = _cpu(), sum(at_once(plain_hook, AGENTS))
                total.update(plain=1, plain_wrong=held_plainly - 1, plain_cpu=_cpu() - before)
                print(f"  the plain hook held {held_plainly}, in {total['plain_cpu']:.0f} s", flush=True)
        box.run("epicgate", "finish", "--abandon")
        box.run("git", "reset", "-q", "--hard")
    count, plain = total["trials"], total["plain"]
    return [
        Row(
            "Trials that held the broken agent and no other",
            total["right"],
            f"of {count}",
            Target("at least", count),
        ),
        Row("Wrong holds in a trial", total["wrong"] / count),
        Row(
            "The same with a plain stop hook",
            total["plain_wrong"] / plain,
            detail=f"the suite at each stop; {plain} trials",
        ),
        Row("Cards left open with a notice, in a trial", total["open"] / count),
        Row(f"CPU of {AGENTS} stops", total["cpu"] / count, "s"),
        Row("The same with a plain stop hook", total["plain_cpu"] / plain, "s"),
        Row(f"CPU of the hooks around {AGENTS} first edits", total["edits"] / count, "s"),
    ]


def _places(box: Sandbox) -> list[tuple[str, int, int]]:
    """Returns the file, line and column of each function's last statement."""
    sources = (
        path for path in box.run("git", "ls-files").splitlines() if path.endswith(".py") and "/" in path
    )
    return [
        (path, last.lineno, last.col_offset)
        for path in sources
        if not path.startswith(("test", "doc", "example", "bench", "perf", "script"))
        for node in ast.walk(ast.parse((box.root / path).read_bytes()))
        if isinstance(node, ast.FunctionDef) and isinstance(last := node.body[-1], ast.Return | ast.Assign)
    ]


def _edit(box: Sandbox, session: str, place: tuple[str, int, int], statement: str) -> None:
    path, number, column = place
    file = box.root / path
    call = {"tool_name": "Edit", "tool_input": {"file_path": str(file)}}
    _send(box, session, "PreToolUse", **call).check_returncode()
    lines = file.read_text().split("\n")
    lines.insert(number - 1, " " * column + statement)
    file.write_text("\n".join(lines))
    _send(box, session, "PostToolUse", **call).check_returncode()


def _send(box: Sandbox, session: str, name: str, **fields: object) -> subprocess.CompletedProcess[str]:
    event = json.dumps({"hook_event_name": name, "session_id": session, "cwd": str(box.root), **fields})
    return subprocess.run(
        ["epicgate", "guard", "claude"], env=box.env, input=event, capture_output=True, text=True
    )


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    raise SystemExit(main())
