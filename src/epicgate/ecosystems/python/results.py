"""Gets results from pytest and unittest through hooks/, and mypy's errors from its output."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping

from epicgate.ecosystems.results import Results, copy_hooks

_MYPY_ERROR = re.compile(r"(?m)^(\S+\.pyi?):(\d+)(?::\d+)*: error: (.*?)(?:  \[([\w-]+)\])?$")


def reporting(folder: str, variables: Mapping[str, str]) -> dict[str, str]:
    copy_hooks(__file__, folder)
    # For a line that sets its own PYTHONPATH. Wherever sitecustomize.py does run, it takes this out again.
    fallback = shlex.quote(f"--junitxml={folder}/pytest.xml")
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [folder, variables.get("PYTHONPATH")])),
        "PYTEST_ADDOPTS": " ".join(filter(None, [fallback, variables.get("PYTEST_ADDOPTS")])),
    }


def warm_hook(variables: Mapping[str, str]) -> dict[str, str]:
    folder = os.path.join(os.path.dirname(__file__), "warm")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [folder, variables.get("PYTHONPATH")]))}


def read_output(output: str, cwd: str, results: Results) -> None:
    if ": error: " not in output:
        return
    for path, line, message, code in _MYPY_ERROR.findall(output):
        results.add_finding(posixpath.normpath(posixpath.join(cwd, path)), code or "error", line, message)
    if "(errors prevented further checking)" in output:
        results.unfinished.append("mypy")
