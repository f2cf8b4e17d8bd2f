"""What observing its reads adds to the CPU of a check"""

import statistics

from benchmarks.harness import NODE_BIN, Sandbox, sandbox, take_turns
from benchmarks.table import Row, Target
from support.site_fixtures import copy_site

MODULES, TESTS = 60, 25  # of the generated Python project, and in each module


def measure(quick: bool) -> list[Row]:
    rounds = 3 if quick else 9
    with sandbox() as site, sandbox() as python:
        copy_site(site.root, NODE_BIN)
        site.env["PATH"] = f"{site.root}/node_modules/.bin:{site.env['PATH']}"
        python.write({".gitignore": "__pycache__/\n"})
        for number in range(MODULES):
            tests = "".join(f"def test_{n}():\n    assert double({n}) == {2 * n}\n" for n in range(TESTS))
            python.write({f"module_{number}.py": "def double(n):\n    return 2 * n\n"})
            python.write({f"test_{number}.py": f"from module_{number} import double\n{tests}"})
        return [
            _row("tsc", site, "tsc --noEmit -p Maintain/tsconfig.json", [], 1.15, rounds),
            _row("pytest", python, "pytest -q", [], 1.15, rounds),
            _row("The site's build", site, "astro build", ["Target/", ".astro/"], 1.3, rounds),
        ]


def _row(what: str, box: Sandbox, line: str, writes: list[str], limit: float, rounds: int) -> Row:
    # Both are in one epic.toml, which would otherwise be validated again at every turn.
    box.write(
        {
            "epic.toml": "".join(
                f"[checks.{name}]\nrun = '{line}'\nwrites = {writes}\nobserve = {observe}\n"
                f"[changes.{name}]\npaths = ['{name}']\nrun = ['{name}']\n"
                for name, observe in (("on", "true"), ("off", "false"))
            ),
            "on": "",
            "off": "",
        }
    )
    box.commit()
    box.env["CI"] = "true"
    costs = take_turns(
        rounds,
        {
            "alone": lambda: box.cost(*line.split()),
            "off": lambda: box.cost("epicgate", "narrow", "off", "--force", says="passed"),
            "on": lambda: box.cost("epicgate", "narrow", "on", "--force", says="passed"),
        },
    )
    turns = zip(*(side.costs for side in costs.values()), strict=True)
    ratio = statistics.median(1 + (on.cpu - off.cpu) / alone.cpu for alone, off, on in turns)
    alone, off, on = (side.median.cpu for side in costs.values())
    detail = f"alone {alone:.2f} s; the whole of `narrow` {off:.2f} s unobserved, and {on:.2f} s observed"
    return Row(f"{what}, observed, over itself alone", ratio, "times", Target("at most", limit), detail)
