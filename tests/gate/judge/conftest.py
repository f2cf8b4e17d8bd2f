import textwrap

import pytest

FEE = "def fee(n):\n    return 0 if n > 100 else 5\n\n\ndef tax(n):\n    return n // 10\n"
TESTS = """\
import pytest
from fee import fee, tax


def test_small():
    assert fee(10) == 5


def test_large():
    assert fee(200) == 0


def test_tax():
    assert tax(50) == 5
"""


@pytest.fixture
def begin(project):
    """Starts an epic on a small pytest project, with one card that owns everything."""

    def start(files=None, run="pytest -q", toml="", owns=("**",)):
        config = f"""
            [checks.test]
            run = "{run}"
            [changes.all]
            paths = ["**"]
            run = ["test"]
            [boundary]
            steps = ["test"]
        """
        project.configure(
            textwrap.dedent(config) + toml, {"fee.py": FEE, "test_fee.py": TESTS, **(files or {})}
        )
        project.run("start", "fees")
        if owns:
            project.claim("a", *owns)
        return project

    return start


@pytest.fixture
def edit(project):
    def replace(path, old, new):
        assert old in project.read(path)
        project.write(path, project.read(path).replace(old, new))

    return replace
