"""card.done selects a test that notices a change without running the changed code."""

import sys

import pytest

from support.selections import selecting

PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
OTHER = "\ndef double(x): return x + x\n"  # edited too, so that the file has a change that is easy to follow
FIRST_AND_SECOND = "def test_first(): lib.get()\ndef test_second(): assert lib.get() == 1\n"
LOAD = "def load(): return 1\n"
REGISTRY = "ALL = []\ndef add(name): return lambda f: ALL.append(name) or f\n"
ONE, TWO = "@add('a')\ndef one(): pass\n", "@add('b')\ndef two(): pass\n"
REGISTERED = "def test_one(): lib.one()\ndef test_all(): assert lib.ALL == ['a', 'b']\n"
POINT = 'class P:\n    """\n    >>> P.y\n    0\n    """\n    y = 0\n'

# The library, its tests, and the edit.
CASES = {
    "an import moved under a condition": (
        "from os import sep\nif False:\n    import re\ndef get(): return sep\n",
        "def test_get(): lib.get()\n",
        ("from os import sep\nif False:\n", "if False:\n    from os import sep\n"),
    ),
    "the order of decorated functions": (REGISTRY + ONE + TWO, REGISTERED, (ONE + TWO, TWO + ONE)),
    "a decorator's argument": (REGISTRY + ONE + TWO, REGISTERED, ("'a'", "'c'")),
    "an import for its effect": (
        "import sys, plugin\ndef name(): return 'plugin'\ndef get(): return sys.plugged\n",
        "def test_name(): lib.name()\ndef test_get(): lib.get()\n",
        (", plugin", ""),
    ),
    "the exported names": (
        "__all__ = ['load']\n" + LOAD,
        "from lib import *\ndef test_all(): lib.__all__\ndef test_load(): load()\n",
        ("['load']", "[]"),
    ),
    "a cached property": (
        "import functools\nclass C:\n    @functools.cached_property\n    def n(self): return 1\n"
        "_c = C()\ndef get(): return _c.n\n",
        FIRST_AND_SECOND,
        ("return 1", "return 2"),
    ),
    "an object's own cache": (
        LOAD + "class C:\n    n = None\n    def get(self):\n        if self.n is None:\n"
        "            self.n = load()\n        return self.n\nget = C().get\n",
        FIRST_AND_SECOND,
        ("return 1", "return 2"),
    ),
    "a cache that is no decorator": (
        f"from functools import lru_cache\n{LOAD}get = lru_cache(None)(load)\n",
        FIRST_AND_SECOND,
        ("return 1", "return 2"),
    ),
    "a class's doctest": (POINT, "def test_y(): lib.P.y\n", ("y = 0", "y = 1")),
    "the README's doctest": (
        "def told(): return 1\n",
        "def test_told(): lib.told()\n",
        ("return 1", "return 2"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_card_done_runs_the_test_that_fails(project, case):
    library, tests, (old, new) = CASES[case]
    files = {
        "lib.py": library + OTHER,
        "test_lib.py": f"import lib\n{tests}def test_double(): lib.double(2)\n",
        "test_idle.py": "".join(f"def test_{n}(): pass\n" for n in range(9)),
        "plugin.py": "import sys\nsys.plugged = True\n",
        "README.md": ">>> import lib\n>>> lib.told()\n1\n" if "README" in case else "",
        "pytest.ini": "[pytest]\naddopts =" + " --doctest-modules" * (">>>" in library),
    }
    config = selecting("pytest", f"{PYTEST} '--doctest-glob=*.md'", PYTEST + " {selected}", "isolate = false")
    project.configure(config + "[boundary]\nsteps = ['test']", files)
    project.run("boundary")
    project.claim("a", "lib.py")
    project.write("lib.py", library.replace(old, new) + OTHER.replace("x + x", "2 * x"))
    (check,) = project.ask("card.done", "a", code=1)["checks"]
    assert len(check["failures"]) == 1 and "all of it" not in check["reason"]
