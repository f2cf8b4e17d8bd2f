"""Starts the report when a check's Python imports pytest or unittest, behind whatever wrapper.

A copy of this folder is first on each check's PYTHONPATH. The project's own Python runs it, and that may be
as old as 3.7. Every Python of the check pays for this file, so the rest is loaded only in a test runner.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(__file__)
_HOOKS = {"_pytest.config": "hook_pytest", "unittest.main": "hook_unittest", "tox.tox_env.api": "hook_tox"}


def _load(name: str) -> Any:
    from importlib.util import module_from_spec, spec_from_file_location

    if name not in sys.modules:
        spec: Any = spec_from_file_location(name, os.path.join(_FOLDER, name + ".py"))
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class _AfterImport:
    """Finds no module itself, but calls our hook once a runner's module has been loaded."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name == "_pytest" and sys.dont_write_bytecode and os.path.isdir(_FOLDER):
            _load("epicgate_report")
            _load("epicgate_pytest_bytecode")
        hook = _HOOKS.pop(name, None)
        if hook is None or not os.path.isdir(_FOLDER):
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec: Any = PathFinder.find_spec(name, path)  # type: ignore[arg-type]
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        loader: Any = spec.loader

        def exec_module(module: object) -> None:
            del loader.exec_module
            loader.exec_module(module)
            getattr(_load("epicgate_report"), hook)(module, _load)

        loader.exec_module = exec_module
        return spec


def _drop_fallback() -> None:
    """Takes the --junitxml that python/results.py put first out of PYTEST_ADDOPTS."""
    ours, found, theirs = os.environ.get("PYTEST_ADDOPTS", "").partition(_FOLDER + "/pytest.xml")
    if found:
        others = (ours.rpartition("--junitxml=")[0].rstrip("'") + theirs.partition(" ")[2]).strip()
        if others:
            os.environ["PYTEST_ADDOPTS"] = others
        else:
            del os.environ["PYTEST_ADDOPTS"]


def _give_way() -> None:
    """Runs the sitecustomize that this one hides, if there is one."""
    ours = sys.modules.pop(__name__)
    sys.path[:] = [path for path in sys.path if path != _FOLDER]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _drop_fallback()
    sys.meta_path.insert(0, _AfterImport())
    _give_way()
