"""Eight independent cards are shipped, beside one cold boundary with real pytest and ruff"""

from benchmarks.harness import Cost, Sandbox, sandbox
from benchmarks.table import Row, Target

CARDS = 8
CONFIG = """
[checks.lint]
run = "ruff check --no-cache ."
narrow = "ruff check --no-cache {files}"
[checks.test]
run = "python -m pytest -q"
narrow = "python -m pytest -q {selected}"
select = "pytest"
[changes.python]
paths = ["**/*.py"]
run = ["lint", "test"]
[boundary]
steps = ["lint", "test"]
"""
MODULE = "def {name}(count):\n    return sum(range(count))\n"
TEST = """import pytest

from {module} import {name}


@pytest.mark.parametrize("count", range(400_000, 400_040))
def test_{name}(count):
    assert {name}(count) > 0
"""


def measure(quick: bool) -> list[Row]:
    rows = []
    for what, portable in (("reusing the workers' passes", False), ("where reads are not observed", True)):
        with sandbox() as box:
            box.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "EPICGATE_PORTABLE": "1" if portable else ""}
            boundary, ship = _costs(box)
            verify = box.cost("epicgate", "verify", "--commit", "HEAD")
        detail = f"{ship.cpu:.1f} s against {boundary.cpu:.1f} s"
        rows.append(
            Row(
                f"CPU over the boundary's, {what}",
                ship.cpu / boundary.cpu,
                "times",
                Target("at most", 1),
                detail,
            )
        )
    return [*rows, Row("`verify --commit`", verify.wall, "s", Target("under", 2))]


def _costs(box: Sandbox) -> tuple[Cost, Cost]:
    """Each card adds a function to its module, and a file of tests for it."""
    modules = [f"part{number}" for number in range(CARDS)]
    box.write({"epic.toml": CONFIG, ".gitignore": "__pycache__/\n"})
    for module in modules:
        box.write({f"{module}.py": MODULE.format(name="old")})
        box.write({f"tests/test_{module}.py": TEST.format(module=module, name="old")})
    box.commit()
    for module in modules:
        tests = f"tests/test_{module}_new.py"
        box.run("epicgate", "card.add", module, "--owns", f"{module}.py", "--owns", tests)
        box.run("epicgate", "card.claim", module)
        box.append(f"{module}.py", "\n\n" + MODULE.format(name="new"))
        box.write({tests: TEST.format(module=module, name="new")})
    for module in modules:
        box.run("epicgate", "card.done", module)
    boundary = box.cost("epicgate", "boundary", "--force")
    return boundary, box.cost("epicgate", "ship", says=f"{CARDS} commits")
