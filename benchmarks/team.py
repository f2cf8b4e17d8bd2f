"""Has 16 simulated agents with no cards edit a Python project, one wrongly, and counts whom each hook holds.

It runs the project's own install and checks, so give it only a project that you trust.
"""

import argparse
import ast
import json
import random
import resource
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import at_once
from benchmarks.project import Clone
from benchmarks.table import Row, Target, markdown

AGENTS = 16
PLAIN_TRIALS = 2  # the plain hook gives every agent the same answer, so a few trials show its cost


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.team", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        rows = measure(Clone(given.checkout.resolve(), Path(folder)), given.trials, random.Random(given.seed))
    print(markdown(rows))
    return 1 if any(row.missed for row in rows) else 0


def measure(clone: Clone, trials: int, chance: random.Random) -> list[Row]:
    clone.run("epicgate", "init", "--agent", "claude")
    start, places, total = clone.commit(), _places(clone), Counter[str]()
    clone.run("epicgate", "boundary")
    suite = next(check["run"] for check in clone.config["checks"].values() if "pytest" in check["run"])

    def plain_hook(_: int) -> bool:
        return subprocess.run(suite, shell=True, cwd=clone.root, capture_output=True).returncode != 0

    while total["trials"] < trials:
        broken, session = chance.randrange(AGENTS), f"session-{chance.random()}"
        chosen = sorted(chance.sample(places, AGENTS), reverse=True)  # from the end, so that no line moves
        before = _cpu()
        for agent, place in enumerate(chosen):
            _edit(clone, f"{session}-{agent}", place, "_ = 1 // 0" if agent == broken else f"_ = {agent}")
        edits = _cpu() - before
        if plain_hook(0):  # otherwise no test runs that function, and nothing is broken
            before = _cpu()
            replies = at_once(lambda n, s=session: _send(clone, f"{s}-{n}", "Stop"), AGENTS)
            held = [agent for agent, reply in enumerate(replies) if reply.returncode == 2]
            total.update(trials=1, right=held == [broken], wrong=len(set(held) - {broken}))
            total.update(cpu=_cpu() - before, edits=edits, open=sum(bool(each.stdout) for each in replies))
            print(f"{total['trials']}: broke {broken} at {chosen[broken][:2]}, held {held}", flush=True)
            for agent, reply in enumerate(replies):
                if (agent in held) != (agent == broken) or reply.stdout:
                    print(f"  {agent}: {reply.stdout}{reply.stderr}", flush=True)
            if total["trials"] <= PLAIN_TRIALS:
                before, held_plainly = _cpu(), sum(at_once(plain_hook, AGENTS))
                total.update(plain=1, plain_wrong=held_plainly - 1, plain_cpu=_cpu() - before)
        clone.run("epicgate", "finish", "--abandon")
        clone.run("git", "reset", "-q", "--hard", start)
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
            detail=f"`{suite}`, {plain} trials",
        ),
        Row("Cards left open with a notice, in a trial", total["open"] / count),
        Row(f"CPU of {AGENTS} stops", total["cpu"] / count, "s"),
        Row("The same with a plain stop hook", total["plain_cpu"] / plain, "s"),
        Row(f"CPU of the hooks around {AGENTS} first edits", total["edits"] / count, "s"),
    ]


def _places(clone: Clone) -> list[tuple[str, int, int]]:
    """Returns the file, line and column of each function's last statement."""
    sources = (path for path in clone.files if path.endswith(".py") and "/" in path)
    return [
        (path, last.lineno, last.col_offset)
        for path in sources
        if not path.startswith(("test", "doc", "example", "bench", "perf", "script"))
        for node in ast.walk(ast.parse((clone.root / path).read_bytes()))
        if isinstance(node, ast.FunctionDef) and isinstance(last := node.body[-1], ast.Return | ast.Assign)
    ]


def _edit(clone: Clone, session: str, place: tuple[str, int, int], statement: str) -> None:
    path, number, column = place
    file = clone.root / path
    call = {"tool_name": "Edit", "tool_input": {"file_path": str(file)}}
    _send(clone, session, "PreToolUse", **call).check_returncode()
    lines = file.read_text().split("\n")
    lines.insert(number - 1, " " * column + statement)
    file.write_text("\n".join(lines))
    _send(clone, session, "PostToolUse", **call).check_returncode()


def _send(clone: Clone, session: str, name: str, **fields: object) -> subprocess.CompletedProcess[str]:
    event = json.dumps({"hook_event_name": name, "session_id": session, "cwd": str(clone.root), **fields})
    return subprocess.run(["epicgate", "guard", "claude"], input=event, capture_output=True, text=True)


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    raise SystemExit(main())
