import inspect
import subprocess
import sys

import pytest

from epicgate.ecosystems import ecosystems, is_cache
from epicgate.ecosystems.protocol import Ecosystem


@pytest.mark.parametrize("ecosystem", ecosystems(), ids=lambda each: each.name)
def test_each_member_is_one_of_the_protocol_and_takes_its_arguments(ecosystem):
    for name in (name for name in vars(type(ecosystem)) if not name.startswith("_")):
        ours, default = getattr(ecosystem, name), getattr(Ecosystem(), name)
        assert callable(ours) == callable(default), name
        if callable(default):
            inspect.signature(ours).bind(*inspect.signature(default).parameters)


def test_loading_the_ecosystems_imports_none_of_their_work():
    code = "import sys, epicgate.ecosystems as e; e.ecosystems(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "epicgate.ecosystems.node" in loaded
    assert not [name for name in loaded if name.startswith("epicgate.ecosystems.") and name.count(".") > 2]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a/__pycache__/b.pyc", True),
        (".mypy_cache", True),
        ("dist/tsconfig.tsbuildinfo", True),
        ("my__pycache__/a.py", False),
        (".cache/data.json", False),
        ("a.pyc", False),
    ],
)
def test_is_cache(path, expected):
    assert is_cache(path) is expected
