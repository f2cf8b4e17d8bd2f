"""What results per test cost: a suite with the hooks and without, and a report of 100,000 tests"""

import json
import os
import shutil

from benchmarks.harness import Rounds, Sandbox, at_once, sandbox
from benchmarks.table import Row, Target
from epicgate.ecosystems import ecosystems

TESTS = 2_000
HUGE = 100_000
PYTEST = (
    f"import pytest\n\n@pytest.mark.parametrize('n', range({TESTS}))\ndef test_n(n):\n    assert n >= 0\n"
)
NODE = (
    f'const test = require("node:test");\nfor (let n = 0; n < {TESTS}; n++) test(`n ${{n}}`, () => {{}});\n'
)


def measure(quick: bool) -> list[Row]:
    rounds = 3 if quick else 7
    with sandbox() as box:
        box.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        box.write({"test_a.py": PYTEST, "a.test.js": NODE})
        rows = [_overhead(box, rounds, *command) for command in (("pytest", "-q"), ("node", "--test"))]
    with sandbox() as box:
        return [*rows, _huge_report(box)]


def _overhead(box: Sandbox, rounds: int, *command: str) -> Row:
    """Empty tests are the worst case, since the hooks cost the same for each test."""
    folder = box.outside / command[0]
    folder.mkdir()
    orders = {"root": str(box.root), "only": [], "keep_going": False, "lenient": False}
    orders |= {"record": False, "skip": [], "first": [], "stop_after": 0, "bytecode": "", "hooks": {}}
    (folder / "orders.json").write_text(json.dumps(orders))
    hooks = [f"{k}={v}" for each in ecosystems() for k, v in each.reporting(str(folder), box.env).items()]
    # Both sides run at once on one core, so that a machine whose speed swings slows them alike.
    pinned = ("taskset", "-c", str(min(os.sched_getaffinity(0)))) if shutil.which("taskset") else ()
    sides = [(*pinned, "env", *command), (*pinned, "env", *hooks, *command)]
    pairs = [at_once(lambda side: box.cost(*sides[side]), 2) for _ in range(1 + rounds)]
    plain, hooked = (Rounds(list(costs)) for costs in zip(*pairs[1:], strict=True))
    if not any(name.endswith(".report") for name in os.listdir(folder)):
        raise RuntimeError(f"{command[0]} wrote no report.")
    return Row(
        f"{' '.join(command)}, {TESTS:,} empty tests: CPU with the hooks, over without",
        hooked.over(plain).cpu,
        "times",
        Target("at most", 1.05),
        f"{plain.median.cpu:.2f} s without",
    )


def _huge_report(box: Sandbox) -> Row:
    failure = f"<failure>{'a line of its stack. ' * 100}</failure>"
    with (box.outside / "huge.xml").open("w") as file:
        file.write("<testsuite>")
        for n in range(HUGE):
            inside = f"{'' if n % 10 else failure}<system-out>{'output ' * 100}</system-out>"
            file.write(
                f'<testcase classname="shop.orders.Suite{n // 50}" name="case {n}">{inside}</testcase>\n'
            )
        file.write("</testsuite>")
    check = '[checks.t]\nrun = "cp ../huge.xml out.xml; exit 1"\njunit = "out.xml"\n'
    box.write({"epic.toml": f'{check}[boundary]\nsteps = ["t"]\n', ".gitignore": "out.xml\n"})
    box.commit()
    cost = box.cost("epicgate", "boundary", code=1, says="90000 passed, 10000 failed")
    size = (box.outside / "huge.xml").stat().st_size / 1e6
    detail = f"{size:.0f} MB of JUnit XML, read twice since tests failed; {cost.cpu:.1f} s of CPU"
    return Row(
        f"Peak memory of a boundary with {HUGE:,} tests", cost.memory, "MB", Target("under", 150), detail
    )
