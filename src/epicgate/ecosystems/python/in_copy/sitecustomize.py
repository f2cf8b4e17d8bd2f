"""Leads Python's imports from the live tree into a copied view, whichever environment Python belongs to.

A copied view puts this folder on PYTHONPATH. The project's own Python runs this file, and that may be old.
"""

import os
import sys


def _relocated(path: str, live: str, copy: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else path
    inside = (real + os.sep).startswith(live + os.sep)
    moved = copy + real[len(live) :]
    # An interpreter that is installed in the tree may have no counterpart in the copy.
    installed = any(part.startswith("python") for part in real[len(live) :].partition("/lib/")[2].split("/"))
    return moved if inside and not installed else path


def _relocate(live: str, copy: str) -> None:
    sys.path[:] = [_relocated(path, live, copy) for path in sys.path]
    # setuptools maps an editable project's packages to their folders.
    for name, module in list(sys.modules.items()):
        mapping = getattr(module, "MAPPING", {}) if name.startswith("__editable__") else {}
        mapping.update({package: _relocated(path, live, copy) for package, path in mapping.items()})


def _give_way() -> None:
    """Runs the sitecustomize that this one hides, if there is one."""
    here, ours = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [path for path in sys.path if path != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    if "EPICGATE_LIVE_ROOT" in os.environ:
        _relocate(os.environ["EPICGATE_LIVE_ROOT"], os.environ["EPICGATE_VIEW_ROOT"])
    _give_way()
